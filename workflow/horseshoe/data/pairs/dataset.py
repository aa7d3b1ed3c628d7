"""Building the dataset of a `pairs` recipe, from sampled pairs and any files of the user's."""

from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from horseshoe.data.audit import FEW_ROWS, listing, overlap_warnings, refuse_constant_answer
from horseshoe.data.leaks import leave_out_leaks
from horseshoe.data.pairs.sampling import Bucket, Request, SplitSampler
from horseshoe.data.pairs.settings import PairSettings
from horseshoe.data.store import grammar_record, write_dataset
from horseshoe.errors import HorseshoeError
from horseshoe.grammar.load import load_grammar
from horseshoe.grammar.parser import accepts
from horseshoe.grammar.rules import Grammar, Pair
from horseshoe.readers.pairs import FileRow, read_pairs

UNPAIRED = -1  # the `pair` id of a row that has no near miss, and is not one

# A pair, whether the grammar accepts it, and the id that a near miss shares with its positive.
Record = tuple[Pair, bool, int]


def build(settings: PairSettings, folder: Path) -> None:
    """Make the dataset and write it to `folder`.

    If the grammar has too few distinct pairs, a split is shorter and the metadata has a warning.
    """
    grammar, *others = grammars = [load_grammar(name) for name in settings.grammars()]
    requests, score = _requests(settings), _score(settings)
    warnings: list[str] = []
    records: dict[str, list[Record]] = {
        split: label_records(Path(path), read_pairs(Path(path)), grammar, score, warnings)
        for split, path in sorted(settings.files.items())
    }
    sources = {split: {pair[0] for pair, _, _ in rows} for split, rows in records.items()}

    if to_generate := [request for request in requests if request.name not in records]:
        longest = max(request.lengths[1] for request in to_generate)
        sampler = SplitSampler(grammar, others[0] if others else None, longest, settings.seed or 0)
        for split, reserved in sources.items():
            sampler.reserve(reserved, split)
        for request, buckets in sampler.fill(to_generate).items():
            records[request.name] = _records(buckets)
            warnings += _shortfall_warnings(request, buckets, grammar)
            if not records[request.name]:
                raise HorseshoeError(warnings[-1])

    words = {word for each in grammars for word in each.words}
    for split in sources:
        words.update(word for pair, _, _ in records[split] for side in pair for word in side)
    generator = np.random.default_rng([settings.seed or 0, 1])
    splits = {
        request.name: pair_table(_shuffled(records[request.name], generator))
        for request in requests
    }
    files = {str(split): path for split, path in settings.files.items()}
    left_out = leave_out_leaks(splits, splits["train"], score, files, warnings)
    warnings += overlap_warnings(splits, files)
    for split, path in files.items() if score == "label" else ():
        if split != "test":
            refuse_constant_answer(splits[split], score, path, 1 if split == "train" else FEW_ROWS)
        warnings += imbalance_warnings(splits[split], path)
    metadata = {
        "recipe": settings.model_dump(mode="json"),
        "vocabulary": sorted(words),
        "score": score,
        "grammar": grammar_record(grammar),
        "left_out": left_out,
        "warnings": warnings,
    }
    write_dataset(folder, splits, metadata)


def count_file_leaks(settings: PairSettings) -> int:
    """Return how many rows of the held-out files are in the training file, without any parsing."""
    files = {str(split): path for split, path in settings.files.items()}
    splits = {
        split: pair_table([((r.source, r.target), True, UNPAIRED) for r in read_pairs(Path(path))])
        for split, path in files.items()
    }
    return leave_out_leaks(splits, splits["train"], _score(settings), files, [])


def _score(settings: PairSettings) -> str:
    return "valid" if settings.negatives == "none" else "label"


