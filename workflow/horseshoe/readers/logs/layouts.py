"""Where in a table each run's evaluations of one metric lie."""

import re
from fnmatch import fnmatchcase
from functools import reduce
from typing import NamedTuple

import pandas as pd

from horseshoe.errors import HorseshoeError, suggest
from horseshoe.readers.logs import names as naming
from horseshoe.readers.logs.numbers import NUMBER, numbers, without_thousands
from horseshoe.readers.tables import TEXT, Table, plain_name

# Names for the step, best first. `_step` is last, since it often only counts calls to the logger.
STEP_NAMES = (
    *("global_step", "train/global_step", "trainer/global_step", "training_step", "train_step"),
    *("num_updates", "step", "steps", "iteration", "iterations", "iter", "update", "updates"),
    *("checkpoint", "epoch", "epochs", "_step"),
)
RUN_NAMES = (
    *("study", "experiment", "condition", "variant", "group", "model"),
    *("run", "run_name", "name", "run_id", "trial", "seed", "random_seed"),
)
METRIC_NAMES = ("eval_set", "metric", "metric_name", "tag", "split", "variable", "key")
VALUE_NAMES = ("accuracy", "value", "acc", "score")
LONE_RUN = "run"

_JOINT = r"[\s_/.:-]+"  # between a run's name and a metric's

Runs = list[tuple[str, pd.Series]]  # each run's name and its column


class Options(NamedTuple):
    """What the user says of the files. All but `metric` settle what is otherwise inferred."""

    metric: str
    step_column: str | None = None
    run_columns: tuple[str, ...] = ()  # their cells name each row's run
    runs: tuple[str, ...] = ()  # patterns for the columns that are one run each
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
    """Each evaluation's `run`, `step` and `value` as text, and if its column is in `percent`.

    What stays in `table.columns` is what the file holds besides.
    """
    header, metric = [column.name for column in table.columns], options.metric
    places = {id(column): number for number, column in enumerate(table.columns, 1)}
    steps = [_pop(table, options.step_column)] if options.step_column else []
    steps += table.take(STEP_NAMES)
    if not steps and _steps_across(header):
        return _run_a_row(table, options)
    if not steps and not any(" - " in name for name in header):
        raise HorseshoeError(f"{table.name}: no step among {header[:12]}. Give --step-column.")
    # The best of the steps goes back in front, where an export has its step under any name.
    table.columns[:0] = [each for each in steps if each.name == steps[0].name]
    step = without_thousands(table, _pop(table, table.columns[0].name))
    table.notes.append(f"The step is the column '{step.name}'.")
    table.columns = [column for column in table.columns if column.name]
    keys = [_pop(table, name) for name in options.run_columns]
    if options.runs:
        return _run_a_column(table, step, _matching(table, options.runs), places, keys)
    keys = keys or _take_keys(table)
    labels = table.take(METRIC_NAMES)
    is_long = keys or labels or plain_name(metric) in map(plain_name, header)
    if not is_long and (runs := _exported(table, metric) or _wide(table, metric)):
        return _run_a_column(table, step, runs, places, [])
    return _long(table, metric, step, keys, labels)


def _take_keys(table: Table) -> list[pd.Series]:
    """The columns whose names say that they name runs."""
    keys = table.take(RUN_NAMES)
    _refuse_summaries(table, keys)
    return keys


def _refuse_summaries(table: Table, keys: list[pd.Series]) -> None:
    for key in keys:
        names = key.drop_duplicates()
        table.refuse(
            names[names.str.fullmatch(naming.SUMMARY, case=False)],
            "looks like a summary of runs. Remove its rows, or if it is a run, name each column "
            "that tells runs apart as --run-column.",
        )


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
    value = _pop(table, values[0] if chosen in labelled else chosen)
    if chosen in labelled:
        others = (name for name, each in labelled.items() if each is labelled[chosen])
        table.columns += [value[labelled[n] == n].rename(n) for n in others if n != chosen]
    table.notes.append(f"The accuracy is the column '{value.name}'.")
    return _cells(_run_names(table, [key[rows] for key in keys]), step[rows], value[rows])


def _run_a_row(table: Table, options: Options) -> pd.DataFrame:
    """The numbered columns, one below the other, make a long table."""
    metric, labels = options.metric, table.take(METRIC_NAMES)
    first = next(at for at, column in enumerate(table.columns) if column.name[:1].isdigit())
    keys, columns = table.columns[:first], [each for each in table.columns[first:] if each.name]
    if not options.run_columns:
        _refuse_summaries(table, keys)
        if keys and all(plain_name(k.name) not in RUN_NAMES and _is_numeric(k) for k in keys):
            raise HorseshoeError(
                f"{table.name}: the column '{keys[0].name}' could hold steps or the names of runs. "
                "Give it as --step-column or as --run-column."
            )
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
    for run in runs:
        lowest = columns.get(f"{run.name}__MIN", run)
        table.refuse(
            run[(numbers(run) - numbers(lowest)).abs() > 1e-9],
            f"differs from its __MIN, so '{run.name}' averages several runs or steps, which hides "
            "their variation. Export the chart without grouping, smoothing or bucketing.",
        )
    return [(run.name.removesuffix(end), run) for run in runs]


