"""Where in a log each run's evaluations of one metric lie.

Every layout gives the same frame of text: a row an evaluation, indexed by its line,
with its `run`, `step`, `value` and the value's `column`.
"""

import re
from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np
import pandas as pd

from horseshoe.analysis.imported.logs import STEP_NAMES, Log, steps_across
from horseshoe.analysis.imported.numbers import are_gaps, are_numbers
from horseshoe.data.tables import plain_name
from horseshoe.errors import HorseshoeError, suggest

RUN_NAMES = (
    *("study", "experiment", "condition", "group", "model"),
    *("run", "run_name", "name", "run_id", "trial", "seed", "random_seed"),
)
METRIC_NAMES = ("eval_set", "metric", "metric_name", "tag", "split", "variable", "key")
VALUE_NAMES = ("accuracy", "value", "acc", "score")
LONE_RUN = "run"

# Any of these words names a metric rather than a run.
_METRIC_WORD = re.compile(
    r"(?<![a-z])(acc|accuracy|loss|ood|val|valid|validation|test|dev|gen|score|value|f1|train|eval"
    r"|ppl|perplexity|precision|recall|bleu|top_?\d)(?![a-z])|^(step|epoch)$",
    re.IGNORECASE,
)
_RUN_WORD = re.compile(r"(?<![a-z])(seed|run|trial)[\s_=#-]?\d+", re.IGNORECASE)
_BOOKKEEPING = re.compile(
    r"mean|average|avg|median|std|sd|stdev|sem|min|max|total|index|unnamed:_\d+|timestamp"
    r"|(wall_?|run)?time|lr|learning_rate|grad_norm|tokens"
)


class Options(NamedTuple):
    """What the user says of the files. All but `metric` settle what is otherwise inferred."""

    metric: str
    step_column: str | None = None
    run_columns: tuple[str, ...] = ()  # their cells name each row's run
    runs: str | None = None  # a pattern for the columns that are one run each
    scale: str | None = None  # "fraction" or "percent"


def find_evaluations(log: Log, options: Options) -> pd.DataFrame:
    if log.cells.empty:
        raise HorseshoeError(f"{log.name}: has no rows. Export the curves again.")
    metric, steps = options.metric, log.find(STEP_NAMES)
    exported = any(" - " in column for column in log.columns)
    if options.step_column:
        steps.insert(0, _column(log, options.step_column))
    if not steps and (first := steps_across(log.columns)):
        return _run_a_row(log, metric, first)
    if not steps and not exported:
        raise HorseshoeError(f"{log.name}: no step among {log.columns[:12]}. Give --step-column.")
    step = _column(log, log.columns[steps[0]]) if steps else 0
    log.notes.append(f"The step is the column '{log.columns[step]}'.")
    others = [at for at, column in enumerate(log.columns) if column and at not in (step, *steps)]
    if options.runs:
        matching = {
            at: log.columns[at] for at in others if fnmatchcase(log.columns[at], options.runs)
        }
        if not matching:
            raise HorseshoeError(f"{log.name}: --runs matches none of {log.columns[:12]}.")
        return _by_column(log, step, matching)
    runs = [_column(log, name) for name in options.run_columns] or log.find(RUN_NAMES)
    labels = [at for at in log.find(METRIC_NAMES) if at not in runs]
    if runs or labels:
        return _long(
            log, metric, step, runs, labels, [at for at in others if at not in runs + labels]
        )
    if exported and not any(_same(log.columns[at], metric) for at in others):
        return _exported(log, metric, step, others)
    return _wide(log, metric, step, others)


def _long(
    log: Log, metric: str, step: int, runs: list[int], labels: list[int], others: list[int]
) -> pd.DataFrame:
    """A row an evaluation. The metric is a column, or a label beside a column of values."""
    measured, rows = _numeric(log, others), log.cells
    named = [at for at in log.find(VALUE_NAMES) if at in others]
    values = named or (list(measured) if len(measured) == 1 else [])
    labelled = {label: at for at in labels for label in rows[at].unique() if label and values}
    chosen = _choose(log, metric, {*measured.values(), *labelled})
    if chosen in labelled:
        rows = rows[rows[labelled[chosen]] == chosen]
        log.notes.append(f"The values of '{chosen}' are in the column '{log.columns[values[0]]}'.")
    for at in labels:
        if len(rows[at].unique()) > 1:
            raise HorseshoeError(
                f"{log.name}: '{chosen}' mixes several values of '{log.columns[at]}'. Keep the "
                f"rows of one, or give it as --metric. {suggest(metric, rows[at].unique())}"
            )
    column = _column(log, log.columns[values[0]] if chosen in labelled else chosen)
    return _by_row(log, rows, runs or _label_columns(log, others), step, column)


