"""Finding the cells of a log that hold one metric's runs, steps and values.

`find_cells` recognises these layouts, shown by their headers with `ood` as the metric:

    long                  run,step,ood,loss          one evaluation in each row
    long with labels      run,step,metric,value      a label says which metric a row holds
    wide                  step,seed 1,seed 2         one run in each column
    wide, many metrics    step,a_ood,b_ood,a_loss
    Weights & Biases      Step,a - ood,a - ood__MIN
    transposed            run,1000,2000              one run in each row

The functions remove each column that they use from `table.columns`, and add to `table.notes` what
they assumed. A "key" is a column whose cells say which run a row belongs to.
"""

import re
from fnmatch import fnmatchcase
from functools import reduce
from typing import NamedTuple

import pandas as pd

from horseshoe.errors import HorseshoeError, suggest
from horseshoe.readers.logs import names
from horseshoe.readers.logs.names import quoted_list
from horseshoe.readers.logs.values import NUMBER, remove_thousands_separators, to_floats
from horseshoe.readers.tables import TEXT, Table, normalise_name

DEFAULT_RUN_NAME = "run"  # for a file that holds one run and does not name it

_NAME_SEPARATOR = r"[\s_/.:-]+"  # between a run and a metric in a column's name, as in `gru_ood`

RunColumns = list[tuple[str, pd.Series]]  # the name and the column of each run in a wide table


class Options(NamedTuple):
    """The options of `horseshoe curves` that say how to read a log.

    Only `metric` is required. The others override what would be inferred from the file.
    """

    metric: str
    step_column: str | None = None
    run_columns: tuple[str, ...] = ()  # columns whose cells name each row's run
    runs: tuple[str, ...] = ()  # glob patterns for the columns that hold one run each
    scale: str | None = None  # "fraction" or "percent"


def has_step_column(header: list[str], step_column: str | None) -> bool:
    """Return whether `header` names a step column and at least one other column."""
    has_known_name = any(normalise_name(name) in names.STEP_COLUMNS for name in header)
    return (has_known_name or step_column in header) and sum(map(bool, header)) > 1


def has_implied_steps(header: list[str]) -> bool:
    """Return whether `header` belongs to a layout that needs no known name for its step column.

    A Weights & Biases chart has its steps in the first column, and a transposed table has them
    in the header.
    """
    is_wandb = any(header[1:]) and all(" - " in name for name in header[1:] if name)
    return is_wandb or _is_transposed(header)


def _is_transposed(header: list[str]) -> bool:
    """Return whether `header` has some names, followed by two or more steps such as `500`, `2k`."""
    return bool(re.fullmatch(r"([^\d\n].*\n|\n)+(\d+[kK]?\n+){2,}", "\n".join([*header, ""])))


def find_cells(table: Table, options: Options) -> pd.DataFrame:
    """Return one row for each evaluation of the metric, indexed by its line in the file.

    The columns `run`, `step` and `value` are still text. `percent` is true where the name of the
    value's column ends in `%`. Afterwards `table.columns` holds only the unused columns.
    """
    header, metric = [column.name for column in table.columns], options.metric
    positions = {id(column): position for position, column in enumerate(table.columns, 1)}
    step_columns = [_pop_column(table, options.step_column)] if options.step_column else []
    step_columns += table.take(names.STEP_COLUMNS)
    if not step_columns and _is_transposed(header):
        return _transposed_cells(table, options)
    if not step_columns and not any(" - " in name for name in header):
        raise HorseshoeError(
            f"{table.name}: has no step column among {header[:12]}. Give --step-column."
        )
    # Put the preferred step column first. That is where a Weights & Biases chart has its steps
    # under any name, so the first column is now the step in every layout.
    table.columns[:0] = [column for column in step_columns if column.name == step_columns[0].name]
    step = remove_thousands_separators(table, _pop_column(table, table.columns[0].name))
    table.notes.append(f"The step is the column '{step.name}'.")
    table.columns = [column for column in table.columns if column.name]
    keys = [_pop_column(table, name) for name in options.run_columns]
    if options.runs:
        return _wide_cells(table, step, _runs_by_pattern(table, options.runs), positions, keys)
    if not keys:
        keys = table.take(names.RUN_COLUMNS)
        _refuse_summary_rows(table, keys)
    labels = table.take(names.LABEL_COLUMNS)
    is_long = keys or labels or normalise_name(metric) in map(normalise_name, header)
    if not is_long and (runs := _wandb_runs(table, metric) or _runs_by_name(table, metric)):
        return _wide_cells(table, step, runs, positions, [])
    return _long_cells(table, metric, step, keys, labels)


