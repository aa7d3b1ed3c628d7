"""Where in a table each run's evaluations of one metric lie."""

import re
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import reduce
from typing import NamedTuple

import pandas as pd

from horseshoe.analysis.imported.numbers import NUMBER, are_gaps, numbers, without_thousands
from horseshoe.data.tables import TEXT, Table, plain_name
from horseshoe.errors import HorseshoeError, suggest

# Names for the step, best first. `_step` is last, since it often only counts calls to the logger.
STEP_NAMES = (
    *("global_step", "train/global_step", "trainer/global_step", "training_step", "train_step"),
    *("num_updates", "step", "steps", "iteration", "iterations", "iter", "update", "updates"),
    *("checkpoint", "epoch", "epochs", "_step"),
)
RUN_NAMES = (
    *("study", "experiment", "condition", "group", "model"),
    *("run", "run_name", "name", "run_id", "trial", "seed", "random_seed"),
)
METRIC_NAMES = ("eval_set", "metric", "metric_name", "tag", "split", "variable", "key")
VALUE_NAMES = ("accuracy", "value", "acc", "score")
LONE_RUN = "run"

Runs = list[tuple[str, pd.Series]]  # each run's name and its column

# A name is a metric's if it has one of the first words, or nothing but the others.
_METRIC = re.compile(
    r"(?<![a-z])(acc|accuracy|loss|ood|val|valid|validation|test|dev|gen|score|value|lr|f1)(?![a-z])"
    r"|^((train|eval|step|epoch|ppl|perplexity|precision|recall|bleu|top_?\d)[_/]?)+$"
)
_BOOKKEEPING = re.compile(
    r"mean|average|avg|median|std|sd|stdev|sem|min|max|total|index|unnamed:_\d+|timestamp|tokens"
    r"|(wall_?|run)?time|(.*/)?(lr|learning_rate|grad_norm|momentum|weight_decay)"
)
_NUMBERED_RUN = re.compile(r"(?<![a-z])(seed|run|trial)[\s_=#-]?\d+", re.IGNORECASE)


class Options(NamedTuple):
    """What the user says of the files. All but `metric` settle what is otherwise inferred."""

    metric: str
    step_column: str | None = None
    run_columns: tuple[str, ...] = ()  # their cells name each row's run
    runs: str | None = None  # a pattern for the columns that are one run each
    scale: str | None = None  # "fraction" or "percent"


def names_a_step(header: list[str], step_column: str | None) -> bool:
    named = step_column in header or any(plain_name(name) in STEP_NAMES for name in header)
    return named and sum(map(bool, header)) > 1


def names_runs(header: list[str]) -> bool:
    """A header whose step has no known name: an export's `run - metric`, or the steps alone."""
    exported = any(header[1:]) and all(" - " in name for name in header[1:] if name)
    return exported or _steps_across(header)


def _steps_across(header: list[str]) -> bool:
    """Whether the names of a run are followed by a column for each step."""
    return bool(re.fullmatch(r"([^\d\n].*\n|\n)+(\d+[kK]?\n+){2,}", "\n".join([*header, ""])))


def find_cells(table: Table, options: Options) -> pd.DataFrame:
    """Each evaluation's `run`, `step` and `value` as text, and if its column is in `percent`."""
    header, metric = [column.name for column in table.columns], options.metric
    places = {id(column): number for number, column in enumerate(table.columns, 1)}
    steps = [_pop(table, options.step_column)] if options.step_column else []
    steps += table.take(STEP_NAMES)
    if not steps and _steps_across(header):
        return _run_a_row(table, metric)
    if not steps and not any(" - " in name for name in header):
        raise HorseshoeError(f"{table.name}: no step among {header[:12]}. Give --step-column.")
    # The best of the steps goes back in front, where an export has its step under any name.
    table.columns[:0] = [each for each in steps if each.name == steps[0].name]
    step = without_thousands(table, _pop(table, table.columns[0].name))
    table.notes.append(f"The step is the column '{step.name}'.")
    table.columns = [column for column in table.columns if column.name]
    if options.runs:
        runs = [(each.name, each) for each in table.columns if fnmatchcase(each.name, options.runs)]
        return _run_a_column(table, step, runs, places)
    keys = [_pop(table, name) for name in options.run_columns] or table.take(RUN_NAMES)
    labels = table.take(METRIC_NAMES)
    is_long = keys or labels or plain_name(metric) in map(plain_name, header)
    if not is_long and (runs := _exported(table, metric) or _wide(table, metric)):
        return _run_a_column(table, step, runs, places)
    return _long(table, metric, step, keys, labels)