def _requests(settings: PairSettings) -> list[Request]:
    """Return a request for each nonempty split. With negatives, half the rows are positives."""
    plans = [
        ("train", settings.train_rows, settings.train_lengths, settings.negatives),
        ("validation", settings.validation_rows, settings.train_lengths, settings.negatives),
        ("test", settings.test_rows, settings.test_lengths, settings.negatives),
        ("near-miss", settings.near_miss_rows, settings.test_lengths, "near-miss"),
        ("near-miss-short", settings.near_miss_rows, settings.train_lengths, "near-miss"),
    ]
    return [
        Request(name, rows if negatives == "none" else rows // 2, lengths, negatives)
        for name, rows, lengths, negatives in plans
        if rows
    ]


def label_records(
    path: Path, rows: list[FileRow], grammar: Grammar, score: str, warnings: list[str]
) -> list[Record]:
    """Return a user's rows without repeats, each labelled by whether the grammar accepts it."""
    pairs = list(dict.fromkeys((row.source, row.target) for row in rows))
    labels = dict(zip(pairs, accepts(grammar, pairs), strict=True))
    if score == "valid" and not all(labels.values()):
        lines = [row.line for row in rows if not labels[row.source, row.target]]
        raise HorseshoeError(
            f"{path}: {grammar.name} rejects line{'s' * (len(lines) > 1)} {listing(lines)}. "
            "Translation data holds only the grammar's own pairs: fix or remove the others."
        )
    if len(pairs) < len(rows):
        warnings.append(f"{path}: repeated rows were dropped ({len(rows) - len(pairs):,}).")
    return [(pair, label, UNPAIRED) for pair, label in labels.items()]


def imbalance_warnings(rows: pd.DataFrame, path: object) -> list[str]:
    """Return a warning if an acceptor's file has more rows of one class than of the other."""
    if 2 * (positives := rows.label.sum()) == len(rows):
        return []
    return [
        f"{path}: the classes are not balanced, as the grammar accepts {positives:,} of "
        f"{len(rows):,} rows. Chance accuracy there is not 50%."
    ]


def _records(buckets: list[Bucket]) -> list[Record]:
    """Return the rows of one split's buckets, with an id for each positive and its near miss."""
    records: list[Record] = []
    ids = count()
    for bucket in buckets:
        paired = bucket.request.negatives == "near-miss"
        pair_ids = [next(ids) if paired else UNPAIRED for _ in bucket.positives]
        for label in (True, False):
            records += [(pair, label, pair_ids[row]) for row, pair in enumerate(bucket.rows(label))]
    return records


def _shortfall_warnings(request: Request, buckets: list[Bucket], grammar: Grammar) -> list[str]:
    """Return a warning if the split has fewer rows than were requested."""
    found = sum(len(bucket.positives) for bucket in buckets)
    if found == request.positives:
        return []
    classes = 1 if request.negatives == "none" else 2
    negatives = f", each with a negative ({request.negatives})," * (classes - 1)
    return [
        f"The split {request.name} has {classes * found:,} of the {classes * request.positives:,} "
        f"rows asked for. At lengths {request.lengths[0]} to {request.lengths[1]}, no more "
        f"distinct pairs of {grammar.name}{negatives} were found outside the other splits' "
        "sources. Widen the lengths or ask for fewer rows."
    ]


def _shuffled(records: list[Record], generator: np.random.Generator) -> list[Record]:
    """Return the records in random order, but with each near miss right after its positive.

    Any prefix of the split then holds both rows of such a pair, or at most one row more.
    """
    pair_ids = np.array([pair_id for _, _, pair_id in records], np.int64)
    groups = np.where(pair_ids == UNPAIRED, np.arange(len(records)), pair_ids)
    order = np.argsort(generator.permutation(len(records))[groups], kind="stable")
    return [records[row] for row in order.tolist()]


def pair_table(records: list[Record]) -> pd.DataFrame:
    """Return the records as a frame with the columns of a dataset of pairs."""
    return pd.DataFrame(
        {
            "source": pd.array([" ".join(pair[0]) for pair, _, _ in records], "string"),
            "target": pd.array([" ".join(pair[1]) for pair, _, _ in records], "string"),
            "length": np.array([len(pair[0]) for pair, _, _ in records], np.int64),
            "label": np.array([label for _, label, _ in records], bool),
            "pair": np.array([pair_id for _, _, pair_id in records], np.int64),
        }
    )