# Layouts with runs in rows


def _long_cells(
    table: Table, metric: str, step: pd.Series, keys: list[pd.Series], labels: list[pd.Series]
) -> pd.DataFrame:
    """Return the cells of a long table. `metric` is a column, or a value in one of `labels`."""
    numeric = [column.name for column in table.columns if _has_a_number(column)]
    value_columns = [
        name for known in names.VALUE_COLUMNS for name in numeric if normalise_name(name) == known
    ]
    if not value_columns and len(numeric) == 1:
        value_columns = numeric
    column_with_label = {
        label: column for column in labels for label in column.unique() if label and value_columns
    }
    chosen = _match_metric(table, metric, {*numeric, *column_with_label})
    label_column = column_with_label.get(chosen)
    rows = slice(None) if label_column is None else label_column == chosen
    for column in labels:
        problem = f"mixes several values of '{column.name}'. Keep one, or give it as --metric."
        table.refuse_any(column[rows].drop_duplicates().iloc[1:], problem)
    value = _pop_column(table, chosen if label_column is None else value_columns[0])
    # Keep the other labels' values as unused columns, since they may show the file's scale.
    table.columns += [
        value[column == label].rename(label)
        for label, column in column_with_label.items()
        if column is label_column and label != chosen
    ]
    table.notes.append(f"The accuracy is the column '{value.name}'.")
    return _cell_frame(_run_names(table, [key[rows] for key in keys]), step[rows], value[rows])


def _transposed_cells(table: Table, options: Options) -> pd.DataFrame:
    """Return the cells of a table with one column for each step, by stacking those columns."""
    metric, labels = options.metric, table.take(names.LABEL_COLUMNS)
    first_step = next(i for i, column in enumerate(table.columns) if column.name[:1].isdigit())
    keys = table.columns[:first_step]
    step_columns = [column for column in table.columns[first_step:] if column.name]
    if not options.run_columns:
        _refuse_summary_rows(table, keys)
        # `examples,0,1` could also be a wide table, with steps in `examples` and runs 0 and 1.
        if keys and all(
            normalise_name(key.name) not in names.RUN_COLUMNS and _is_all_numbers(key)
            for key in keys
        ):
            raise HorseshoeError(
                f"{table.name}: the column '{keys[0].name}' could hold steps or the names of runs. "
                "Give it as --step-column or as --run-column."
            )
    step = pd.concat(pd.Series(column.name, column.index, TEXT) for column in step_columns)
    keys = [pd.concat([key] * len(step_columns)) for key in keys]
    labels = [pd.concat([label] * len(step_columns)) for label in labels[:1]]
    table.columns = [pd.concat(step_columns).rename("value" if labels else metric)]
    table.notes.append("Each row was read as one run, and the numbered columns as steps.")
    return _long_cells(table, metric, step, keys, labels)


def _refuse_summary_rows(table: Table, keys: list[pd.Series]) -> None:
    """Refuse a run called `mean`, `std` or the like, which would be counted as one more seed."""
    for key in keys:
        runs = key.drop_duplicates()
        table.refuse_any(
            runs[runs.str.fullmatch(names.SUMMARY, case=False)],
            "looks like a summary of runs. Remove its rows. If it really is a run, give each "
            "column that identifies runs as --run-column.",
        )


# Layouts with runs in columns


