"""The report that `horseshoe check --task TASK` prints.

It counts the task's templates, shows how often the rivals agree with the right rule, and prints a
few rows from each split of a small trial dataset.
"""

from collections import Counter

import numpy as np
import pandas as pd

from horseshoe.data.dataset import task_splits
from horseshoe.data.rows import Row
from horseshoe.data.settings import SPLITS, DataSettings
from horseshoe.data.tasks.drawing import ambiguous, disambiguating, sample_rows, task_pool
from horseshoe.data.tasks.task import Task, load_task
from horseshoe.errors import HorseshoeError

SAMPLES = 5_000
ROWS_SHOWN = 3  # of each split
TRIAL = DataSettings(train_rows=1_000, validation_rows=250, ood_rows=500)

AMBIGUOUS = "ambiguous (every rival gives the same target)"
DISAMBIGUATING = "disambiguating (a rival differs at the scored word)"


def describe_task(name: str) -> list[str]:
    """Return the lines of the report. A sampling error becomes a line that starts "Warning"."""
    task = load_task(name)
    rivals = ", ".join(f"{rival.name} ({name})" for name, rival in task.rivals.items())
    lines = [f"{task.name}: {task.grammar.name} against {rivals or 'shapes that training lacks'}"]
    if task.rivals:
        lines += _describe_rivals(task)
        if lines[-1].startswith("Warning"):
            return lines
    try:
        splits, metadata = task_splits(task, TRIAL)
    except HorseshoeError as error:
        return [*lines, f"Warning: {error}"]
    for split in SPLITS:
        lines += ["", f"{split}, in a trial of {len(splits[split]):,} rows:"]
        for _, row in _example_rows(splits[split]).iterrows():
            lines += _format_row(row, metadata["rivals"])
    notes = [f"Note: {warning}" for warning in metadata["warnings"]]
    return [*lines, "", *notes] if notes else lines


def _describe_rivals(task: Task) -> list[str]:
    """Return lines that count the templates, and show how often the rivals are right."""
    pool = task_pool(task)
    templates = Counter(str(template.cell) for template in pool)
    lines = ["", "Templates:", *(f"  {cell}: {n:,}" for cell, n in sorted(templates.items()))]
    scored = {
        template: weight for template, weight in pool.items() if template.cell.marker == task.marker
    }
    if not scored:
        return [*lines, f"Warning: no source ends with '{task.marker}'. Fix `marker`."]

    by_kind: dict[str, list[Row]] = {}
    for row in sample_rows(scored, SAMPLES, np.random.default_rng(0)):
        by_kind.setdefault(_classify(task, row), []).append(row)
    marker = f"'{task.marker}' " if task.marker else ""
    lines += ["", f"Of {SAMPLES:,} sampled {marker}examples:"]
    for kind, rows in sorted(by_kind.items()):
        row = rows[0]
        texts = [("source", row.source), ("target", _mark_scored(row.target, row.scored))]
        for rival, targets in zip(task.rivals, task.rival_targets(row.source), strict=True):
            texts += [(rival, " ".join(target)) for target in targets[:1]]
        lines += [f"  {len(rows):,} ({len(rows) / SAMPLES:.1%}) are {kind}"]
        lines += [f"      {name:<8} {text}" for name, text in texts]
    if AMBIGUOUS not in by_kind:
        lines.append("Warning: a rival never agrees, so there is nothing to train on.")
    if DISAMBIGUATING not in by_kind:
        lines.append(
            "Warning: each rival always agrees at the scored word, so there is no OOD set."
        )
    return lines


def _classify(task: Task, row: Row) -> str:
    """Return a phrase that says which split, if any, could use this row."""
    if ambiguous(task, row):
        return AMBIGUOUS
    if disambiguating(task, row):
        return DISAMBIGUATING
    if all(task.rival_targets(row.source)):
        return "unused (a rival differs only elsewhere)"
    return "unused (a rival cannot parse the source)"


def _example_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Return a few rows that cover as many markers, and then as many subtypes, as possible."""
    rows = rows.sample(frac=1, random_state=0)
    rows = rows.sort_values("scored", key=lambda positions: positions < 0, kind="stable")
    firsts = [rows.drop_duplicates("marker"), rows.drop_duplicates(["marker", "subtype"]), rows]
    return pd.concat(firsts).drop_duplicates().head(ROWS_SHOWN)


def _format_row(row: pd.Series, rivals: dict[str, str]) -> list[str]:
    """Return lines that show the row, and each rule's answer to it."""
    target = _mark_scored(row.target, row.scored)
    lines = [f"  {row.source}  =>  {target}" if row.source else f"  {target}"]
    if row.scored < 0:
        return [*lines, "      not scored"]
    answers = [("right", row.target.split()[row.scored])]
    answers += [(name, row[column] or "(none)") for name, column in rivals.items()]
    answers += [("foil", row.foil)] if "foil" in row else []
    return [*lines, "      " + "   ".join(f"{name}: {word}" for name, word in answers)]


def _mark_scored(target: str, scored: int) -> str:
    """Return the target with its scored token in square brackets."""
    return " ".join(
        f"[{w}]" if position == scored else w for position, w in enumerate(target.split())
    )