def _long(
    table: Table, metric: str, step: pd.Series, keys: list[pd.Series], labels: list[pd.Series]
) -> pd.DataFrame:
    """A row an evaluation. The metric is a column, or a label beside a column of values."""
    measured = [column.name for column in table.columns if _has_numbers(column)]
    values = [name for known in VALUE_NAMES for name in measured if plain_name(name) == known]
    values = values or (measured if len(measured) == 1 else [])
    labelled = {label: each for each in labels for label in each.unique() if label and values}
    chosen = _choose(table, metric, {*measured, *labelled})
    rows = labelled[chosen] == chosen if chosen in labelled else slice(None)
    for label in labels:
        fault = f"mixes several values of '{label.name}'. Keep one, or give it as --metric."
        table.refuse(label[rows].drop_duplicates().iloc[1:], fault)
    # Without a known name for the run, any text that fills every row and repeats tells runs apart.
    texts = (c for c in table.columns if c.name not in measured and not are_gaps(c).any())
    keys = keys or [each for each in texts if 1 < each.nunique() <= len(each) / 2]
    value = _pop(table, values[0] if chosen in labelled else chosen)
    table.notes.append(f"The accuracy is the column '{value.name}'.")
    return _cells(_run_names(table, [key[rows] for key in keys]), step[rows], value[rows])


def _run_a_row(table: Table, metric: str) -> pd.DataFrame:
    """The numbered columns, one below the other, make a long table."""
    labels = table.take(METRIC_NAMES)
    first = next(at for at, column in enumerate(table.columns) if column.name[:1].isdigit())
    keys, columns = table.columns[:first], [each for each in table.columns[first:] if each.name]
    step = pd.concat(pd.Series(each.name, each.index, TEXT) for each in columns)
    keys, labels = ([pd.concat([each] * len(columns)) for each in part] for part in (keys, labels))
    table.columns = [pd.concat(columns).rename("value" if labels else metric)]
    table.notes.append("Each row was read as one run, and the numbered columns as steps.")
    return _long(table, metric, step, keys, labels[:1])


def _exported(table: Table, metric: str) -> Runs:
    """A chart from Weights & Biases, with columns `run - metric` and `run - metric__MIN`."""
    if not (columns := {each.name: each for each in table.columns if " - " in each.name}):
        return []
    metrics = {re.sub(".* - |__M(IN|AX)$", "", name) for name in columns} - {"_step"}
    end = f" - {_choose(table, metric, metrics)}"
    runs = [column for column in table.columns if column.name.endswith(end)]
    bounds = ((run, columns.get(f"{run.name}__MIN", run)) for run in runs)
    if any(((lowest != "") & (lowest != run)).any() for run, lowest in bounds):
        table.notes.append(
            "Some values differ from their __MIN, so they average several runs or steps, which "
            "lowers total variation. Export without grouping or smoothing."
        )
    return [(run.name.removesuffix(end), run) for run in runs]