def _wide(table: Table, metric: str) -> Runs:
    """The columns whose names show that they are runs, if every other is known to be none.

    Where some are named `run_metric` or `metric_run`, the others hold other metrics.
    """
    columns = [each for each in table.columns if _has_numbers(each)]
    affix = re.compile(rf"(.+?){_JOINT}{re.escape(metric)}|{re.escape(metric)}{_JOINT}(.+)")
    affixed = [(m[1] or m[2], each) for each in columns if (m := affix.fullmatch(each.name))]
    found = affixed or [(each.name, each) for each in columns]
    known = naming.series_of_runs([run for run, _ in found])
    if not known and len(affixed) > 1 and naming.SET.search(metric):
        known = {run for run, each in affixed if _has_other_metrics(run, each, columns)}
    runs = [(run, each) for run, each in found if run in known and not naming.is_bookkeeping(run)]
    unknown = [
        each.name
        for run, each in found
        if not (run in known or naming.is_bookkeeping(run) or _counts_rows(each))
    ]
    if unknown and (runs or len(affixed) > 1):
        example = runs[0][1].name if runs else unknown[0]
        raise HorseshoeError(
            f"{table.name}: cannot tell from the header whether these columns are runs: "
            f"{listed(unknown)}. Say which columns are, as in "
            f"--runs '{re.sub('[0-9]+', '*', example)}' (repeat it for more), or give one "
            "column as --metric."
        )
    return runs


def _has_other_metrics(run: str, column: pd.Series, columns: list[pd.Series]) -> bool:
    """As `lstm` has in `lstm_ood,lstm_loss`, and `best` has not in `best_ood,lstm_loss`."""
    other = re.compile(rf"{re.escape(run)}{_JOINT}(.+)|(.+){_JOINT}{re.escape(run)}")
    matches = (other.fullmatch(each.name) for each in columns if each is not column)
    is_name = not naming.is_metric(run) and plain_name(run) not in ("train", "eval", *STEP_NAMES)
    return is_name and any(naming.is_metric(m[1] or m[2]) for m in matches if m)


def _matching(table: Table, patterns: tuple[str, ...]) -> Runs:
    names = [column.name for column in table.columns]
    chosen: set[str] = set()
    for pattern in patterns:
        if not (found := [name for name in names if name == pattern or fnmatchcase(name, pattern)]):
            raise HorseshoeError(
                f"{table.name}: --runs '{pattern}' matches none of {listed(names)}."
            )
        chosen.update(found)
    return [(column.name, column) for column in table.columns if column.name in chosen]


def _run_a_column(
    table: Table, step: pd.Series, runs: Runs, places: dict[int, int], keys: list[pd.Series]
) -> pd.DataFrame:
    names, used = [run for run, _ in runs], [column.name for _, column in runs]
    table.columns = [column for column in table.columns if column.name not in used]
    table.notes.append(f"Columns read as one run each: {listed(used)}.")
    if table.columns:
        table.notes.append(f"Columns left out: {listed([each.name for each in table.columns])}.")
    if len(set(names)) < len(names):
        table.notes.append("Columns that share a name were read as separate runs, and numbered.")
        names = [
            f"{r} (column {places[id(each)]})" if names.count(r) > 1 else r for r, each in runs
        ]
    prefix = _run_names(table, keys) + "/" if keys else ""
    return pd.concat(
        _cells(prefix + name, step, column) for name, (_, column) in zip(names, runs, strict=True)
    )


def _cells(run: pd.Series | str, step: pd.Series, value: pd.Series) -> pd.DataFrame:
    cells = {"run": run, "step": step, "value": value, "percent": "%" in value.name[-2:]}
    return pd.DataFrame(cells, copy=False)


def _run_names(table: Table, keys: list[pd.Series]) -> pd.Series | str:
    if not (keys := [key for key in keys if (key != "").any()]):
        table.notes.append("No column names a run, so the file was read as a single run.")
        return LONE_RUN
    table.notes.append(f"Runs are told apart by {listed([key.name for key in keys])}.")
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
            "as in --runs 'seed*', or --runs '*' for all."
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


def _is_numeric(column: pd.Series) -> bool:
    return bool(column.str.fullmatch(NUMBER).all())


def _counts_rows(column: pd.Series) -> bool:
    """An index, under any name: 0, 1, 2 or 1, 2, 3 and so on."""
    counts = numbers(column)
    return len(counts) > 2 and counts.iloc[0] in (0, 1) and (counts.diff().iloc[1:] == 1).all()


def listed(names: list[str], most: int = 6) -> str:
    rest = f" and {len(names) - most:,} more" if names[most:] else ""
    return ", ".join(f"'{name}'" for name in names[:most]) + rest
