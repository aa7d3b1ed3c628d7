"""What each figure plots, read back from its axes."""

import subprocess
import sys
from itertools import pairwise, product
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
import seaborn as sns
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from PIL import Image

from horseshoe import HorseshoeError, figures, load_tables
from horseshoe.analysis.figure_registry import FIGURES
from horseshoe.analysis.measures.outcomes import measure_curve
from horseshoe.analysis.measures.stability import mark_stable, total_variation
from horseshoe.analysis.settings import ALL_FIGURES, Condition, Study, default_figures
from horseshoe.analysis.tables import study_table
from horseshoe.evaluation.probes.probed import Reading
from horseshoe.figures.smoother import smooth
from horseshoe.figures.study import draw_figures
from horseshoe.figures.style import STYLE

RELEASED = Path(__file__).parents[1] / "release" / "project" / "results"
MIX = "data.shares.decl/right-branching"


def constructed(seeds=6, layers=(2,), **more):
    """Mixes are listed out of order. Runs swing most when they end near 50%."""
    generator, runs, curves, conditions = np.random.default_rng(0), [], [], []
    for depth, mix in product(layers, [99, 0, 10]):
        name, point = f"layers-{depth}_mix-{mix}", {"model.layers": depth, MIX: mix}
        conditions.append(Condition(name=name, base="s", point=point, highlighted=True))
        for seed in range(seeds):
            end = generator.random()
            curve = np.array([end, end + 2 * end * (1 - end) * (0.5 - end > 0 or -1), end])
            keys = {"condition": name, "seed": seed, "eval_set": "ood", **point}
            shares = {"full_accuracy": end, "follows_first": (1 - end) / 4, "follows_last": 0.0}
            shares["total_variation"] = total_variation(curve)
            runs.append(keys | measure_curve(np.arange(3), curve) | shares | {"learned": True})
            curves.append(pd.DataFrame(keys | {"step": np.arange(3), "accuracy": curve}))
    study = study_table(Study(name="s", conditions=conditions, **more))
    return {
        "study": study,
        "runs": mark_stable(pd.DataFrame(runs), None),
        "curves": pd.concat(curves),
    }


def marks(axis):
    dots = [each for each in axis.collections if isinstance(each, PathCollection)]
    return np.concatenate([each.get_offsets() for each in dots])


def legend_labels(plot):
    return [text.get_text() for text in plot.figure.legends[0].texts]


def test_the_horseshoe_shows_every_run_and_labels_its_regions_and_lines():
    tables = constructed()
    plot, runs = figures.horseshoe(tables), tables["runs"]
    (axis,) = plot.axes
    assert sorted(map(tuple, marks(axis))) == sorted(
        zip(runs.final_accuracy, runs.total_variation, strict=True)
    )
    assert legend_labels(plot) == ["0%", "10%", "99%", "trend", "95% band"]
    assert [text.get_text() for text in axis.texts] == [
        "stable",
        "hierarchical rule →",
    ]
    assert axis.patches[0].get_height() == runs.total_variation[runs.stable].max()
    above, beside = (margin.dataLim for margin in axis.child_axes)
    assert above.y1 == np.histogram(runs.final_accuracy, 20, (0, 1))[0].max()
    assert beside.x1 == np.histogram(runs.total_variation, 20, axis.get_ylim())[0].max()
    trend = plot.data.query("layer == 'trend'")
    assert axis.lines[0].get_xydata()[~np.isnan(axis.lines[0].get_ydata())] == pytest.approx(
        trend[["final_accuracy", "total_variation"]].to_numpy()
    )
    assert trend.final_accuracy[trend.total_variation.idxmax()] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("letters", range(1, 7))
def test_the_legend_fits_the_figure_however_wide_its_labels(letters):
    tables = constructed(labels={f"{MIX}={mix}": f"{mix}{'W' * letters}" for mix in (0, 10, 99)})
    with mpl.rc_context(STYLE):
        figure = figures.horseshoe(tables).figure
        (legend,) = figure.legends
        assert legend.get_window_extent().width <= figure.bbox.width