def _wide_cells(
    table: Table,
    step: pd.Series,
    runs: RunColumns,
    positions: dict[int, int],
    keys: list[pd.Series],
) -> pd.DataFrame:
    """Return the cells of a table with one column for each of `runs`.

    `positions` maps the `id` of a column to its position in the file, which tells apart columns
    of the same name. If there are `keys`, their cells are put in front of each run's name.
    """
    run_names, used = [run for run, _ in runs], [column.name for _, column in runs]
    table.columns = [column for column in table.columns if column.name not in used]
    table.notes.append(f"Columns read as one run each: {quoted_list(used)}.")
    if unused := [column.name for column in table.columns]:
        table.notes.append(f"Columns left out: {quoted_list(unused)}.")
    if len(set(run_names)) < len(run_names):
        table.notes.append("Columns that share a name were read as separate runs, and numbered.")
        runs = [
            (f"{run} (column {positions[id(column)]})" if run_names.count(run) > 1 else run, column)
            for run, column in runs
        ]
    prefix = _run_names(table, keys) + "/" if keys else ""
    return pd.concat(_cell_frame(prefix + run, step, column) for run, column in runs)


def _runs_by_pattern(table: Table, patterns: tuple[str, ...]) -> RunColumns:
    """Return the columns that the user chose with `--runs`."""
    header = [column.name for column in table.columns]
    chosen: set[str] = set()
    for pattern in patterns:
        found = [name for name in header if name == pattern or fnmatchcase(name, pattern)]
        if not found:
            raise HorseshoeError(
                f"{table.name}: --runs '{pattern}' matches none of {quoted_list(header)}."
            )
        chosen.update(found)
    return [(column.name, column) for column in table.columns if column.name in chosen]


def _wandb_runs(table: Table, metric: str) -> RunColumns:
    """Return the runs of a Weights & Biases chart, or [] if the table is not one.

    A chart has the columns `RUN - METRIC`, `RUN - METRIC__MIN` and `RUN - METRIC__MAX`.
    """
    columns = {column.name: column for column in table.columns if " - " in column.name}
    if not columns:
        return []
    metrics = {re.sub(".* - |__M(IN|AX)$", "", name) for name in columns} - {"_step"}
    suffix = f" - {_match_metric(table, metric, metrics)}"
    runs = [column for column in table.columns if column.name.endswith(suffix)]
    for run in runs:
        minimum = columns.get(f"{run.name}__MIN", run)
        table.refuse_any(
            run[(to_floats(run) - to_floats(minimum)).abs() > 1e-9],
            f"differs from its __MIN, so '{run.name}' averages several runs or steps, which hides "
            "their variation. Export the chart without grouping, smoothing or bucketing.",
        )
    return [(run.name.removesuffix(suffix), run) for run in runs]


def _runs_by_name(table: Table, metric: str) -> RunColumns:
    """Return the columns whose names show that they are runs, or [] if there are none.

    If some columns are named `RUN_METRIC` or `METRIC_RUN`, only those are considered. The table
    is refused if, beside the runs, it has a numeric column that may or may not be another run.
    """
    numeric = [column for column in table.columns if _has_a_number(column)]
    with_metric = [
        (run, column) for column in numeric if (run := _remove_affix(column.name, metric))
    ]
    candidates = with_metric or [(column.name, column) for column in numeric]
    certain = names.series_of_runs([run for run, _ in candidates])
    if not certain and len(with_metric) > 1 and names.EVAL_SET.search(metric):
        certain = {run for run, column in with_metric if _has_other_metrics(run, column, numeric)}
    runs = [
        (run, column)
        for run, column in candidates
        if run in certain and not names.is_bookkeeping(run)
    ]
    uncertain = [
        column.name
        for run, column in candidates
        if not (run in certain or names.is_bookkeeping(run) or _is_row_index(column))
    ]
    if uncertain and (runs or len(with_metric) > 1):
        example = runs[0][1].name if runs else uncertain[0]
        raise HorseshoeError(
            f"{table.name}: cannot tell from the header whether these columns are runs: "
            f"{quoted_list(uncertain)}. Say which columns are, as in "
            f"--runs '{re.sub('[0-9]+', '*', example)}' (repeat it for more), or give one "
            "column as --metric."
        )
    return runs


