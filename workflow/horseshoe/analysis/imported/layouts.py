"""Where in a table each run's evaluations of one metric lie."""

import re
from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

from horseshoe.analysis.imported.sheet import STEP_NAMES, Sheet, is_gap, is_number, steps_across
from horseshoe.data.tables import plain_name
from horseshoe.errors import HorseshoeError, suggest

RUN_NAMES = (
    *("study", "experiment", "condition", "group", "model"),
    *("run", "run_name", "name", "run_id", "trial", "seed", "random_seed"),
)
METRIC_NAMES = ("eval_set", "metric", "metric_name", "tag", "split", "variable", "key")
VALUE_NAMES = ("accuracy", "value", "acc", "score")

# Any of these, or a word of it, names a metric rather than a run.
_METRIC_WORD = re.compile(
    r"(?<![a-z])(acc|accuracy|loss|ood|val|valid|validation|test|dev|gen|score|value|lr|f1)(?![a-z])"
)
_RUN_WORD = re.compile(r"(?<![a-z])(seed|run|trial)[\s_=#-]?\d+")

_SUMMARY = re.compile(
    r"mean|average|avg|median|std|sd|stdev|sem|min|max|total|index|(wall_?|run)?time|timestamp"
)


class Cell(NamedTuple):
    """One evaluation, still as text."""

    run: str
    line: int
    step_column: int
    step: str
    column: int
    text: str


def find_cells(sheet: Sheet, metric: str) -> list[Cell]:
    steps = sheet.find(STEP_NAMES)
    exported = sum(" - " in column for column in sheet.columns)
    if not steps and (first := steps_across(sheet.columns)):
        return _run_a_row(sheet, metric, first)
    if not steps and not exported:
        raise HorseshoeError(
            f"{sheet.name}: no step among the columns {sheet.columns[:12]}. Name one `step`."
        )
    step = steps[0] if steps else 0
    _only_one(sheet, sheet.columns[step])
    sheet.note(f"The step is the column '{sheet.columns[step]}'.")
    others = [at for at, column in enumerate(sheet.columns) if column and at not in (step, *steps)]
    runs, labels = sheet.find(RUN_NAMES), sheet.find(METRIC_NAMES)
    if runs or labels:
        return _long(sheet, metric, step, runs, labels, [at for at in others if at not in runs])
    if exported and not any(_same(sheet.columns[at], metric) for at in others):
        return _exported(sheet, metric, step, others)
    return _wide(sheet, metric, step, others)


def _long(
    sheet: Sheet, metric: str, step: int, runs: list[int], labels: list[int], others: list[int]
) -> list[Cell]:
    """A row an evaluation. The metric is a column, or a label beside a column of values."""
    rows = sheet.rows
    measured = {sheet.columns[at]: at for at in others if at not in labels and _numeric(sheet, at)}
    values = [at for at in sheet.find(VALUE_NAMES) if at in others] or list(measured.values())
    labelled = {cells[at]: at for at in labels for _, cells in rows if cells[at]}
    if len(values) != 1 and not sheet.find(VALUE_NAMES):
        labelled = {}
    chosen = _choose(sheet, metric, {*measured, *labelled})
    if chosen in labelled:
        column = values[0]
        rows = [(line, cells) for line, cells in rows if cells[labelled[chosen]] == chosen]
        sheet.note(f"The values of '{chosen}' are in the column '{sheet.columns[column]}'.")
    else:
        column = measured[chosen]
    _only_one(sheet, sheet.columns[column])
    for at in labels:
        if len(found := {cells[at] for _, cells in rows}) > 1:
            raise HorseshoeError(
                f"{sheet.name}: '{chosen}' mixes several values of '{sheet.columns[at]}'. Keep "
                f"the rows of one, or give it as the metric. {suggest(metric, found)}"
            )
    runs = runs or _label_columns(sheet, [at for at in others if at not in labels])
    return _by_row(sheet, rows, runs, step, column)


def _by_row(
    sheet: Sheet, rows: list[tuple[int, list[str]]], runs: list[int], step: int, column: int
) -> list[Cell]:
    runs = [at for at in runs if any(cells[at] for _, cells in rows)]
    if runs:
        sheet.note(f"Runs are told apart by {', '.join(repr(sheet.columns[at]) for at in runs)}.")
    else:
        sheet.note("No column names a run, so the file was read as a single run.")
    return [
        Cell(_run_name(sheet, line, cells, runs), line, step, cells[step], column, cells[column])
        for line, cells in rows
    ]


def _run_name(sheet: Sheet, line: int, cells: list[str], runs: list[int]) -> str:
    parts = [cells[at] for at in runs]
    if runs and not any(parts):
        raise sheet.fault(line, f"'{sheet.columns[runs[0]]}' is empty. Name the run in every row.")
    return "/".join(parts) or "run"


def _exported(sheet: Sheet, metric: str, step: int, others: list[int]) -> list[Cell]:
    """A chart exported from Weights & Biases, whose columns are named `run - metric`."""
    parts = {at: sheet.columns[at].rpartition(" - ") for at in others}
    names = {name for run, _, name in parts.values() if run}
    chosen = _choose(sheet, metric, {n for n in names if not re.search("__M(IN|AX)$|^_step$", n)})
    runs = {at: run for at, (run, _, name) in parts.items() if run and name == chosen}
    sheet.note(f"Read as a Weights & Biases export, with a column 'RUN - {chosen}' for each run.")
    if any(name.endswith("__MIN") for name in names) or "_step" in names:
        sheet.note("The runs' __MIN, __MAX and _step columns were ignored.")
    bounds = {sheet.columns[at]: at for at in others}
    for at in runs:
        lowest = bounds.get(f"{sheet.columns[at]}__MIN", at)
        if any(cells[lowest] not in ("", cells[at]) for _, cells in sheet.rows):
            sheet.note(
                "Some values differ from their __MIN, so they average several runs or steps, "
                "which lowers total variation. Export without grouping or smoothing to avoid it."
            )
    return _by_column(sheet, step, runs)


