"""What the summary page shows of each run, as plain data for `explore.js`.

A run's `id` is its place in the list of runs. A *series* is one curve, as `[index into "steps",
values]`, since most curves share their steps.
"""

import math
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_hex

from horseshoe.analysis.columns import RIVAL
from horseshoe.analysis.probes import READING_KIND
from horseshoe.analysis.report.labels import (
    accuracy_label,
    capitalised,
    in_numeric_order,
    reading_label,
    rule_label,
    set_label,
)
from horseshoe.analysis.settings import Study
from horseshoe.analysis.statistics.selection import runs_that_count
from horseshoe.analysis.tables import Tables, study_of
from horseshoe.figures.factors import MARKERS, Factors, companion_set, main_sets
from horseshoe.figures.smoother import smooth

RUN = ["condition", "seed"]
MEASURES = {"accuracy": "final_accuracy", "variation": "total_variation"}  # their columns in `runs`
MOST_POINTS = 450_000  # in all the curves together, which keeps the page small and quick to open
MOST_POINTS_IN_CURVE = 500
MOST_SETS = 4  # OOD and test sets whose curves are shown
MOST_READINGS = 6  # kinds of reading whose curves are shown
LOSSES = {"loss": "Training loss (nats)", "extra_loss": "Extra loss"}


def runs_data(tables: Tables) -> dict[str, Any]:
    """Returns the data of the highlighted conditions. Colours follow matplotlib's settings."""
    study, every_set = study_of(tables), tables["runs"]
    factors = Factors(study, set(every_set.condition))
    names = list(factors.level_of)
    every_set = every_set[every_set.condition.isin(names)]
    runs = every_set[every_set.eval_set == study.focus]
    runs = runs.sort_values("condition", key=lambda c: c.map(names.index), kind="stable")
    ids = pd.MultiIndex.from_frame(runs[RUN])
    sets = in_numeric_order(every_set.eval_set)
    accuracies = every_set.pivot(index=RUN, columns="eval_set", values="final_accuracy")
    accuracies = accuracies.reindex(index=ids, columns=sets).astype(float).to_numpy()
    return {
        "conditions": _conditions(study, factors, runs),
        "runs": [
            _run(study, run)
            | {"id": n, "condition": names.index(run["condition"])}
            | {"sets": list(map(_number, accuracies[n]))}
            for n, run in enumerate(runs.to_dict("records"))
        ],
        "sets": [study.labels.get(name) or capitalised(set_label(study, name)) for name in sets],
        "trend": _trend(study, runs),
        "stable": _stable_limit(study, runs),
        "mistakes": _mistakes(study, tables.get("mistakes"), ids),
        **_curves(study, tables, ids),
    }


def _conditions(study: Study, factors: Factors, runs: pd.DataFrame) -> list[dict[str, Any]]:
    """Returns each condition's label, style and medians.

    The figures give each group of conditions a panel. Here they share one, and differ in shape.
    """
    group_of = {name: n for n, (_, names) in enumerate(factors.groups) for name in names}
    by_condition, found = dict(iter(runs.groupby("condition"))), []
    for name, level in factors.level_of.items():
        style, own = factors.style(level), by_condition.get(name, runs[:0])
        shape = group_of[name] if len(factors.groups) > 1 else MARKERS.index(style["marker"])
        medians = {
            key: _number(runs_that_count(own, column, study.score)[column].astype(float).median())
            for key, column in MEASURES.items()
        }
        label, colour = factors.labels[name], to_hex(style["color"])
        found.append({"label": label, "colour": colour, "shape": shape, "medians": medians})
    return found


def _run(study: Study, run: dict[str, Any]) -> dict[str, Any]:
    """Returns a run's place on the horseshoe, and its numbers as pairs of a name and a text."""
    known = {key: value for key, value in run.items() if pd.notna(value)}
    if not run["learned"]:
        known["outcome"] = "not learned"
    elif "outcome" in known:
        known["outcome"] = rule_label(study, known["outcome"])
    formats = {
        "final_accuracy": (f"Final {set_label(study, study.focus)} accuracy", "{:.1%}"),
        "total_variation": ("Total variation", "{:.3f}"),
        "outcome": ("Outcome", "{}"),
        "commit_step": ("Commits at step", "{:,.0f}"),
        "diverged_at": ("Diverged at step", "{:,.0f}"),
    }
    facts = [
        [name, text.format(known[key])] for key, (name, text) in formats.items() if key in known
    ]
    return {
        "name": str(run["run"]) if "run" in run else f"seed {run['seed']}",
        "learned": bool(run["learned"]),
        "folder": known.get("folder", ""),
        "facts": facts,
        **{key: _number(run[column]) for key, column in MEASURES.items()},
    }


def _trend(study: Study, runs: pd.DataFrame) -> list[dict[str, float | None]]:
    """Returns the points of the horseshoe's trend over all conditions, with None in its gaps."""
    counted = runs_that_count(runs, "total_variation", study.score)
    trend = smooth(*(counted[column].to_numpy(float) for column in MEASURES.values()))
    if trend is None or np.isnan(trend.fit).all():
        return []
    points = zip(trend.x_grid, trend.fit, trend.low, trend.high, strict=True)
    return [dict(zip([*MEASURES, "low", "high"], map(_number, p), strict=True)) for p in points]