def _wide(table: Table, metric: str) -> Runs:
    """The columns named `run_metric` or `metric_run`, or else all, unless some are metrics."""
    columns = [each for each in table.columns if _has_numbers(each) and not _counts_rows(each)]
    affix = re.compile(rf"(.+?)[\s_/.:-]+{re.escape(metric)}|{re.escape(metric)}[\s_/.:-]+(.+)")
    affixed = [(m[1] or m[2], each) for each in columns if (m := affix.fullmatch(each.name))]
    misspelt = get_close_matches(metric, [each.name for each in columns])
    for found in (affixed, [] if misspelt else [(each.name, each) for each in columns]):
        runs = [(run, each) for run, each in found if not _BOOKKEEPING.fullmatch(plain_name(run))]
        enough = len(runs) > 1 or any(_NUMBERED_RUN.search(run) for run, _ in runs)
        if enough and not any(_METRIC.search(plain_name(run)) for run, _ in runs):
            return runs
    return []


def _run_a_column(
    table: Table, step: pd.Series, runs: Runs, places: dict[int, int]
) -> pd.DataFrame:
    names, used = [run for run, _ in runs], [column.name for _, column in runs]
    left_out = [column.name for column in table.columns if column.name not in used]
    if not runs:
        raise HorseshoeError(f"{table.name}: --runs matches none of {_some(left_out)}.")
    table.notes.append(f"Columns read as one run each: {_some(used)}. To choose, give --runs.")
    if left_out:
        table.notes.append(f"Columns left out: {_some(left_out)}.")
    if len(set(names)) < len(names):
        table.notes.append("Columns that share a name were read as separate runs, and numbered.")
    return pd.concat(
        _cells(f"{run} (column {places[id(each)]})" if names.count(run) > 1 else run, step, each)
        for run, each in runs
    )


def _cells(run: pd.Series | str, step: pd.Series, value: pd.Series) -> pd.DataFrame:
    cells = {"run": run, "step": step, "value": value, "percent": "%" in value.name[-2:]}
    return pd.DataFrame(cells, copy=False)


def _run_names(table: Table, keys: list[pd.Series]) -> pd.Series | str:
    if not (keys := [key for key in keys if (key != "").any()]):
        table.notes.append("No column names a run, so the file was read as a single run.")
        return LONE_RUN
    table.notes.append(f"Runs are told apart by {_some([key.name for key in keys])}.")
    names = reduce(lambda left, right: left + "/" + right, keys)
    unnamed = names[names == "/" * (len(keys) - 1)]
    table.refuse(unnamed, f"names no run: '{keys[0].name}' is empty. Fill it in every row.")
    return names


def _choose(table: Table, metric: str, names: set[str]) -> str:
    """The one of `names` that is `metric`, exactly or but for case and punctuation."""
    alike = [name for name in names if plain_name(name) == plain_name(metric)]
    if metric not in names and len(alike) != 1:
        cure = suggest(metric, names) if names else "No column holds numbers."
        raise HorseshoeError(
            f"{table.name}: has no metric '{metric}'. {cure:.500} If columns are runs, say which, "
            "as in --runs 'seed*'."
        )
    return metric if metric in names else alike[0]


def _pop(table: Table, name: str) -> pd.Series:
    if name not in (names := [column.name for column in table.columns]):
        raise HorseshoeError(f"{table.name}: has no column '{name}'. {suggest(name, names):.500}")
    if names.count(name) > 1:
        raise HorseshoeError(f"{table.name}: two columns are named '{name}'. Rename one.")
    return table.columns.pop(names.index(name))


def _has_numbers(column: pd.Series) -> bool:
    """One is enough, so that a stray word among numbers is reported and not skipped."""
    return bool(column.str.fullmatch(NUMBER).any())


def _counts_rows(column: pd.Series) -> bool:
    """An index, under any name: 0, 1, 2 or 1, 2, 3 and so on."""
    counts = numbers(column)
    return len(counts) > 2 and counts.iloc[0] in (0, 1) and (counts.diff().iloc[1:] == 1).all()


def _some(names: list[str], most: int = 6) -> str:
    rest = f" and {len(names) - most:,} more" if names[most:] else ""
    return ", ".join(f"'{name}'" for name in names[:most]) + rest
