"""What a task's rules make of each other, and a few rows of each split."""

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
    task = load_task(name)
    rivals = ", ".join(f"{rival.name} ({name})" for name, rival in task.rivals.items())
    lines = [f"{task.name}: {task.grammar.name} against {rivals or 'shapes that training lacks'}"]
    if task.rivals:
        lines += _survey(task)
        if lines[-1].startswith("Warning"):
            return lines
    try:
        splits, metadata = task_splits(task, TRIAL)
    except HorseshoeError as error:
        return [*lines, f"Warning: {error}"]
    for split in SPLITS:
        lines += ["", f"{split}, in a trial of {len(splits[split]):,} rows:"]
        for _, row in _varied(splits[split]).iterrows():
            lines += _show(row, metadata["rivals"])
    notes = [f"Note: {warning}" for warning in metadata["warnings"]]
    return [*lines, "", *notes] if notes else lines


def _survey(task: Task) -> list[str]:
    """The templates, and how often the rivals agree with the grammar."""
    pool = task_pool(task)
    templates = Counter(str(form.cell) for form in pool)
    lines = ["", "Templates:", *(f"  {cell}: {n:,}" for cell, n in sorted(templates.items()))]
    scored = {form: weight for form, weight in pool.items() if form.cell.marker == task.marker}
    if not scored:
        return [*lines, f"Warning: no source ends with '{task.marker}'. Fix `marker`."]

    outcomes: dict[str, list[Row]] = {}
    for row in sample_rows(scored, SAMPLES, np.random.default_rng(0)):
        outcomes.setdefault(_outcome(task, row), []).append(row)
    marker = f"'{task.marker}' " if task.marker else ""
    lines += ["", f"Of {SAMPLES:,} sampled {marker}examples:"]
    for outcome, rows in sorted(outcomes.items()):
        row = rows[0]
        texts = [("source", row.source), ("target", _bracketed(row.target, row.scored))]
        for rival, targets in zip(task.rivals, task.rival_targets(row.source), strict=True):
            texts += [(rival, " ".join(target)) for target in targets[:1]]
        lines += [f"  {len(rows):,} ({len(rows) / SAMPLES:.1%}) are {outcome}"]
        lines += [f"      {name:<8} {text}" for name, text in texts]
    if AMBIGUOUS not in outcomes:
        lines.append("Warning: a rival never agrees, so there is nothing to train on.")
    if DISAMBIGUATING not in outcomes:
        lines.append(
            "Warning: each rival always agrees at the scored word, so there is no OOD set."
        )
    return lines


def _outcome(task: Task, row: Row) -> str:
    if ambiguous(task, row):
        return AMBIGUOUS
    if disambiguating(task, row):
        return DISAMBIGUATING
    if all(task.rival_targets(row.source)):
        return "unused (a rival differs only elsewhere)"
    return "unused (a rival cannot parse the source)"


def _varied(rows: pd.DataFrame) -> pd.DataFrame:
    """A few rows, of as many markers and then as many subtypes as possible."""
    rows = rows.sample(frac=1, random_state=0)
    rows = rows.sort_values("scored", key=lambda places: places < 0, kind="stable")
    firsts = [rows.drop_duplicates("marker"), rows.drop_duplicates(["marker", "subtype"]), rows]
    return pd.concat(firsts).drop_duplicates().head(ROWS_SHOWN)


def _show(row: pd.Series, rivals: dict[str, str]) -> list[str]:
    target = _bracketed(row.target, row.scored)
    lines = [f"  {row.source}  =>  {target}" if row.source else f"  {target}"]
    if row.scored < 0:
        return [*lines, "      not scored"]
    answers = [("right", row.target.split()[row.scored])]
    answers += [(name, row[column] or "(none)") for name, column in rivals.items()]
    answers += [("foil", row.foil)] if "foil" in row else []
    return [*lines, "      " + "   ".join(f"{name}: {word}" for name, word in answers)]


def _bracketed(target: str, scored: int) -> str:
    return " ".join(f"[{w}]" if at == scored else w for at, w in enumerate(target.split()))
