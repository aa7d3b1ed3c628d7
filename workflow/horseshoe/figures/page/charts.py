"""The summary page's charts, as Vega-Lite specifications.

Each reads named datasets, which `explore.js` fills. A user's text reaches a chart only as data or
as an axis title, and never becomes part of a Vega expression.
"""

import math
from typing import Any

import altair as alt

from horseshoe.analysis.report.labels import set_label
from horseshoe.analysis.settings import Study

INK, FAINT = "#262626", "#b8b8b8"
PERCENT: dict[str, Any] = {"format": ".0%", "values": [0, 0.25, 0.5, 0.75, 1]}  # for an axis
SHARE = alt.Scale(domain=[0, 1], padding=8, nice=False)
STEP_LABEL = "format(datum.value, '~s')"  # such as 500 and 2k
COLOUR = alt.Color("colour:N", scale=None)
ROW = alt.Y("y:Q", scale=None, axis=None)  # in pixels from the top


def chart_specs(study: Study, data: dict[str, Any]) -> dict[str, Any]:
    """Returns the specification of each chart by name, given the result of `runs_data`."""
    most = max([run["variation"] or 0 for run in data["runs"]], default=0)
    variation = alt.Scale(domain=[0, 1.05 * most or 1], padding=8, nice=False)
    accuracy_axis = alt.Axis(title=f"Final {set_label(study, study.focus)} accuracy", **PERCENT)
    variation_axis = alt.Axis(title="Total variation", tickCount=5)
    accuracy = alt.X("accuracy:Q", scale=SHARE, axis=accuracy_axis)
    steps = _step_axis(study, data["steps"])
    charts = {
        "horseshoe": _horseshoe(
            accuracy, alt.Y("variation:Q", scale=variation, axis=variation_axis)
        ),
        "accuracy": _seeds(accuracy),
        "variation": _seeds(alt.X("variation:Q", scale=variation, axis=variation_axis)),
        "sets": _sets(),
        "shares": _curves(
            steps, alt.Y("value:Q", scale=SHARE, axis=alt.Axis(title=None, **PERCENT))
        ),
        "values": _curves(
            steps,
            alt.Y("value:Q", scale=alt.Scale(zero=False), axis=alt.Axis(title=None, tickCount=5)),
        ),
    }
    return {name: _finished(chart) for name, chart in charts.items()}


def _horseshoe(x: alt.X, y: alt.Y) -> alt.LayerChart:
    stable = _layer("stable").mark_rect(color="#0072b2", opacity=0.08, clip=True, aria=False)
    band = _layer("trend").mark_area(color=INK, opacity=0.12, clip=True, aria=False)
    line = _layer("trend").mark_line(color=INK, strokeWidth=1.5, clip=True, aria=False)
    return alt.LayerChart(
        layer=[
            stable.encode(y=y, y2=alt.datum(0)),
            band.encode(x=x, y="low:Q", y2="high:Q"),
            line.encode(x=x, y=y),
            *_runs(x, y),
        ]
    )


def _seeds(x: alt.X) -> alt.LayerChart:
    """A row for each condition, with a mark for each run and a tick at their median."""
    median = _layer("rows").mark_tick(
        color=INK, size=24, thickness=2, orient="vertical", aria=False
    )
    band = _layer("rows").mark_rule(color=INK, opacity=0.05, strokeWidth=26, aria=False)
    layers = [band.encode(y=ROW), _row_labels(), median.encode(x=x, y=ROW), *_runs(x, ROW)]
    return alt.LayerChart(layer=layers)


def _sets() -> alt.LayerChart:
    """A row for each evaluation set, with a bar for the chosen run and a tick for each other."""
    x = alt.X("accuracy:Q", scale=SHARE, axis=alt.Axis(title="Final accuracy", **PERCENT))
    bar = _layer("rows").mark_rule(strokeWidth=10, aria=False)
    others = _layer("others").mark_tick(
        color=INK, opacity=0.5, size=18, orient="vertical", aria=False
    )
    return alt.LayerChart(
        layer=[
            _row_labels(),
            bar.encode(x=x, x2=alt.datum(0), y=ROW, color=COLOUR),
            others.encode(x=x, y=ROW),
        ]
    )


def _curves(x: alt.X, y: alt.Y) -> alt.LayerChart:
    place = {"x": x, "y": y, "color": COLOUR}
    others = _layer("others").mark_line(strokeWidth=1, opacity=0.6, cursor="pointer", aria=False)
    copies = _layer("copies").mark_line(strokeWidth=1.2, strokeDash=[4, 2], aria=False)
    return alt.LayerChart(
        layer=[
            others.encode(**place, detail="line:O"),
            copies.encode(**place, detail="line:O"),
            _layer("chosen")
            .mark_line(strokeWidth=2.2, strokeJoin="round", aria=False)
            .encode(**place),
            _layer("end").mark_circle(size=40, opacity=1, aria=False).encode(**place),
        ]
    )


def _runs(x: alt.X, y: alt.Y) -> list[alt.Chart]:
    """A mark for each run, and a ring around the chosen one."""
    marks = _layer("runs").mark_point(
        filled=True, size=80, opacity=0.85, stroke="white", strokeWidth=0.6, cursor="pointer"
    )
    ring = _layer("chosen").mark_point(size=300, color=INK, strokeWidth=1.5, opacity=1, aria=False)
    shape = alt.Shape("shape:N", scale=None)
    return [
        marks.encode(x=x, y=y, color=COLOUR, shape=shape, description="text:N"),
        ring.encode(x=x, y=y),
    ]


def _row_labels() -> alt.Chart:
    """Labels go above their rows, where they have the chart's whole width on a narrow screen."""
    text = _layer("rows").mark_text(
        align="left", dy=-20, fontSize=12, color=INK, limit=alt.ExprRef("width"), aria=False
    )
    return text.encode(x=alt.value(0), y=ROW, text="label:N")


def _step_axis(study: Study, steps: list[tuple[int, ...]]) -> alt.X:
    scale, ticks = (
        alt.Scale(nice=False),
        alt.Axis(title="Training step", labelExpr=STEP_LABEL, tickCount=5),
    )
    if study.log_steps and (positive := [step for each in steps for step in each if step > 0]):
        # Unlike a plain log scale, this one has room for step 0.
        low, high = (int(math.log10(end(positive))) for end in (min, max))
        scale = alt.Scale(type="symlog", constant=10**low / 2, nice=False)
        ticks["values"] = [0, *(10**power for power in range(low, high + 1))]
    return alt.X("step:Q", scale=scale, axis=ticks)


def _layer(dataset: str) -> alt.Chart:
    return alt.Chart(alt.NamedData(dataset))


def _finished(chart: alt.LayerChart) -> dict[str, Any]:
    """Adds the settings that all charts share. Checking them against the schema is left to the
    tests, since it takes longer than all the rest."""
    axis = {"labelFontSize": 11, "titleFontSize": 12, "titleFontWeight": "normal"}
    config = {"view": {"stroke": None}, "axis": axis | {"gridColor": "#eee", "domainColor": FAINT}}
    spec = chart.to_dict(validate=False)
    autosize = {"type": "fit-x", "contains": "padding"}
    return spec | {"autosize": autosize, "config": config}