def test_the_papers_layout_has_a_panel_for_each_mix_and_one_trend_over_all():
    tables = constructed()
    plot, pooled = figures.horseshoe_by_condition(tables), figures.horseshoe(tables).axes[0]
    for axis, mix in zip(plot.axes, (0, 10, 99), strict=True):
        runs = tables["runs"][tables["runs"][MIX] == mix]
        assert (
            marks(axis).tolist() == runs[["total_variation", "final_accuracy"]].to_numpy().tolist()
        )
        swapped = axis.lines[0].get_xydata()[:, ::-1]
        assert swapped == pytest.approx(pooled.lines[0].get_xydata(), nan_ok=True)


def test_few_runs_get_no_trend():
    plot = figures.horseshoe(constructed(seeds=3))
    assert (
        not plot.axes[0].lines
        and "trend" not in legend_labels(plot)
        and "too few runs" in plot.caption
    )


def test_the_trend_follows_an_arch_and_not_its_noise():
    generator, arches, covered = np.random.default_rng(0), [], []
    for _ in range(40):
        x = generator.beta(0.6, 0.6, 32)
        trend = smooth(x, 0.05 + 0.4 * x * (1 - x) + generator.normal(0, 0.04, 32))
        slopes = np.sign(np.diff(trend.fit[~np.isnan(trend.fit)]))
        arches.append((np.diff(slopes) != 0).sum() == 1)
        flat = smooth(x, generator.normal(0.2, 0.04, 32))
        covered.append(1 - np.mean((flat.low > 0.2) | (flat.high < 0.2)))
    assert np.mean(arches) >= 0.85 and np.mean(covered) >= 0.93


def test_the_trend_is_not_drawn_across_a_gap():
    x = np.r_[np.linspace(0, 0.05, 8), np.linspace(0.95, 1, 8)]
    fit = smooth(x, np.full(16, 0.1)).fit
    assert np.isnan(fit[6:95]).all() and fit[[0, 4, 96, -1]] == pytest.approx(0.1)


def test_one_factor_is_on_the_axis_and_a_second_makes_panels_with_one_scale():
    tables = constructed(layers=(4, 2), labels={"model.layers": "Depth", f"{MIX}=0": "none"})
    plot = figures.total_variation(tables)
    assert [axis.get_title() for axis in plot.axes] == ["Depth: 2", "Depth: 4"]
    assert plot.axes[0].get_ylim() == plot.axes[1].get_ylim()
    for axis, depth in zip(plot.axes, (2, 4), strict=True):
        assert axis.get_xlabel() == "Right-branching share"
        assert [text.get_text() for text in axis.get_xticklabels()] == ["none", "10%", "99%"]
        runs = tables["runs"][tables["runs"]["model.layers"] == depth].sort_values([MIX, "seed"])
        assert list(marks(axis)[:, 1]) == list(runs.total_variation)
        assert list(marks(axis)[:, 0].round()) == list(np.repeat([0, 1, 2], 6))


@pytest.mark.parametrize(
    ("name", "heading", "prefix"),
    [("Mix", "", "Mix: "), ("Share of right-branching rows", "Share of right-branching rows", "")],
)
def test_a_grid_names_levels_on_its_margins_and_not_on_each_panel(name, heading, prefix):
    tables = constructed(seeds=1, layers=(4, 2), labels={MIX: name})
    with mpl.rc_context(STYLE):
        plot, curves = figures.curves(tables), tables["curves"]
    assert plot.figure.get_suptitle() == heading
    above = [prefix + level for level in ("0%", "10%", "99%")]
    assert [axis.get_title() for axis in plot.axes] == [*above, "", "", ""]
    beside = {n: text.get_text() for n, axis in enumerate(plot.axes) for text in axis.texts}
    assert beside == {2: "Layers: 2", 5: "Layers: 4"}
    for axis, (depth, mix) in zip(plot.axes, product((2, 4), (0, 10, 99)), strict=True):
        rows = curves[(curves["model.layers"] == depth) & (curves[MIX] == mix)]
        assert list(axis.lines[0].get_ydata()) == list(rows.accuracy)