def _exported(log: Log, metric: str, step: int, others: list[int]) -> pd.DataFrame:
    """A chart exported from Weights & Biases, whose columns are named `run - metric`."""
    parts = {at: log.columns[at].rpartition(" - ") for at in others}
    names = {name for run, _, name in parts.values() if run}
    chosen = _choose(log, metric, {n for n in names if not re.search("__M(IN|AX)$|^_step$", n)})
    runs = {at: run for at, (run, _, name) in parts.items() if run and name == chosen}
    log.notes.append(f"As in a Weights & Biases export, each column 'RUN - {chosen}' is one run.")
    for at in runs:
        if (bound := f"{log.columns[at]}__MIN") in log.columns:
            lowest = log.cells[log.columns.index(bound)].astype(str)
            if ((lowest != "") & (lowest != log.cells[at].astype(str))).any():
                log.notes.append(
                    "Some values differ from their __MIN, so they average several runs or steps, "
                    "which lowers total variation. Export without grouping or smoothing."
                )
    return _by_column(log, step, runs)


def _wide(log: Log, metric: str, step: int, others: list[int]) -> pd.DataFrame:
    """No column has a known name for the run, so the columns are either runs or metrics."""
    numeric = {at: n for at, n in _numeric(log, others).items() if not _counts_rows(log.cells[at])}
    exact = any(_same(name, metric) for name in numeric.values())
    pattern = re.compile(rf"(.+?)[\s_/.:-]+{re.escape(metric)}|{re.escape(metric)}[\s_/.:-]+(.+)")
    affixed = {at: m[1] or m[2] for at, name in numeric.items() if (m := pattern.fullmatch(name))}
    for names, is_affixed in ((affixed, True), (numeric, False)):
        runs = {at: run for at, run in names.items() if not _BOOKKEEPING.fullmatch(plain_name(run))}
        numbered = sum(bool(_RUN_WORD.search(run)) for run in runs.values())
        misspelt = not is_affixed and get_close_matches(metric, numeric.values())
        if exact or misspelt or any(map(_METRIC_WORD.search, runs.values())):
            continue
        if 0 < numbered < len(runs) and not is_affixed:
            raise HorseshoeError(
                f"{log.name}: some of {list(runs.values())[:12]} are named as runs, and some are "
                "not. Say which are with --runs, as in --runs 'seed*' or --runs '*'."
            )
        if len(runs) > 1 or (numbered and not is_affixed):
            return _by_column(log, step, runs)
    stems = {_RUN_WORD.sub("", name).strip(" _/.:-") for name in numeric.values()} - {""}
    advice = " If columns are runs, say which with --runs, as in --runs 'seed*'."
    chosen = _choose(log, metric, set(numeric.values()), stems, advice)
    return _by_row(log, log.cells, _label_columns(log, others), step, _column(log, chosen))


def _run_a_row(log: Log, metric: str, first: int) -> pd.DataFrame:
    rows, labels = log.cells, log.find(METRIC_NAMES)[:1]
    for at in labels:
        rows = rows[rows[at] == _choose(log, metric, set(rows[at]))]
    log.notes.append("Each row was read as one run, and the numbered columns as steps.")
    steps = {at: name for at, name in enumerate(log.columns) if name and at >= first}
    runs = _run_names(log, rows, [at for at in range(first) if at not in labels])
    return _stack(log, rows, steps, "step", runs.rename("run"))


def _by_column(log: Log, step: int, runs: dict[int, str]) -> pd.DataFrame:
    """Weights & Biases lets runs share a name, so those that do are numbered."""
    counts = Counter(runs.values())
    if max(counts.values()) > 1:
        log.notes.append("Columns that share a name were read as separate runs, and numbered.")
    left_out = [n for at, n in enumerate(log.columns) if n and at != step and at not in runs]
    log.notes.append(f"Columns read as one run each: {_some(log.columns[at] for at in runs)}.")
    if left_out:
        log.notes.append(f"Columns left out: {_some(left_out)}.")
    names = {at: f"{run} (column {at + 1})" if counts[run] > 1 else run for at, run in runs.items()}
    return _stack(log, log.cells, names, "run", log.cells[step].rename("step"))


