"""What every figure shares: its panels, its key, its caption and a record of what it shows.

Sizes and colours come from matplotlib's settings, so that a `matplotlibrc` restyles them all.
"""

from math import ceil
from textwrap import fill
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator
from matplotlib.transforms import ScaledTranslation

from horseshoe.analysis.measures.learning import counted, learners
from horseshoe.analysis.report.labels import rule_label, set_label
from horseshoe.analysis.report.latex import escape
from horseshoe.analysis.tables import Tables, study_of
from horseshoe.errors import HorseshoeError
from horseshoe.figures.factors import Factors
from horseshoe.figures.titles import arrange

MOST_PANELS = 24
MOST_COLUMNS = 4
MOST_LEVELS = 7  # that stand side by side, where that gives each factor a side of the grid
MOST_NOTES = 3
GUTTER = 0.2  # inches between a journal's two columns
LETTER_WIDTH = 0.55 / 72  # of an average letter, in inches for each point of font size
LINE_HEIGHT = 1.5 / 72  # likewise
KEY_MARK = 5  # the width of an entry's mark and spacing, in letters
BASELINE_DASHES = {"count_check": "--", "unigrams": ":", "bigrams": "-."}


class Plot:
    """A figure being drawn. When it is done, `figure`, `axes`, `data` and `caption` are public."""

    def __init__(self, tables: Tables, axis: Axes | None, main: str | None = None) -> None:
        self.tables = {name: _keyed(rows) for name, rows in tables.items()}
        self.study = study_of(self.tables)
        self.runs = self.tables["runs"]
        self.factors = Factors(self.study, set(self.runs.condition), main)
        unlearned = self.runs[~self.runs.learned & self.runs.condition.isin(self.factors.places)]
        self.unlearned = set(zip(unlearned.condition, unlearned.seed, strict=True))
        count = len(self.unlearned)
        self.unlearned_label = "did not learn the task" + (f" ({count})" if count else "")
        self.axes: list[Axes] = []
        self.key: dict[str, Artist] = {}
        self.key_title = ""
        self._host, self._hidden = axis, 0
        self._layers: list[pd.DataFrame] = []
        self._titles: dict[Axes, list[str]] = {}

    def rows(self, table: str, eval_set: str | None = None) -> dict[str, pd.DataFrame]:
        """A table's rows for each shown condition that has any, in the factors' order."""
        rows = self.tables.get(table, pd.DataFrame(columns=["condition", "eval_set"]))
        rows = rows if eval_set is None else rows[rows.eval_set == eval_set]
        groups = dict(iter(rows.groupby("condition")))
        return {name: groups[name] for name in self.factors.places if name in groups}

    def set_name(self, eval_set: str) -> str:
        return set_label(self.study, eval_set)

    def rule_name(self, rule: str) -> str:
        return rule_label(self.study, rule)

    def counted(self, runs: pd.DataFrame, measure: str) -> pd.DataFrame:
        """Of a group's runs on one set, those that a median or a trend is drawn from."""
        return counted(runs, measure, self.study.score)

    def of_learners(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Of one condition's rows in any table, those of the runs that count in statistics."""
        runs = self.runs[self.runs.condition == rows.condition.iloc[0]].drop_duplicates("seed")
        return rows[rows.seed.isin(learners(runs).seed)]

    def splits(self) -> list[str]:
        """The focus, and each whole OOD or test set of which it is not a part."""
        if "split" not in self.runs or self.study.focus == "validation":
            return [self.study.focus]
        own = {"validation", *self.runs.split[self.runs.eval_set == self.study.focus]}
        return [self.study.focus, *(s for s in self.runs.split.dropna().unique() if s not in own)]

    def panels(
        self, count: int, columns: int = 0, tall: float = 1, sharex: Any = True, sharey: Any = True
    ) -> list[Axes]:
        """One panel is a column wide, and more are a page wide. `tall` scales their height. An
        axis that the caller gave becomes the first panel, and the others share its place."""
        self._hidden = max(count - MOST_PANELS, 0)
        count = int(np.clip(count, 1, MOST_PANELS))
        columns = min(columns or ceil(count / ceil(count / MOST_COLUMNS)), count)
        rows = ceil(count / columns)
        if self._host is None:
            width, height = mpl.rcParams["figure.figsize"]
            if columns > 1:
                width, height = 2 * width + GUTTER, height * (2 / columns) ** 0.5
            self.figure: Any = Figure((width, height * tall * rows), layout="constrained")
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
            leaders = {True: 0, "row": n - n % columns, "col": n % columns, False: n}
            shared = {"sharex": leaders[sharex], "sharey": leaders[sharey]}
            axes = {key: self.axes[leader] for key, leader in shared.items() if leader < n}
            self.axes.append(self.figure.add_subplot(grid[n], **axes))
        self.columns, self._shared_y = columns, sharey in (True, "row")
        return self.axes

    def condition_panels(self, conditions: list[str], tall: float = 1) -> list[Axes]:
        """A panel for each. Where they fill a grid, a column is a level of the main factor."""
        places = [self.factors.places[name] for name in conditions]
        levels = sorted(set(places))
        is_grid = 1 < len(levels) < len(places) and places == levels * (len(places) // len(levels))
        columns = len(levels) if is_grid and len(levels) <= MOST_LEVELS else 0
        return self.panels(len(conditions), columns, tall)

    def title(self, axis: Axes, *parts: str) -> None:
        """`finish` places each line: over the panel, over its column or beside its row."""
        self._titles[axis] = "\n".join(parts).split("\n")

    def colour(self, condition: str) -> Any:
        return self.factors.style(self.factors.places[condition])["color"]

    def dots(self, axis: Axes, runs: pd.DataFrame, x: Any, y: Any, crossed: str = "") -> None:
        """One mark for each run of one condition. `crossed` is the key's text for a cross, where
        `learned` stands for something else."""
        style = self.factors.style(self.factors.places[runs.condition.iloc[0]])
        style |= {"alpha": 0.85, "zorder": 3, "clip_on": False}
        x, y, learned = np.asarray(x, float), np.asarray(y, float), runs.learned.to_numpy()
        if learned.any():
            axis.scatter(x[learned], y[learned], ec=axis.get_facecolor(), lw=thick(0.3), **style)
        if not learned.all():
            crosses: dict[str, Any] = style | {"marker": "x"}
            axis.scatter(x[~learned], y[~learned], **crosses)
            self.key[crossed or self.unlearned_label] = line(color=ink(), marker="x", ls="")

    def seed_lines(self, axis: Axes, rows: pd.DataFrame, x: str, y: str, **style: Any) -> None:
        """One line for each run of one condition."""
        name = rows.condition.iloc[0]
        for seed, points in rows.groupby("seed"):
            own = {"color": self.colour(name), "lw": thick(0.6), "alpha": 0.75}
            if (name, seed) in self.unlearned:
                own["ls"] = ":"
                self.key[self.unlearned_label] = line(color=ink(), ls=":")
            if len(points) == 1:
                own["marker"] = "."
            axis.plot(points[x].to_numpy(), points[y].to_numpy(), **own | style)
        self.record(y, rows, "eval_set", x, y)

    def baselines(self, rows: pd.DataFrame) -> dict[str, dict[str, Any]]:
        """The line style of each shortcut baseline that `rows` has. They go into the key."""
        styles = {
            column: {"color": ink(), "lw": thick(0.7), "ls": dashes}
            for column, dashes in BASELINE_DASHES.items()
            if column in rows
        }
        self.key |= {column.replace("_", " "): line(**style) for column, style in styles.items()}
        return styles

    def key_levels(self, marks: bool = True) -> None:
        if len(self.factors.level_labels) > 1:
            self.key_title = self.factors.title
            for place, label in self.factors.level_labels.items():
                style = self.factors.style(place)
                self.key[label] = line(**style, ls="") if marks else line(color=style["color"])

    def record(self, marks: str, rows: pd.DataFrame, *columns: str) -> None:
        """Notes what is drawn, for the figure's CSV file. The name of the marks goes in the column
        `layer`, or in `panel` where `layer` is the model's."""
        name = {"panel" if "layer" in columns else "layer": marks}
        kept = dict.fromkeys(["condition", *self.study.grid_keys, "seed", *columns])
        self._layers.append(rows[[c for c in kept if c in rows]].assign(**name))

    def blank(self, why: str) -> "Plot":
        """A figure that only says why it has nothing to show."""
        (axis,) = self.panels(1)
        axis.set_axis_off()
        axis.text(0.5, 0.5, why, ha="center")
        return self.finish(why)

    def finish(self, caption: str) -> "Plot":
        data = pd.concat([pd.DataFrame({"layer": []}, dtype=str), *self._layers], ignore_index=True)
        self.data = data.astype(
            {c: "Int64" for c in ("seed", "step") if c in data and data[c].dtype == float}
        )
        self.caption = " ".join([caption, *self._remarks()])
        margin = self._draw_titles()
        for n, axis in enumerate(self.axes):
            if self._shared_y and n % self.columns:
                axis.set_ylabel("")
                axis.tick_params(labelleft=False)
            axis.set_ylabel(fill(axis.get_ylabel(), self._letters_up(axis)))
            axis.set_xlabel(fill(axis.get_xlabel(), self.letters(0.9 / self.columns)))
            for panel in [axis, *axis.child_axes]:
                for text in [panel.title, panel.xaxis.label, panel.yaxis.label, *panel.texts]:
                    text.set_text(plain(text.get_text()))
        self._draw_key(margin)
        return self

    def _remarks(self) -> list[str]:
        shown = self.runs[self.runs.condition.isin(self.factors.places)]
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

    def _draw_titles(self) -> float:
        """Returns the inches that the rows' titles take up."""
        first = self.axes[0]
        size = FontProperties(size=mpl.rcParams["axes.titlesize"]).get_size_in_points()
        scale = mpl.rcParams["font.size"] / size
        share = 0.8 / self.columns if self._host is None else first.get_position().width
        titles = arrange(
            [self._titles.get(axis, []) for axis in self.axes],
            self.columns,
            across=self.letters(share * scale),
            up=int(self._letters_up(first) * scale),
            heading=self._host is None,
        )
        if titles.heading:
            self.figure.suptitle(plain(fill(titles.heading, self.letters(0.9))), fontsize=size)
        for axis, text in zip(self.axes, titles.above, strict=True):
            if text:
                top: Any = (axis.child_axes or [axis])[0]  # over any margin's histogram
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

    def _draw_key(self, margin: float) -> None:
        if not self.key:
            return
        labels = [plain(fill(label, self.letters(1) - KEY_MARK)) for label in self.key]
        entries, title = (list(self.key.values()), labels), plain(self.key_title) or None
        if self._host is not None:
            beside: Any = self.axes[self.columns - 1]
            shifted = beside.transAxes + ScaledTranslation(margin, 0, self.figure.dpi_scale_trans)
            place = {"bbox_to_anchor": (_right_edge(beside), 1), "bbox_transform": shifted}
            beside.legend(*entries, title=title, loc="upper left", **place)
            return
        for lines in range(1, len(labels) + 1):  # the fewest that fit the width
            columns = ceil(len(labels) / lines)
            key = self.figure.legend(
                *entries, title=title, ncols=columns, loc="outside lower center"
            )
            if columns == 1 or key.get_window_extent().width <= self.figure.bbox.width:
                break
            key.remove()
        height = key.get_window_extent().height / self.figure.dpi
        self.figure.set_figheight(self.figure.get_figheight() + height)

    def letters(self, share: float) -> int:
        """How many letters fit across this share of the figure."""
        inches = self.figure.bbox.width / self.figure.dpi
        return max(int(share * inches / (LETTER_WIDTH * mpl.rcParams["font.size"])), 12)

    def _letters_up(self, axis: Axes) -> int:
        inches = 1.15 * axis.bbox.height / self.figure.dpi  # the layout will enlarge it
        return max(int(inches / (LETTER_WIDTH * mpl.rcParams["font.size"])), 16)


def plain(text: str) -> str:
    """Text that is shown as it is, and never read as mathematics or TeX."""
    if mpl.rcParams["text.usetex"]:
        return "\n".join(map(escape, text.splitlines()))
    return text.replace("$", r"\$") if mpl.rcParams["text.parse_math"] else text


def ink(strength: float = 0.85) -> tuple[float, float, float, float]:
    return to_rgba(mpl.rcParams["text.color"], strength)


def thick(factor: float) -> float:
    return factor * mpl.rcParams["lines.linewidth"]


def line(**style: Any) -> Line2D:
    return Line2D([], [], **style)


def patch(colour: Any) -> Patch:
    return Patch(facecolor=colour, lw=0)


def percent_axis(axis: Axes, label: str, which: str = "y") -> None:
    axis.set(**{f"{which}lim": (-0.04, 1.04), f"{which}label": f"{label} (%)"})
    ruler = axis.yaxis if which == "y" else axis.xaxis
    ruler.set_ticks(np.linspace(0, 1, 5))
    ruler.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.0f}"))


def step_axis(axis: Axes) -> None:
    axis.set_xlabel("Training step")
    axis.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
    axis.xaxis.set_major_formatter(EngFormatter(sep=""))


def from_zero(axes: list[Axes], headroom: float = 1.06) -> None:
    """One y scale, from 0 to just over the highest value in any of the panels."""
    top = max(axis.dataLim.y1 for axis in axes)
    for axis in axes:
        axis.set_ylim(0, headroom * top if top > 0 else 1)
        # Ticks that followed the panel's size would change after the layout, and be cut off.
        axis.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))


def jitter(count: int, reach: float = 0.3) -> np.ndarray:
    """Offsets that keep equal values apart."""
    return np.linspace(-reach, reach, count + 2)[1:-1]


def _right_edge(axis: Axes) -> float:
    """As a share of the panel's width, and clear of any margin's histogram."""
    return 1.2 if axis.child_axes else 1


def _keyed(rows: pd.DataFrame) -> pd.DataFrame:
    """Curves from elsewhere have runs with names, and no conditions."""
    if "run" in rows and "condition" not in rows:
        return rows.assign(condition="", seed=rows.run, learned=rows.get("learned", True))
    return rows