def _has_other_metrics(run: str, column: pd.Series, columns: list[pd.Series]) -> bool:
    """Return whether a column other than `column` holds a metric of `run`.

    That shows `lstm` to be a run in `lstm_ood,lstm_loss`, unlike `best` in `best_ood,lstm_loss`.
    """
    if names.is_metric(run) or normalise_name(run) in ("train", "eval", *names.STEP_COLUMNS):
        return False
    rests = (_remove_affix(other.name, run) for other in columns if other is not column)
    return any(names.is_metric(rest) for rest in rests if rest)


def _remove_affix(name: str, affix: str) -> str | None:
    """Return `gru` for the name `gru_ood` or `ood_gru` and the affix `ood`, or else None."""
    affix = re.escape(affix)
    match = re.fullmatch(rf"(.+?){_NAME_SEPARATOR}{affix}|{affix}{_NAME_SEPARATOR}(.+)", name)
    return match[1] or match[2] if match else None


# Helpers for all layouts


def _cell_frame(run: pd.Series | str, step: pd.Series, value: pd.Series) -> pd.DataFrame:
    """Return the frame that `find_cells` describes."""
    cells = {"run": run, "step": step, "value": value, "percent": "%" in value.name[-2:]}
    return pd.DataFrame(cells, copy=False)


def _run_names(table: Table, keys: list[pd.Series]) -> pd.Series | str:
    """Return each row's run, which is its cells in `keys` joined with `/`."""
    keys = [key for key in keys if (key != "").any()]
    if not keys:
        table.notes.append("No column names a run, so the file was read as a single run.")
        return DEFAULT_RUN_NAME
    table.notes.append(f"Runs are told apart by {quoted_list([key.name for key in keys])}.")
    runs = reduce(lambda left, right: left + "/" + right, keys)
    unnamed = runs[runs == "/" * (len(keys) - 1)]
    table.refuse_any(unnamed, f"names no run: '{keys[0].name}' is empty. Fill it in every row.")
    return runs


def _match_metric(table: Table, metric: str, choices: set[str]) -> str:
    """Return `metric` as the file spells it. Case and punctuation may differ."""
    if metric in choices:
        return metric
    similar = [name for name in choices if normalise_name(name) == normalise_name(metric)]
    if len(similar) != 1:
        hint = suggest(metric, choices) if choices else "No column holds numbers."
        raise HorseshoeError(
            f"{table.name}: has no metric '{metric}'. {hint:.500} If columns are runs, say which, "
            "as in --runs 'seed*', or --runs '*' for all."
        )
    return similar[0]


def _pop_column(table: Table, name: str) -> pd.Series:
    """Remove and return the one column that has exactly this name."""
    header = [column.name for column in table.columns]
    if name not in header:
        raise HorseshoeError(f"{table.name}: has no column '{name}'. {suggest(name, header):.500}")
    if header.count(name) > 1:
        raise HorseshoeError(f"{table.name}: two columns are named '{name}'. Rename one.")
    return table.columns.pop(header.index(name))


def _has_a_number(column: pd.Series) -> bool:
    """Return whether any cell is a number.

    One is enough, so that a stray word among numbers gives an error and does not hide the column.
    """
    return bool(column.str.fullmatch(NUMBER).any())


def _is_all_numbers(column: pd.Series) -> bool:
    return bool(column.str.fullmatch(NUMBER).all())


def _is_row_index(column: pd.Series) -> bool:
    """Return whether a column counts rows, as 0, 1, 2, ... or 1, 2, 3, ..."""
    counts = to_floats(column)
    return len(counts) > 2 and counts.iloc[0] in (0, 1) and (counts.diff().iloc[1:] == 1).all()