def _wide(sheet: Sheet, metric: str, step: int, others: list[int]) -> list[Cell]:
    """No column has a known name for the run, so the columns are either runs or metrics."""
    numeric = {at: sheet.columns[at] for at in others if _numeric(sheet, at)}
    if not numeric:
        raise HorseshoeError(f"{sheet.name}: no column but the step holds numbers. Add one.")
    texts = _label_columns(sheet, others)
    exact = any(_same(name, metric) for name in numeric.values())
    pattern = re.compile(rf"(.+?)[\s_/.:-]+{re.escape(metric)}|{re.escape(metric)}[\s_/.:-]+(.+)")
    affixed = {at: m[1] or m[2] for at, name in numeric.items() if (m := pattern.fullmatch(name))}
    affixed = {at: run for at, run in affixed.items() if not _SUMMARY.fullmatch(plain_name(run))}
    if not exact and len(affixed) > 1 and not any(map(_is_metric, affixed.values())):
        sheet.note(f"Each column with '{metric}' in its name was read as one run.")
        return _by_column(sheet, step, affixed)
    runs = {at: name for at, name in numeric.items() if not _SUMMARY.fullmatch(plain_name(name))}
    several = len(runs) > 1 or any(_RUN_WORD.search(name.casefold()) for name in runs.values())
    misspelt = get_close_matches(metric, numeric.values())
    if exact or misspelt or not several or any(map(_is_metric, runs.values())):
        stems = {_RUN_WORD.sub("", name).strip(" _/.:-") for name in numeric.values()}
        chosen = _choose(sheet, metric, set(numeric.values()), offered=stems - {""})
        _only_one(sheet, chosen)
        return _by_row(sheet, sheet.rows, texts, step, sheet.columns.index(chosen))
    sheet.note(f"No column is named '{metric}', so each column of numbers was read as one run.")
    if skipped := [sheet.columns[at] for at in others if at not in runs]:
        sheet.note(f"Columns of text, times or summaries were ignored: {', '.join(skipped)}.")
    return _by_column(sheet, step, runs)


def _by_column(sheet: Sheet, step: int, runs: dict[int, str]) -> list[Cell]:
    """Weights & Biases lets runs share a name, so those that do are numbered."""
    counts = Counter(runs.values())
    if max(counts.values()) > 1:
        sheet.note("Columns that share a name were read as separate runs, and numbered.")
    names = {
        at: run if counts[run] == 1 else f"{run} (column {at + 1})" for at, run in runs.items()
    }
    return [
        Cell(run, line, step, cells[step], at, cells[at])
        for line, cells in sheet.rows
        for at, run in names.items()
    ]


def _run_a_row(sheet: Sheet, metric: str, first: int) -> list[Cell]:
    rows, labels = sheet.rows, sheet.find(METRIC_NAMES)[:1]
    for at in labels:
        chosen = _choose(sheet, metric, {cells[at] for _, cells in rows})
        rows = [(line, cells) for line, cells in rows if cells[at] == chosen]
    runs = [at for at in range(first) if at not in labels]
    sheet.note(f"Each row was read as one run of '{metric}', and the numbered columns as steps.")
    return [
        Cell(_run_name(sheet, line, cells, runs), line, at, sheet.columns[at], at, cells[at])
        for line, cells in rows
        for at in range(first, len(cells))
        if sheet.columns[at]
    ]


def _choose(sheet: Sheet, metric: str, names: set[str], offered: Iterable[str] = ()) -> str:
    """The one of `names` that is `metric`, exactly or but for case and punctuation."""
    matches = [metric] if metric in names else [name for name in names if _same(name, metric)]
    if len(matches) != 1:
        cure = suggest(metric, offered or names) if names else "Add a column of accuracies."
        raise HorseshoeError(f"{sheet.name}: has no metric '{metric}'. {cure:.500}")
    return matches[0]


def _same(column: str, metric: str) -> bool:
    without_unit = re.sub(r"[(\[]?%[)\]]?$", "", column)
    return plain_name(metric) in (plain_name(column), plain_name(without_unit))


def _is_metric(name: str) -> bool:
    return bool(_METRIC_WORD.search(name.casefold()))


def _numeric(sheet: Sheet, column: int) -> bool:
    """One number is enough, so that a stray word among numbers is reported and not skipped."""
    return any(is_number(cells[column]) for _, cells in sheet.rows)


def _label_columns(sheet: Sheet, columns: list[int]) -> list[int]:
    """Columns of text that could name runs: filled in every row, and with repeats."""
    texts = {at: [cells[at] for _, cells in sheet.rows] for at in columns}
    return [
        at
        for at, cells in texts.items()
        if not _numeric(sheet, at)
        and not any(map(is_gap, cells))
        and 1 < len(set(cells)) <= len(cells) / 2
    ]


def _only_one(sheet: Sheet, column: str) -> None:
    if sheet.columns.count(column) > 1:
        raise HorseshoeError(f"{sheet.name}: two columns are named '{column}'. Rename one.")