def _stable_limit(study: Study, runs: pd.DataFrame) -> float | None:
    if study.stable_below is not None:
        return study.stable_below
    return _number(runs.total_variation[runs.stable].max())


def _curves(study: Study, tables: Tables, ids: pd.MultiIndex) -> dict[str, Any]:
    """Returns the panels of curves, each with a series by run, and the runs' forked copies."""
    curves = dict(iter(tables["curves"].groupby("eval_set", sort=False)))
    sets = [*main_sets(study, tables["runs"])[:MOST_SETS], companion_set(study.focus)]
    shown = [(accuracy_label(study, s), curves[s], "accuracy") for s in sets if s in curves]
    if (validation := curves.get("validation")) is not None:
        shown += [(title, validation, c) for c, title in LOSSES.items() if c in validation]
    shown += _readings(study, tables.get("probes"))
    copies = tables.get("fork_curves")
    count = len(ids) * len(shown) + len(tables.get("forks", []))
    most = int(np.clip(MOST_POINTS // max(count, 1), 20, MOST_POINTS_IN_CURVE))
    steps: dict[tuple[int, ...], int] = {}
    thinned = False

    def series(rows: pd.DataFrame, column: str, each: list[str]) -> dict[int, list[Any]]:
        """Returns a series for each combination of the columns `each`, listed by run."""
        nonlocal thinned
        rows = rows.assign(id=ids.get_indexer(pd.MultiIndex.from_frame(rows[RUN])))
        rows = rows[(rows.id >= 0) & np.isfinite(rows[column].astype(float))]
        x, y, runs = rows.step.to_numpy(int), rows[column].to_numpy(float), rows.id.to_numpy()
        digits = 4 if column == "value" else 3  # a probe's reading may change only slightly
        found = defaultdict(list)
        for points in rows.groupby(["id", *each]).indices.values():
            points = points[np.argsort(x[points], kind="stable")]
            if len(points) > most:
                points, thinned = points[np.linspace(0, len(points) - 1, most).astype(int)], True
            index = steps.setdefault(tuple(x[points].tolist()), len(steps))
            found[int(runs[points[0]])].append(
                [index, [float(f"{v:.{digits}g}") for v in y[points].tolist()]]
            )
        return found

    panels = [
        {"title": title, "percent": column == "accuracy", "series": series(rows, column, [])}
        for title, rows, column in shown
    ]
    forked = {} if copies is None else series(copies, "accuracy", ["branch", "fork_step", "copy"])
    return {
        "panels": [panel for panel in panels if panel["series"]],
        "copies": forked,
        "steps": list(steps),
        "thinned": most if thinned else None,
    }


def _readings(study: Study, probes: pd.DataFrame | None) -> list[tuple[str, pd.DataFrame, str]]:
    """Returns the title, rows and column of each reading of a whole run that has several steps."""
    if probes is None or "step" not in probes:
        return []
    whole = probes[probes.layer.eq("") & probes.position.isna() & probes.fork_step.isna()]
    # The first reading of each probe comes before any probe's second, so that all are shown.
    by_probe: dict[str, list[tuple[str, pd.DataFrame, str]]] = defaultdict(list)
    for (probe, measure, eval_set, rule), rows in whole.groupby(READING_KIND, sort=False):
        if not rows.final.all():
            where = f", on {set_label(study, eval_set)} rows" if eval_set else ""
            by_probe[probe].append(
                (reading_label(study, probe, measure, rule) + where, rows, "value")
            )
    ranked = [(n, reading) for each in by_probe.values() for n, reading in enumerate(each)]
    return [reading for _, reading in sorted(ranked, key=lambda pair: pair[0])[:MOST_READINGS]]


def _mistakes(study: Study, rows: pd.DataFrame | None, ids: pd.MultiIndex) -> dict[str, Any]:
    """Returns the sampled wrong answers by run, those on the study's focus first."""
    rivals = [] if rows is None else [c for c in rows if c.startswith(RIVAL)]
    by_run = defaultdict(list)
    if rows is not None:
        rows = rows.sort_values("eval_set", key=lambda s: s != study.focus, kind="stable")
        labels = {name: set_label(study, name) for name in rows.eval_set.unique()}
        shown = ["eval_set", "construction", "subtype", "source", "target"]
        shown += ["answer", "output", "right_answer"]
        texts = rows.assign(eval_set=rows.eval_set.map(labels))[[*shown, *rivals]].fillna("")
        runs = ids.get_indexer(pd.MultiIndex.from_frame(rows[RUN])).tolist()
        for run, row in zip(runs, texts.to_numpy().tolist(), strict=True):
            by_run[run].append(row)
    return {"rivals": [rule_label(study, c.removeprefix(RIVAL)) for c in rivals], "rows": by_run}


def _number(value: Any) -> float | None:
    """Rounds a number for JSON, which has no NaN."""
    return None if pd.isna(value) or not math.isfinite(value) else round(float(value), 5)