def test_panels_that_fill_no_grid_keep_whole_titles():
    tables = constructed(seeds=1, layers=(2, 4), labels={MIX: "Mix"})
    tables["runs"] = tables["runs"].query("condition != 'layers-2_mix-10'")
    axes = figures.curves(tables).axes
    shown = [(2, 0), (2, 99), (4, 0), (4, 10), (4, 99)]
    assert [axis.get_title() for axis in axes] == [f"Layers: {n}\nMix: {m}%" for n, m in shown]


def test_a_lone_condition_has_a_line_for_each_of_its_levels():
    tables = constructed(seeds=1)
    point = {"model.layers": 2, MIX: 10, "model.width": 128, "training.epochs": 12}
    lone = Condition(name="layers-2_mix-10", base="wide", point=point, highlighted=True)
    tables["study"] = study_table(Study(name="s", conditions=[lone], labels={MIX: "Mix"}))
    for name in ("runs", "curves"):
        tables[name] = tables[name].assign(eval_set="validation", loss=0.5, eval_loss=0.5)
    plot = figures.learning(tables)
    assert plot.figure.get_suptitle() == ""
    assert plot.axes[0].get_title() == "wide\nLayers: 2\nMix: 10%\nWidth: 128\nEpochs: 12"


def test_titles_on_the_callers_axis_do_not_overlap():
    figure = Figure((12, 4), layout="constrained")
    plot = figures.curves(constructed(seeds=1, layers=(2, 4)), figure.subplots(1, 2)[1])
    figure.draw_without_rendering()
    boxes = [axis.title.get_window_extent() for axis in plot.axes[:3]]
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))


def test_a_level_has_one_colour_everywhere_and_numbers_get_lighter_in_order():
    tables = constructed()
    dots = figures.horseshoe(tables).axes[0].collections[0].get_facecolor()[::6, :3]
    lines = [mpl.colors.to_rgb(axis.lines[0].get_color()) for axis in figures.curves(tables).axes]
    assert np.array(dots) == pytest.approx(np.array(lines))
    assert (np.diff(np.sum(dots, axis=1)) > 0).all()


def test_curves_and_answers_plot_the_tables_values_and_record_them():
    tables = constructed()
    rows = tables["curves"][tables["curves"][MIX] == 0]
    plot = figures.curves(tables)
    assert list(np.concatenate([line.get_ydata() for line in plot.axes[0].lines])) == list(
        rows.accuracy
    )
    assert list(plot.data.accuracy[plot.data[MIX] == 0]) == list(rows.accuracy)
    plot = figures.answers(tables)
    assert [axis.get_title() for axis in plot.axes] == [
        "Right answer",
        "Rival: first",
        "Rival: last",
    ]
    assert sorted(marks(plot.axes[1])[:, 1]) == sorted(tables["runs"].follows_first)


def test_a_further_test_set_gets_a_panel_by_default():
    tables = constructed()
    runs = tables["runs"].assign(split="ood")
    tables["runs"] = pd.concat(
        [runs, runs.assign(eval_set="mine", split="mine", final_accuracy=0.25)]
    )
    axes = figures.accuracy(tables).axes
    assert [axis.get_title() for axis in axes] == ["OOD", "mine"]
    assert set(marks(axes[1])[:, 1]) == {0.25}


@pytest.mark.parametrize(
    ("study", "score"), [("own", "first-word"), ("translate", "valid"), ("accept", "label")]
)
def test_released_tables_draw_on_the_callers_axis(study, score):
    tables = load_tables(RELEASED / study)
    extra = ["accuracy_by_set", "breakdown", "examples", "dynamics", "diversity"]
    for name in default_figures(score) + (extra if study == "own" else []):
        left, right = Figure().subplots(1, 2)
        plot = getattr(figures, name)(tables, right)
        assert plot.axes[0] is right and right.has_data() and len(plot.data), name
        assert all(axis.get_position().x0 > left.get_position().x1 for axis in plot.axes), name


