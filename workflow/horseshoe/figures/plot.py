"""`Plot`, which every figure draws with, and small helpers for colours and axes.

A figure's function makes a `Plot` and asks it for `panels`. It draws on them, adds entries to
`legend`, and calls `record` with the rows that it drew. Last, it calls `finish` with a caption.

Sizes and colours come from matplotlib's settings, so that a `matplotlibrc` or `seaborn.set_theme`
restyles every figure.
"""

from math import ceil
from textwrap import fill
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator, NullFormatter
from matplotlib.transforms import ScaledTranslation

from horseshoe.analysis.report.labels import accuracy_label, rule_label, set_label
from horseshoe.analysis.report.latex import escape
from horseshoe.analysis.several_studies import as_one_study, with_own_names
from horseshoe.analysis.statistics.selection import runs_that_count, runs_that_learned
from horseshoe.analysis.tables import Tables, study_of, with_condition_and_seed
from horseshoe.errors import HorseshoeError
from horseshoe.figures import marks
from horseshoe.figures.factors import Factors, arrange_titles, main_sets

MOST_PANELS = 24
MOST_COLUMNS = 4
MOST_LEVELS = 7  # columns allowed instead, if each column can then be one level of a factor
MOST_NOTES = 3  # warnings in a caption
GUTTER = 0.2  # inches between a journal's two columns
CHARACTER_WIDTH = 0.55 / 72  # on average, in inches for each point of font size
LINE_HEIGHT = 1.5 / 72  # in inches for each point of font size
LEGEND_HANDLE = 5  # the width of a legend entry's marker and spacing, in characters
RUN_MARKS: dict[str, Any] = {"alpha": 0.85, "zorder": 3, "clip_on": False}
BASELINE_DASHES = {"count_check": "--", "unigrams": ":", "bigrams": "-."}


