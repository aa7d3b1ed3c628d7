"""Building a dataset without a task: from a user's files, or from the rows of a generator.

With no grammar to vouch for the rows, much of this module is checks for data whose scores would
mislead, such as a missing tab that turns pairs into single sentences.
"""

from pathlib import Path
from typing import Any

import pandas as pd

from horseshoe.data import audit
from horseshoe.data.files.columns import (
    as_characters,
    file_table,
    has_foils,
    label_columns,
    rival_names,
)
from horseshoe.data.leaks import leave_out_leaks
from horseshoe.data.rows import rival_columns
from horseshoe.data.settings import SPLITS, DataSettings
from horseshoe.data.tasks.task import OUTCOMES
from horseshoe.errors import HorseshoeError, suggest
from horseshoe.readers.pairs import FileRow, read_pairs


def file_splits(
    recipe: DataSettings,
    generated: dict[str, tuple[Path, list[FileRow]]],
    parent_train: pd.DataFrame | None,
) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """Return the unshuffled splits by name, and the dataset's metadata.

    `parent_train` holds the training rows of the parent run, if this dataset is for a fork's
    branch. `generated` has the splits that no file gives, each after its name in messages.
    """
    files = {name: str(label) for name, (label, _) in generated.items()} | recipe.files
    names = [name for name in SPLITS if name in files] + sorted(files.keys() - set(SPLITS))
    ood = [name for name in names if name not in ("train", "validation")]
    paths = {name: Path(files[name]) for name in names}
    file_rows = {
        name: generated.pop(name)[1]
        if name in generated
        else read_rows(path, recipe.score, recipe.tokens)
        for name, path in paths.items()
    }
    first = file_rows["train"][0]
    has_no_sources = recipe.score == "first-word" and not (first.source or first.columns)
    if has_no_sources and all(file_rows[name][0].source for name in names[1:]):
        raise HorseshoeError(
            f"{paths['train']}: is read as lone sentences, but the held-out files have sources and "
            "targets. Separate its two columns with a tab, or give it the header `source,target`."
        )
    rivals = list(
        dict.fromkeys(rival for name in ood + names for rival in rival_names(file_rows[name]))
    )
    has_markers = recipe.tokens == "words" and ood
    marker, markers = _detect_markers(file_rows, ood) if has_markers else ("", [])

    warnings: list[str] = []
    if marker:
        warnings.append(
            f"The sources end in the markers {audit.listing(markers)}. Only '{marker}' rows are "
            "scored, as in the OOD files."
        )
    splits = {}
    for name, path in paths.items():
        table = file_table(path, file_rows[name], recipe.score, rivals, marker, markers)
        if name != "train":
            warnings += check_scored(path, table, recipe.score, marker)
        splits[name] = table.join(label_columns(path, file_rows[name], warnings))
    lines = {name: [row.line for row in file_rows[name]] for name in names[1:]}
    del file_rows  # frees far more memory than the tables take

    splits["train"] = train = _drop_labelled(splits["train"], recipe.drop)
    seen = pd.concat([parent_train, train], ignore_index=True)
    audit.refuse_constant_answer(seen, recipe.score, files["train"], min_rows=1)
    trained = audit.tokens_in(train)
    vocabulary = trained.union(*(audit.tokens_in(splits[name]) for name in lines))
    trained |= set() if parent_train is None else audit.tokens_in(parent_train)
    answer_columns = audit.describe_rival_columns(rival_columns(rivals))
    answer_columns |= {"foil": "the foil"} if recipe.score == "minimal-pair" else {}
    for name, numbers in lines.items():
        audit.refuse_unknown_answers(
            splits[name], answer_columns, vocabulary | trained, paths[name], numbers
        )
    vocabulary |= {foil for rows in splits.values() for foil in rows.get("foil", []) if foil}

    left_out = leave_out_leaks(splits, train, recipe.score, files, warnings)
    warnings += audit.overlap_warnings(splits, files)
    for name in lines:
        file = files[name]
        audit.refuse_untrained_answers(splits[name], recipe.score, recipe.tokens, trained, file)
        warnings += audit.untrained_token_warnings(splits[name], trained, file)
    audit.refuse_constant_answer(
        splits["validation"], recipe.score, files["validation"], min_rows=audit.FEW_ROWS
    )
    if recipe.score == "first-word" and all(map(_copies_first_word, [*splits.values(), seen])):
        raise HorseshoeError(
            f"{paths[names[-1]]}: here and in training, every target begins with its source's "
            "first word, so copying that word would score 100%. Set `data.score: exact`, or give "
            "the scored word's position in a column `scored`."
        )
    for name in ood:
        warnings += audit.rival_warnings(splits[name], name, rival_columns(rivals), recipe.score)
    if ood and "ood" not in splits:
        splits["ood"] = pd.concat([splits[name] for name in ood], ignore_index=True)
    metadata = {
        "vocabulary": sorted(vocabulary),
        "score": recipe.score,
        "choices": [],
        "rivals": rival_columns(rivals),
        "marker": marker,
        "markers": markers,
        "varied_construction": "",
        "diversity": 0,
        "left_out": left_out,
        "warnings": warnings,
    }
    return splits, metadata