def test_files_are_a_column_wide_with_real_text_and_notes_only_in_the_caption(tmp_path):
    tables = constructed(labels={MIX: r"$\undefined$"}) | {
        "notes": pd.DataFrame({"note": ["Odd <b>."]})
    }
    draw_figures(tables, ["horseshoe"], tmp_path)
    pdf = (tmp_path / "horseshoe.pdf").read_bytes()
    assert b"/MediaBox [ 0 0 244.8 " in pdf and b"/FontFile2" in pdf and b"/Type3" not in pdf
    assert (tmp_path / "horseshoe.txt").read_text().endswith("6 seeds a condition. Odd <b>.\n")
    assert "Odd &lt;b&gt;" in (tmp_path / "horseshoe.html").read_text()
    texts = figures.horseshoe(tables).figure.findobj(mpl.text.Text)
    assert not any("Odd" in text.get_text() for text in texts)
    data = pd.read_csv(tmp_path / "horseshoe.csv").query("layer == 'run'")
    assert sorted(data.final_accuracy) == pytest.approx(sorted(tables["runs"].final_accuracy))


def test_nothing_is_cut_off(tmp_path, monkeypatch):
    monkeypatch.setitem(STYLE, "pdf.use14corefonts", True)  # embedding a font is slow
    labels = {MIX: "A factor with a name that is rather long", f"{MIX}=0": "none of them at all"}
    for name, layers in {"horseshoe": (2,), "accuracy": (2,), "curves": (2, 4)}.items():
        draw_figures(constructed(layers=layers, labels=labels), [name], tmp_path)
        pixels = np.array(Image.open(tmp_path / f"{name}.png").convert("L"))
        assert pixels[[0, -1]].min() == pixels[:, [0, -1]].min() == 255, name


def test_a_matplotlibrc_restyles_a_figure(tmp_path):
    style = tmp_path / "matplotlibrc"
    style.write_text(
        "figure.figsize: 5, 3\nsavefig.dpi: 60\nimage.cmap: autumn\nfigure.facecolor: blue\n"
    )
    draw_figures(constructed(), ["accuracy"], tmp_path, style)
    pixels = np.array(Image.open(tmp_path / "accuracy.png").convert("RGB")).astype(int)
    assert pixels.shape[1] == 300 and list(pixels[0, 0]) == [0, 0, 255]
    assert (pixels[..., 0] - pixels[..., 1] > 150).any()  # the first level is red
    style.write_text("font.size: huge\n")
    with pytest.raises(HorseshoeError, match="matplotlibrc"):
        draw_figures(constructed(), ["accuracy"], tmp_path, style)


def test_every_named_figure_exists_and_drawing_loads_no_other_large_library():
    assert {getattr(figures, name).__name__ for name in figures.__all__} == ALL_FIGURES
    large = {"sklearn", "torch", "vl_convert"}
    code = f"import sys, horseshoe.figures.study; print({large} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_page_is_written_without_seaborn():
    code = "import sys, horseshoe.figures.page; print('seaborn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_seaborns_theme_restyles_a_figure():
    with mpl.rc_context():
        sns.set_theme("talk", "darkgrid", rc={"image.cmap": "autumn"})
        (axis,) = figures.accuracy(constructed()).axes
    assert (
        mpl.colors.to_hex(axis.get_facecolor()) == "#eaeaf2" and axis.yaxis.label.get_size() == 18
    )
    assert list(axis.collections[0].get_facecolor()[0, :3]) == [1, 0, 0]


def test_strips_repeat_and_leave_the_global_generator_alone():
    tables, before = constructed(), np.random.get_state()[1].copy()
    first, second = (marks(figures.accuracy(tables).axes[0]) for _ in range(2))
    assert first.tolist() == second.tolist() and (np.random.get_state()[1] == before).all()
    assert np.diff(np.sort(first[:, 0])).min() > 0.05


def test_steps_go_on_a_log_axis_that_keeps_step_zero():
    tables = constructed(seeds=1, log_steps=True)
    axis = figures.curves(tables).axes[0]
    assert axis.get_xscale() == "symlog" and axis.get_xlim()[0] < 0
    assert figures.curves(tables, log_steps=False).axes[0].get_xscale() == "linear"
    tables = constructed(seeds=1)
    tables["curves"] = tables["curves"].query("step > 0")
    assert figures.examples(tables, log_steps=True).axes[0].get_xscale() == "log"