class Plot:
    """A figure, with its data and its caption.

    Attributes
    ----------
    figure : matplotlib.figure.Figure
        The figure that was drawn on.
    axes : list of matplotlib.axes.Axes
        Its panels, row by row.
    data : pandas.DataFrame
        The plotted values. The column `layer` says which marks each row belongs to.
    caption : str
        What the figure shows, with the number of seeds and the study's warnings.

    Only these four are public. The methods are for the functions that draw figures.
    """

    def __init__(
        self,
        tables: Tables,
        axis: Axes | None,
        main: str | None = None,
        log_steps: bool | None = None,
    ) -> None:
        """`main` is the grid key to use as the main factor; by default `Factors` chooses.
        `log_steps` replaces the study's setting of that name."""
        self.tables = as_one_study(with_condition_and_seed(tables))
        self.study = study_of(self.tables)
        self.log_steps = self.study.log_steps if log_steps is None else log_steps
        self.runs = self.tables["runs"]
        self.factors = Factors(self.study, set(self.runs.condition), main)
        unlearned = self.runs[~self.runs.learned & self.runs.condition.isin(self.factors.level_of)]
        self.unlearned = set(zip(unlearned.condition, unlearned.seed, strict=True))
        count = len(self.unlearned)
        self.unlearned_label = "did not learn the task" + (f" ({count})" if count else "")
        self.axes: list[Axes] = []
        self.legend: dict[str, Artist] = {}  # the legend's handles, by label
        self.legend_title = ""
        self._host = axis  # the caller's axis, if there is one
        self._hidden = 0  # how many panels did not fit
        self._layers: list[pd.DataFrame] = []  # the pieces of `data`
        self._titles: dict[Axes, list[str]] = {}
        self._step_axes: list[Axes] = []

    def rows(self, table: str, eval_set: str | None = None) -> dict[str, pd.DataFrame]:
        """Returns a table's rows for each shown condition that has any, in the order of display."""
        rows = self.tables.get(table, pd.DataFrame(columns=["condition", "eval_set"]))
        rows = rows if eval_set is None else rows[rows.eval_set == eval_set]
        groups = dict(iter(rows.groupby("condition")))
        return {name: groups[name] for name in self.factors.level_of if name in groups}

    def set_name(self, eval_set: str) -> str:
        return set_label(self.study, eval_set)

    def accuracy_name(self, eval_set: str) -> str:
        return accuracy_label(self.study, eval_set)

    def rule_name(self, rule: str) -> str:
        return rule_label(self.study, rule)

    def runs_that_count(self, runs: pd.DataFrame, column: str) -> pd.DataFrame:
        """Returns the runs that a median or trend of `column` uses, or none if it is withheld."""
        return runs_that_count(runs, column, self.study.score)

    def rows_of_learned_runs(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Filters one condition's rows of any table to the runs that count in statistics."""
        runs = self.runs[self.runs.condition == rows.condition.iloc[0]].drop_duplicates("seed")
        return rows[rows.seed.isin(runs_that_learned(runs).seed)]

    def splits(self) -> list[str]:
        """Returns the study's focus, followed by every other whole OOD or test set."""
        return main_sets(self.study, self.runs)

    def panels(
        self, count: int, columns: int = 0, tall: float = 1, sharex: Any = True, sharey: Any = True
    ) -> list[Axes]:
        """Makes a grid of `count` panels, or `MOST_PANELS` if that is fewer, and returns them.

        A figure with one column is as wide as a journal's column, and any other as its page. `tall`
        scales the height. `sharex` and `sharey` are as in `pyplot.subplots`. If the caller gave an
        axis, it becomes the first panel, and the grid takes the space that it had.
        """
        self._hidden = max(count - MOST_PANELS, 0)
        count = int(np.clip(count, 1, MOST_PANELS))
        columns = min(columns or ceil(count / ceil(count / MOST_COLUMNS)), count)
        rows = ceil(count / columns)
        if self._host is None:
            width, height = mpl.rcParams["figure.figsize"]
            if columns > 1:
                width, height = 2 * width + GUTTER, height * (2 / columns) ** 0.5
            self.figure: Any = Figure((width, height * tall * rows), layout="constrained")
            # With a canvas, every measurement of text shares one renderer and its cache.
            FigureCanvasAgg(self.figure)
            grid: Any = self.figure.add_gridspec(rows, columns)
            self.axes = [self.figure.add_subplot(grid[0])]
        else:
            self.figure, self.axes = self._host.figure, [self._host]
            if count > 1:
                if (place := self._host.get_subplotspec()) is None:
                    raise HorseshoeError("This figure has panels. Give it an axis from `subplots`.")
                grid = place.subgridspec(rows, columns)
                self._host.set_subplotspec(grid[0])
        for n in range(1, count):
            # For each way of sharing a scale, the panel whose scale this one takes.
            leaders = {True: 0, "row": n - n % columns, "col": n % columns, False: n}
            shared = {"sharex": leaders[sharex], "sharey": leaders[sharey]}
            axes = {key: self.axes[leader] for key, leader in shared.items() if leader < n}
            self.axes.append(self.figure.add_subplot(grid[n], **axes))
        leave_unlabelled(*self.axes)
        self.columns, self._shared_y = columns, sharey in (True, "row")
        return self.axes

    def condition_panels(self, conditions: list[str], tall: float = 1) -> list[Axes]:
        """Makes a panel for each condition, if possible with a column for each main level."""
        places = [self.factors.level_of[name] for name in conditions]
        levels = sorted(set(places))
        is_grid = 1 < len(levels) < len(places) and places == levels * (len(places) // len(levels))
        columns = len(levels) if is_grid and len(levels) <= MOST_LEVELS else 0
        return self.panels(len(conditions), columns, tall)

    def title(self, axis: Axes, *parts: str) -> None:
        """Sets a panel's title lines. `finish` moves those that a whole row or column shares."""
        self._titles[axis] = "\n".join(parts).split("\n")

    def colour(self, condition: str) -> Any:
        """Returns a condition's colour, which is the same in every figure of the study."""
        return self.factors.style(self.factors.level_of[condition])["color"]

    def scatter_runs(
        self, axis: Axes, runs: pd.DataFrame, x: str, y: str, cross_label: str = "", **style: Any
    ) -> None:
        """Draws a mark for each run in its condition's style, or a cross if `learned` is false.

        `cross_label` replaces the legend's text for a cross, where `learned` stands for something
        else.
        """
        styles = {name: self.factors.style(n) for name, n in self.factors.level_of.items()}
        colours = {"hue": "condition", "palette": {n: s["color"] for n, s in styles.items()}}
        shapes = {"style": "condition", "markers": {n: s["marker"] for n, s in styles.items()}}
        style = RUN_MARKS | style
        marks.points(axis, runs[runs.learned], x, y, **colours, **shapes, **style)
        marks.points(axis, runs[~runs.learned], x, y, marker="x", **colours, **style)
        self.explain_crosses(runs, cross_label)

    def strip_runs(
        self,
        axis: Axes,
        runs: pd.DataFrame,
        column: str,
        at: float,
        reach: float = 0.3,
        cross_label: str = "",
        **style: Any,
    ) -> None:
        """Draws one condition's values of `column` in a strip, with marks as in `scatter_runs`."""
        own = self.factors.style(self.factors.level_of[runs.condition.iloc[0]])
        style = RUN_MARKS | own | style
        with marks.repeatable_jitter():
            marks.strip(axis, runs[column][runs.learned], at, reach, **style)
            marks.strip(axis, runs[column][~runs.learned], at, reach, **style | {"marker": "x"})
        self.explain_crosses(runs, cross_label)

    def explain_crosses(self, runs: pd.DataFrame, label: str = "") -> None:
        """Adds the cross to the legend, if any of these runs is one."""
        if not runs.learned.all():
            self.legend[label or self.unlearned_label] = line_handle(color=ink(), marker="x", ls="")

    def plot_runs(
        self, axis: Axes, rows: pd.DataFrame, x: str, y: str, record: bool = True, **style: Any
    ) -> None:
        """Draws a line for each run in its condition's colour, dotted if it did not learn the task.

        With `record`, the points are added to `data`.
        """
        run = ["condition", "seed"]
        if "color" not in style:
            palette = {name: self.colour(name) for name in rows.condition.unique()}
            style |= {"hue": "condition", "palette": palette}
        style = {"lw": line_width(0.6), "alpha": 0.75} | style
        failed = pd.MultiIndex.from_frame(rows[run]).isin(self.unlearned)
        marks.lines(axis, rows[~failed], x, y, run, **style)
        if failed.any():
            marks.lines(axis, rows[failed], x, y, run, **style | {"ls": ":"})
            self.legend[self.unlearned_label] = line_handle(color=ink(), ls=":")
        if record:
            self.record(y, rows, "eval_set", x, y)

    def step_axis(self, axis: Axes) -> None:
        """Makes the x axis one of training steps, on a log scale if `log_steps` is set."""
        axis.set_xlabel("Training step")
        self._step_axes.append(axis)

    def baselines(self, rows: pd.DataFrame) -> dict[str, dict[str, Any]]:
        """Returns a line style for each shortcut baseline in `rows`, and adds it to the legend."""
        styles = {
            column: {"color": ink(), "lw": line_width(0.7), "ls": dashes}
            for column, dashes in BASELINE_DASHES.items()
            if column in rows
        }
        self.legend |= {
            column.replace("_", " "): line_handle(**style) for column, style in styles.items()
        }
        return styles

    def add_levels_to_legend(self, markers: bool = True) -> None:
        """Adds the main factor's levels to the legend, as markers or else as lines."""
        if len(self.factors.level_labels) > 1:
            self.legend_title = self.factors.title
            for place, label in self.factors.level_labels.items():
                style = self.factors.style(place)
                self.legend[label] = (
                    line_handle(**style, ls="") if markers else line_handle(color=style["color"])
                )

    def record(self, layer: str, rows: pd.DataFrame, *columns: str) -> None:
        """Adds these columns of `rows` to `data`, which becomes the figure's CSV file.

        `layer` names what was drawn from them. It goes in the column `layer`, or in `panel` if the
        rows already use `layer` for a model's layer.
        """
        name = {"panel" if "layer" in columns else "layer": layer}
        kept = dict.fromkeys(["condition", *self.study.grid_keys, "seed", *columns])
        self._layers.append(rows[[c for c in kept if c in rows]].assign(**name))

    def blank(self, why: str) -> "Plot":
        """Finishes with an empty figure that says why there is nothing to show."""
        (axis,) = self.panels(1)
        axis.set_axis_off()
        axis.text(0.5, 0.5, why, ha="center")
        return self.finish(why)

    def finish(self, caption: str) -> "Plot":
        """Sets `data` and `caption`, draws the titles and the legend, and wraps long labels."""
        data = pd.concat([pd.DataFrame({"layer": []}, dtype=str), *self._layers], ignore_index=True)
        self.data = with_own_names(data, self.runs).astype(
            {c: "Int64" for c in ("seed", "step") if c in data and data[c].dtype == float}
        )
        self.caption = " ".join([caption, *self.remarks()])
        self._scale_steps()
        margin = self._draw_titles()
        for n, axis in enumerate(self.axes):
            if self._shared_y and n % self.columns:
                axis.set_ylabel("")
                axis.tick_params(labelleft=False)
            axis.set_ylabel(fill(axis.get_ylabel(), self._characters_up(axis)))
            axis.set_xlabel(fill(axis.get_xlabel(), self.characters_across(0.9 / self.columns)))
            for panel in [axis, *axis.child_axes]:
                for text in [panel.title, panel.xaxis.label, panel.yaxis.label, *panel.texts]:
                    text.set_text(literal(text.get_text()))
        self._draw_legend(margin)
        return self

    def remarks(self) -> list[str]:
        """Returns the sentences that end every caption: the number of seeds, and any warnings."""
        shown = self.runs[self.runs.condition.isin(self.factors.level_of)]
        counts = shown.groupby("condition").seed.nunique()
        seeds = " to ".join(map(str, sorted({counts.min(), counts.max()})))
        each = " a condition" if len(counts) > 1 else ""
        remarks = [f"{seeds} {'seed' if seeds == '1' else 'seeds'}{each}."] if len(counts) else []
        if self._hidden:
            remarks.append(f"{self._hidden} more panels are left out: choose with `highlight`.")
        notes = list(self.tables["notes"].note) if "notes" in self.tables else []
        if len(notes) > MOST_NOTES:
            notes[MOST_NOTES:] = [f"{len(notes) - MOST_NOTES} more warnings are in notes.csv."]
        return remarks + notes

    def _scale_steps(self) -> None:
        """Gives the axes of `step_axis` their scale and ticks, written as 5k, 10k and so on.

        This waits until all is drawn, since a log axis needs to know its first step.
        """
        lines = [line for axis in self._step_axes for line in axis.lines if self.log_steps]
        steps = np.unique(np.concatenate([np.empty(0), *(line.get_xdata() for line in lines)]))
        positive = steps[steps > 0]
        for axis in self._step_axes:
            if not len(positive):
                axis.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
            elif steps[0] > 0:
                axis.set_xscale("log")
            else:  # Step 0 has no logarithm, so the axis is linear up to a power of ten.
                first = 10 ** np.floor(np.log10(positive[0]))
                axis.set_xscale("symlog", linthresh=first, linscale=0.4, subs=range(2, 10))
                axis.set_xlim(-0.2 * first, 1.2 * steps[-1])
            if len(positive) and positive[-1] < 10 * steps[0]:  # too short for two powers of ten
                axis.xaxis.set_major_locator(MaxNLocator(3, integer=True, steps=[1, 2, 5, 10]))
            axis.xaxis.set_major_formatter(EngFormatter(sep=""))
            axis.xaxis.set_minor_formatter(NullFormatter())

    def _draw_titles(self) -> float:
        """Draws all titles, and returns the width in inches of those to the right of the rows."""
        first = self.axes[0]
        size = FontProperties(size=mpl.rcParams["axes.titlesize"]).get_size_in_points()
        scale = mpl.rcParams["font.size"] / size
        share = 0.8 / self.columns if self._host is None else first.get_position().width
        titles = arrange_titles(
            [self._titles.get(axis, []) for axis in self.axes],
            self.columns,
            across=self.characters_across(share * scale),
            up=int(self._characters_up(first) * scale),
            heading=self._host is None,
        )
        if titles.heading:
            self.figure.suptitle(
                literal(fill(titles.heading, self.characters_across(0.9))), fontsize=size
            )
        for axis, text in zip(self.axes, titles.above, strict=True):
            if text:
                top: Any = (axis.child_axes or [axis])[0]  # above the marginal histogram, if any
                top.set_title(text)
        for row, text in enumerate(titles.beside):
            if text:
                last = self.axes[row * self.columns :][: self.columns][-1]
                style: dict[str, Any] = {"rotation": -90, "ha": "center", "va": "bottom"}
                style |= {"rotation_mode": "anchor", "fontsize": size}
                place = (_right_edge(last), 0.5)
                last.annotate(text, place, (4, 0), "axes fraction", "offset points", **style)
        lines = max(len(text.splitlines()) for text in titles.beside)
        return lines * LINE_HEIGHT * size

    def _draw_legend(self, margin: float) -> None:
        """Draws the legend below our own figure, or `margin` inches right of a caller's axis."""
        if not self.legend:
            return
        labels = [
            literal(fill(label, self.characters_across(1) - LEGEND_HANDLE)) for label in self.legend
        ]
        entries, title = (list(self.legend.values()), labels), literal(self.legend_title) or None
        if self._host is not None:
            beside: Any = self.axes[self.columns - 1]
            shifted = beside.transAxes + ScaledTranslation(margin, 0, self.figure.dpi_scale_trans)
            place = {"bbox_to_anchor": (_right_edge(beside), 1), "bbox_transform": shifted}
            beside.legend(*entries, title=title, loc="upper left", **place)
            return
        for lines in range(1, len(labels) + 1):  # use the fewest lines that fit the width
            columns = ceil(len(labels) / lines)
            legend = self.figure.legend(
                *entries, title=title, ncols=columns, loc="outside lower center"
            )
            if columns == 1 or legend.get_window_extent().width <= self.figure.bbox.width:
                break
            legend.remove()
        height = legend.get_window_extent().height / self.figure.dpi
        self.figure.set_figheight(self.figure.get_figheight() + height)

    def characters_across(self, share: float) -> int:
        """Returns about how many characters fit across this share of the figure's width."""
        inches = self.figure.bbox.width / self.figure.dpi
        return max(int(share * inches / (CHARACTER_WIDTH * mpl.rcParams["font.size"])), 12)

    def _characters_up(self, axis: Axes) -> int:
        """Returns about how many characters fit along a panel's height."""
        inches = 1.15 * axis.bbox.height / self.figure.dpi  # the layout will enlarge it
        return max(int(inches / (CHARACTER_WIDTH * mpl.rcParams["font.size"])), 16)


def literal(text: str) -> str:
    """Escapes text so that matplotlib shows it as it is, and does not read it as maths or TeX."""
    if mpl.rcParams["text.usetex"]:
        return "\n".join(map(escape, text.splitlines()))
    return text.replace("$", r"\$") if mpl.rcParams["text.parse_math"] else text


def ink(strength: float = 0.85) -> tuple[float, float, float, float]:
    """Returns the text colour at this opacity, for marks that belong to no condition."""
    return to_rgba(mpl.rcParams["text.color"], strength)


def line_width(factor: float) -> float:
    """Returns a multiple of the style's line width."""
    return factor * mpl.rcParams["lines.linewidth"]


def line_handle(**style: Any) -> Line2D:
    """Returns a line or a marker for the legend."""
    return Line2D([], [], **style)


def patch_handle(colour: Any) -> Patch:
    """Returns a filled patch for the legend."""
    return Patch(facecolor=colour, lw=0)


def percent_axis(axis: Axes, label: str, which: str = "y") -> None:
    """Labels the x or y axis for values from 0 to 1, which it shows as percentages."""
    axis.set(**{f"{which}lim": (-0.04, 1.04), f"{which}label": f"{label} (%)"})
    scale = axis.yaxis if which == "y" else axis.xaxis
    scale.set_ticks(np.linspace(0, 1, 5))
    scale.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.0f}"))


def count_axis(axis: Axes, label: str, least: float, most: float) -> None:
    """Makes the x axis a log scale for counts from `least` to `most`, written as 10k or 1M."""
    axis.set(xlabel=label, xscale="log", xlim=(least / 4, most * 4))
    axis.xaxis.set_major_formatter(EngFormatter(sep=""))
    axis.xaxis.set_minor_formatter(NullFormatter())


def leave_unlabelled(*axes: Axes) -> None:
    """Gives the axes blank labels, where seaborn would otherwise write the names of columns."""
    for axis in axes:
        axis.set_xlabel(axis.get_xlabel() or " ")
        axis.set_ylabel(axis.get_ylabel() or " ")


def scale_from_zero(axes: list[Axes], headroom: float = 1.06) -> None:
    """Gives the panels one y scale, from 0 to just above the highest value in any of them."""
    top = max(axis.dataLim.y1 for axis in axes)
    for axis in axes:
        axis.set_ylim(0, headroom * top if top > 0 else 1)
        # The default ticks depend on the panel's size, so they could change after the layout is
        # done, and their labels be cut off.
        axis.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))


def _right_edge(axis: Axes) -> float:
    """Returns where a panel ends, with any marginal histogram, as a multiple of its width."""
    return 1.2 if axis.child_axes else 1