def read_rows(path: Path, score: str, tokens: str) -> list[FileRow]:
    """Return a file's rows as tokens, and raise if its columns do not suit `score`.

    Rows may be single sentences unless `score` is `exact`, which needs a source to decode from.
    """
    return checked_rows(path, read_pairs(path, sentences=score != "exact"), score, tokens)


def checked_rows(path: Path, rows: list[FileRow], score: str, tokens: str) -> list[FileRow]:
    """Return rows that have been read as tokens, and raise if their columns do not suit `score`."""
    if taken := sorted(rival_names(rows).keys() & OUTCOMES):
        raise HorseshoeError(
            f"{path}: has a rival called '{taken[0]}', which tables use for another outcome. "
            "Rename its column."
        )
    if score != "minimal-pair" and has_foils(rows):
        raise HorseshoeError(
            f"{path}: has foils, which `{score}` would ignore. Set `score: minimal-pair`, or "
            "remove the column."
        )
    without_source = [row.line for row in rows if not row.source]
    if without_source and len(without_source) < len(rows):
        raise HorseshoeError(
            f"{path}:{without_source[0]}: has no source, though other rows do. Separate source and "
            "target with a tab, or remove the line."
        )
    return as_characters(path, rows) if tokens == "characters" else rows


def check_scored(path: Path, rows: pd.DataFrame, score: str, marker: str) -> list[str]:
    """Raise if a held-out set has nothing to score. Return a warning if some rows lack a foil."""
    marked = rows[rows.marker.isin(["", marker])] if marker else rows
    scored = rows[rows.scored >= 0]
    if scored.empty:
        hint = "Add rows whose `scored` is not -1."
        if marked.empty:
            hint = f"Add rows whose source ends in '{marker}'."
        elif score == "minimal-pair":
            hint = "Add a column `foil` that holds the target with one word changed."
        raise HorseshoeError(f"{path}: has no row to score. {hint}")
    if score == "minimal-pair" and len(scored) < len(marked):
        return [f"{path}: {len(marked) - len(scored):,} rows have no foil, and are not scored."]
    if score == "first-word" and not scored.scored.any() and (scored.source == "").all():
        raise HorseshoeError(
            f"{path}: has lone sentences, whose first word cannot be predicted. Separate "
            "source and target with a tab, or add a column `scored` or `foil`. For equations, set "
            "`data.score: exact`."
        )
    return []


def _copies_first_word(rows: pd.DataFrame) -> bool:
    """Return whether every scored token is the first of both its target and its source."""
    scored = rows[rows.scored >= 0]
    pairs = zip(scored.source, scored.target, strict=True)
    return not scored.scored.any() and all(s.split()[:1] == t.split()[:1] for s, t in pairs)


def _detect_markers(file_rows: dict[str, list[FileRow]], ood: list[str]) -> tuple[str, list[str]]:
    """Return the scored marker and the list of all markers, or ("", []) if the files have none.

    Markers are words, such as `quest` and `decl`, that end the sources and occur nowhere else. They
    count only if the OOD files have just one of them, and the other splits have that one too.
    """
    ends = {name: {"".join(row.source[-1:]) for row in rows} for name, rows in file_rows.items()}
    markers = set().union(*ends.values())
    scored = set().union(*(ends[name] for name in ood))
    shared = scored <= ends["train"] & ends["validation"]
    if len(scored) > 1 or len(markers) == 1 or not shared:
        return "", []
    every = (row for rows in file_rows.values() for row in rows)
    if not all(markers.isdisjoint((*row.source[:-1], *row.target)) for row in every):
        return "", []
    return scored.pop(), sorted(markers)


def _drop_labelled(train: pd.DataFrame, paths: list[str]) -> pd.DataFrame:
    """Return the training rows without those that have all the labels of one of `paths`."""
    labels = train.filter(regex="^(marker$|construction$|subtype$|label:)")
    known = {value for column in labels for value in labels[column].unique()} - {""}
    dropped = pd.Series(False, train.index)
    for path in paths:
        for label in path.split("/"):
            if label not in known:
                hint = suggest(label, known) if known else "Add a column of labels to its file."
                raise HorseshoeError(f"data.drop: no training row is labelled '{label}'. {hint}")
        having = [labels.eq(label).any(axis=1) for label in path.split("/")]
        dropped |= pd.concat(having, axis=1).all(axis=1)
    if dropped.all():
        raise HorseshoeError("data.drop: leaves no training rows. Drop fewer.")
    return train[~dropped].reset_index(drop=True)