def test_a_numeric_label_and_the_parameters_go_on_an_axis():
    tables = constructed(seeds=1)
    runs = tables["runs"].assign(parameters=1000 * (1 + tables["runs"][MIX]))
    parts = [runs.assign(eval_set=f"ood-length-{n}", final_accuracy=1 / n) for n in (10, 100, 9)]
    tables["runs"] = pd.concat([runs, *parts])
    whole, by_length = figures.accuracy_by_set(tables).axes
    assert whole.get_title() == "OOD" and by_length.get_xlabel() == "OOD length"
    for axis in (by_length, *figures.accuracy_by_label(tables).axes):
        assert axis.lines[0].get_xydata().tolist() == [[n, 1 / n] for n in (9, 10, 100)]
    (axis,) = figures.accuracy_by_parameters(tables).axes
    assert axis.get_xscale() == "log" and sorted(marks(axis)[:, 0]) == [1000, 11_000, 100_000]


def test_without_an_ood_set_training_goes_beside_validation_and_an_extra_loss_is_drawn():
    tables = constructed(seeds=1, focus="validation")
    for name in ("runs", "curves"):
        tables[name] = pd.concat(tables[name].assign(eval_set=s) for s in ("train", "validation"))
    tables["curves"] = tables["curves"].assign(learning_rate=1, loss=2, eval_loss=3, extra_loss=-4)
    plot = figures.curves(tables)
    assert legend_labels(plot) == ["training accuracy"] and len(plot.axes[0].lines) == 2
    assert [axis.get_title() for axis in figures.accuracy(tables).axes] == ["train", "validation"]
    *_, extra, train, validation = figures.dynamics(tables).axes
    assert extra.get_ylabel() == "Extra loss" and set(extra.lines[0].get_ydata()) == {-4}
    assert train.get_ylabel().startswith("Training") and validation.get_ylabel().startswith("Val")
    loss = figures.learning(tables).axes[1]
    assert set(loss.lines[-1].get_ydata()) == {-4} and loss.get_ylim()[0] < -4


@pytest.fixture(scope="module")
def probed():
    """Each reading is 0.25 at step 0, and 0.75 on the final weights."""
    readings = {
        "norms": [Reading("norm", layer="decoder.0"), Reading("norm")],
        "tree-projection": [Reading("tree_score", eval_set="ood")],
        "attention": [Reading("strongest_head", eval_set="ood", rule="first")],
        "heads": [
            Reading("accuracy", eval_set="ood"),
            Reading("accuracy_without", eval_set="ood", layer="decoder.0", head=0),
        ],
        "interpolation": [
            Reading("barrier", eval_set="validation"),
            *(Reading(m, eval_set="ood", position=p) for m in ("loss", "accuracy") for p in (0, 1)),
        ],
        "mine.py:size": [Reading("size")],
    }
    tables = constructed(seeds=2)
    kinds = pd.concat(pd.DataFrame(rows).assign(probe=name) for name, rows in readings.items())
    steps = pd.DataFrame({"step": [0, 2], "final": [False, True], "value": [0.25, 0.75]})
    rows = tables["runs"][["condition", "seed", "learned"]].merge(
        kinds.drop(columns="value"), "cross"
    )
    rows = rows.merge(steps, "cross").assign(fork_step=np.nan, branch="", copy=np.nan)
    predictors = rows[:0].assign(correlation=[])
    return tables | {"probes": rows.astype({"position": float}), "predictors": predictors}


@pytest.mark.parametrize("name", [n for n, f in FIGURES.items() if f.module == "probes_by_step"])
def test_each_probe_has_a_line_for_each_seed_against_the_step(probed, name):
    axes = getattr(figures, name)(probed).axes
    for axis in axes:
        assert [line.get_xydata().tolist() for line in axis.lines] == [[[0, 0.25], [2, 0.75]]] * 6
    if name == "norms":
        assert [axis.get_title() for axis in axes] == ["Whole model", "decoder.0"]


@pytest.mark.parametrize("name", [n for n, f in FIGURES.items() if f.module == "probes"])
def test_the_other_figures_of_probes_show_only_the_final_weights(probed, name):
    assert set(getattr(figures, name)(probed).data.value.dropna()) == {0.75}