def _stack(
    log: Log, rows: pd.DataFrame, columns: dict[int, str], role: str, shared: pd.Series
) -> pd.DataFrame:
    """`columns` one below the other. Each gives its name to `role`, and all repeat `shared`."""
    stacked = pd.concat([shared.astype("category")] * len(columns)).to_frame()
    stacked[role] = pd.Categorical(columns.values()).repeat(len(rows))
    stacked["column"] = pd.Categorical([log.columns[at] for at in columns]).repeat(len(rows))
    return stacked.assign(value=pd.concat([rows[at] for at in columns]).array)


def _by_row(log: Log, rows: pd.DataFrame, runs: list[int], step: int, column: int) -> pd.DataFrame:
    found = {"run": _run_names(log, rows, runs), "step": rows[step], "value": rows[column]}
    return pd.DataFrame(found | {"column": _constant(log.columns[column], rows)}, copy=False)


def _run_names(log: Log, rows: pd.DataFrame, runs: list[int]) -> pd.Series:
    if not (runs := [at for at in runs if (rows[at] != "").any()]):
        log.notes.append("No column names a run, so the file was read as a single run.")
        return _constant(LONE_RUN, rows)
    log.notes.append(f"Runs are told apart by {_some(log.columns[at] for at in runs)}.")
    if (unnamed := (rows[runs] == "").all(axis=1)).any():
        problem = f"'{log.columns[runs[0]]}' is empty. Name the run in every row."
        raise log.fault(unnamed.idxmax(), problem)
    if len(runs) == 1:
        return rows[runs[0]].astype("category")
    numbers = rows.groupby(runs, observed=True, sort=False).ngroup()
    names = ["/".join(parts) for parts in rows.loc[~numbers.duplicated(), runs].to_numpy()]
    return pd.Series(pd.Categorical(names).take(numbers), rows.index)


def _constant(text: str, rows: pd.DataFrame) -> pd.Series:
    return pd.Series(pd.Categorical.from_codes(np.zeros(len(rows), np.int8), [text]), rows.index)


def _choose(
    log: Log, metric: str, names: set[str], offered: Iterable[str] = (), advice: str = ""
) -> str:
    """The one of `names` that is `metric`, exactly or but for case and punctuation."""
    matches = [metric] if metric in names else [name for name in names if _same(name, metric)]
    if len(matches) != 1:
        cure = suggest(metric, offered or names) if names else "Add a column of accuracies."
        raise HorseshoeError(f"{log.name}: has no metric '{metric}'. {cure:.500}{advice}")
    return matches[0]


def _column(log: Log, name: str) -> int:
    if name not in log.columns:
        raise HorseshoeError(
            f"{log.name}: has no column '{name}'. {suggest(name, log.columns):.500}"
        )
    if log.columns.count(name) > 1:
        raise HorseshoeError(f"{log.name}: two columns are named '{name}'. Rename one.")
    return log.columns.index(name)


def _same(column: str, metric: str) -> bool:
    without_unit = re.sub(r"[(\[]?%[)\]]?$", "", column)
    return plain_name(metric) in (plain_name(column), plain_name(without_unit))


def _numeric(log: Log, columns: list[int]) -> dict[int, str]:
    """One number is enough, so that a stray word among numbers is reported and not skipped."""
    return {at: log.columns[at] for at in columns if are_numbers(log.cells[at]).any()}


def _counts_rows(cells: pd.Series) -> bool:
    """An index, under any name: 0, 1, 2 or 1, 2, 3 and so on."""
    first = cells.iloc[0]
    if len(cells) <= 2 or first not in ("0", "1"):
        return False
    return all(cell == str(count) for count, cell in enumerate(cells, int(first)))


def _label_columns(log: Log, columns: list[int]) -> list[int]:
    """Columns of text that could name runs: filled in every row, and with repeats."""
    texts = (log.cells[at] for at in columns if not are_numbers(log.cells[at]).any())
    return [c.name for c in texts if 1 < c.nunique() <= len(c) / 2 and not are_gaps(c).any()]


def _some(names: Iterable[str], most: int = 6) -> str:
    shown = [f"'{name}'" for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if shown[most:] else "")
