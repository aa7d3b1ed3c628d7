"""From stored copies and probes to tables and figures. All are constructed, so values are known."""

import json
import re
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from pydantic import ValidationError

from horseshoe import HorseshoeError, figures, load_tables
from horseshoe.analysis.forks import between_parents
from horseshoe.analysis.report.methods import methods
from horseshoe.analysis.report.summary import brief_forks
from horseshoe.analysis.settings import (
    Claim,
    Condition,
    Continuation,
    Run,
    Study,
    fork_and_probe_figures,
)
from horseshoe.analysis.statistics.estimates import Confidence
from horseshoe.analysis.study import analyse, write_study
from horseshoe.data.parquet import write_parquet
from horseshoe.data.store import read_description, write_dataset
from horseshoe.evaluation.probes.probed import Reading
from horseshoe.figures.study import draw_study
from horseshoe.plan.plan import Plan
from horseshoe.training.weights_file import read_weights, write_weights

RELEASED = next((Path(__file__).parents[1] / "release/project/results").glob("runs/own-*/seed-0"))
RECORD = json.loads((RELEASED / "run.json").read_text()) | {"dataset": "d"}
ROWS = 10


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store_dataset()


def store_dataset():
    rows = pd.DataFrame({"source": "s", "target": "a", "scored": [0] * ROWS, "rival": "b"})
    rows = rows.assign(marker="", construction="", subtype="", template="")
    metadata = {"recipe": {"task": None}, "score": "first-word", "ood": ["ood"], "warnings": []}
    splits = dict.fromkeys(["train", "validation", "ood"], rows)
    write_dataset(Path("results/datasets/d"), splits, metadata | {"rivals": {"linear": "rival"}})


def store(experiment, seed, end, validation=1, **record):
    """Stores a run that ends at OOD accuracy `end`, and returns its folder."""
    folder = Path(f"results/runs/{experiment}/seed-{seed}")
    ends = {"validation": validation, "ood": end}
    correct = np.concatenate([np.arange(ROWS) < ROWS * share for share in ends.values()])
    answers = {"row": [*range(ROWS)] * 2, "correct": correct, "linear": ~correct}
    answers["split"] = [name for name in ends for _ in range(ROWS)]
    curves = [
        {"step": step, "eval_set": name, "accuracy": float(share if step == 30 else 0.5)}
        for step in (0, 10, 20, 30)
        for name, share in ends.items()
    ]
    folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(answers), folder / "predictions.parquet")
    pq.write_table(pa.Table.from_pylist(curves), folder / "curves.parquet")
    (folder / "run.json").write_text(json.dumps(RECORD | record))
    return str(folder)


def parent(seed, end):
    return Run(condition="x", seed=seed, folder=store("x", seed, end))


def copy_of(run, step, number, end, branch="unchanged", **record):
    folder = store(f"{branch}-{step}-{number}", run.seed, end, **record)
    place = {"fork_step": step, "branch": branch, "copy_number": number, "parent": run.folder}
    return Continuation(
        condition="x", seed=run.seed, folder=folder, changed=branch != "unchanged", **place
    )


def study_of(runs, forks=(), **more):
    conditions = [Condition(name="x", base="x", point={}, highlighted=True)]
    return Study(name="s", conditions=conditions, runs=runs, forks=forks, **more)


def forked(seeds=6, **more):
    """Returns a study whose copies end anywhere if forked at step 10, and as their parent at 20.

    In the branch `helped`, every copy from step 10 ends at 1.
    """
    runs = [parent(seed, seed % 2) for seed in range(seeds)]
    forks = []
    for run in runs:
        end = run.seed % 2
        forks += [copy_of(run, 10, 0, end), copy_of(run, 10, 1, 1 - end)]
        forks += [copy_of(run, 20, 0, end), copy_of(run, 20, 1, end)]
        forks += [copy_of(run, 10, 0, 1, "helped"), copy_of(run, 20, 0, end, "helped")]
    return study_of(runs, forks, **more)


def analysed_apart(tmp_path_factory, make_study):
    """Returns the tables of a study that is stored in a folder of its own, for tests to share."""
    with chdir(tmp_path_factory.mktemp("shared")):
        store_dataset()
        return analyse(make_study())


@pytest.fixture(scope="module")
def forked_tables(tmp_path_factory):
    claims = [
        Claim(claim="", measure="copy_spread", fork="first", above=0.1),
        Claim(claim="", measure="copy_spread", fork="last", above=0.1),
        Claim(claim="", statistic="mean", measure="gain", fork=10, branch="helped", above=-0.9),
        Claim(claim="", measure="gain", fork=15, above=0),
    ]
    return analysed_apart(tmp_path_factory, lambda: forked(claims=claims))


@pytest.fixture(scope="module")
def probed_tables(tmp_path_factory):
    return analysed_apart(tmp_path_factory, probed)


def share_of(ends, **more):
    ends = np.array(ends, float)
    copies = np.full(len(ends), ends.shape[1])
    return between_parents(ends.mean(1), ends.var(1, ddof=1), copies, **more)


def test_the_share_between_parents_is_that_of_the_analysis_of_variance():
    # Mean squares: 0.18 between and 0.02 within, so (0.18 - 0.02) / (0.18 + 0.02).
    assert share_of([[0.1, 0.3], [0.4, 0.6], [0.7, 0.9]]).value == pytest.approx(0.8)
    assert np.isnan(share_of([[1, 1], [1, 1]]).value) and np.isnan(share_of([[0, 1]]).value)
    # Four parents whose copies all agree do not show that a fifth's would.
    few, many = (share_of([[0] * 4, [1] * 4] * pairs) for pairs in (2, 25))
    assert few.value == 1 and few.low < 0.5 and many.low > 0.85


@pytest.mark.parametrize(("mean", "share"), [(0.5, 0.05), (0.5, 0.5), (0.2, 0.9), (0.1, 0.3)])
@pytest.mark.parametrize(("parents", "copies"), [(8, 4), (30, 3)])
def test_the_interval_between_parents_covers_the_truth_when_copies_end_at_0_or_1(
    mean, share, parents, copies
):
    generator, size, trials = np.random.default_rng(0), 1 / share - 1, 150
    chances = generator.beta(mean * size, (1 - mean) * size, (trials, parents, 1))
    studies = generator.random((trials, parents, copies)) < chances
    found = [share_of(ends, confidence=Confidence(0.025, draws=500)) for ends in studies]
    assert np.mean([each.low > share or each.high < share for each in found]) <= 0.05


def test_tables_say_when_the_copies_agree_and_what_a_branch_gains(forked_tables):
    tables = forked_tables
    assert len(tables["forks"]) == 36 and tables["notes"].empty
    assert {"condition", "seed", "fork_step", "branch", "copy", "folder"} < {*tables["forks"]}
    steps = tables["fork_steps"].set_index(["branch", "fork_step"])
    same, helped = steps.loc["unchanged"], steps.loc["helped"]
    assert list(same.between_parents) == [0, 1] and list(same.parents_agreeing) == [0, 1]
    assert list(same.copy_spread) == pytest.approx([0.5**0.5, 0])
    assert list(same.agree_from) == [20, 20]
    assert list(helped.gain) == [0.5, 0]
    assert helped.between_parents.isna().all() and helped.agree_from.isna().all()  # one copy each


def test_agree_from_ignores_a_step_after_which_the_copies_disagree_again():
    run = parent(0, 1)
    ends = {0: (1, 1), 10: (1, 0), 20: (1, 1)}
    forks = [copy_of(run, step, n, end) for step in ends for n, end in enumerate(ends[step])]
    tables = analyse(study_of([run], forks))
    assert set(tables["fork_steps"].agree_from) == {20}
    assert list(brief_forks(tables)["Copies agree"]) == ["yes", "no", "yes"]
    assert analyse(study_of([run], forks[:4]))["fork_steps"].agree_from.isna().all()


def test_a_claim_on_copies_counts_each_parent_once(forked_tables):
    judged = forked_tables["claims"]
    assert list(judged.verdict) == ["supported", "contradicted", "supported", "inconclusive"]
    assert list(judged.runs) == [6, 6, 6, 0] and judged.value[2] == 0.5
    assert "at fork step 20 of branch unchanged" in judged.test[1]
    assert "no such fork step" in judged.note[3]
    for wrong in ({"measure": "gain"}, {"fork": "last"}, {"branch": "helped"}):
        with pytest.raises(ValidationError, match="need `fork"):
            Claim(claim="", above=0.5, **wrong)


def test_a_claim_on_a_step_or_branch_that_is_not_run_is_refused():
    study = forked(1)
    for place, message in [
        ({"fork": 15}, "are 10, 20"),
        ({"fork": 10, "branch": "helpd"}, "'helped'"),
    ]:
        claims = [Claim(claim="", measure="gain", above=0, **place)]
        with pytest.raises(HorseshoeError, match=message):
            study.model_copy(update={"claims": claims}).check_claims()


def test_notes_report_differing_weights_differing_replays_and_diverged_copies():
    run, stored = parent(0, 1), read_weights(RELEASED / "weights.safetensors")
    forks = [
        copy_of(run, 10, 0, 1),
        copy_of(run, 10, 1, 0, diverged_at=25),
        copy_of(run, 20, 0, 1, fork={"replay_differs": True}),
    ]
    for each in [run, *forks]:
        if each is forks[-1]:
            stored.weights["embedding"] = np.nextafter(stored.weights["embedding"], 9)
        write_weights(Path(each.folder, "weights.safetensors"), stored)
    tables = analyse(study_of([run], forks))
    assert list(tables["forks"].same_as_parent) == [True, pd.NA, False]
    assert list(tables["fork_parents"].copy_accuracy) == [1, 1]
    assert list(tables["fork_parents"].gain.isna()) == [False, True]  # the replay is another run
    told = ["bits", "replay", "did not learn", "diverged"]
    for note, words in zip(tables["notes"].note, told, strict=True):
        assert note.startswith("1 of 3 copies") and words in note


def test_copies_that_did_not_learn_are_counted_but_left_out_of_means():
    run = parent(0, 1)
    forks = [*(copy_of(run, 10, n, 1) for n in range(4)), copy_of(run, 10, 4, 0, validation=0.5)]
    forks += [copy_of(run, 20, n, 0, validation=0.5) for n in range(3)]
    tables = analyse(study_of([run], forks))
    assert list(tables["forks"].outcome) == ["hierarchical"] * 4 + ["not-learned"] * 4
    early, late = tables["fork_steps"].itertuples()
    assert (early.copy_accuracy, early.copy_spread, early.not_learned) == (1, 0, 1)
    assert np.isnan(late.copy_accuracy) and np.isnan(late.copy_spread) and late.not_learned == 3
    assert list(brief_forks(tables).Mean) == ["1.000", "withheld"]


GAIN = Claim(claim="", statistic="mean", measure="gain", fork="first", above=0.2)


def test_fork_statistics_are_withheld_if_too_many_copies_did_not_learn():
    runs = [parent(seed, 0) for seed in range(8)]
    forks = [copy_of(r, 10, n, 1 - n, "helped", validation=1 - n / 2) for r in runs for n in (0, 1)]
    tables = analyse(study_of(runs, forks, claims=[GAIN]))
    (claim,), (step,) = tables["claims"].itertuples(), tables["fork_steps"].itertuples()
    assert np.isnan([claim.value, step.gain, step.copy_accuracy, step.copy_spread]).all()
    assert "8 copies did not learn" in claim.note and "withheld" in claim.note
    drawn = figures.fork_curves(tables)
    assert "copy that did not learn the task" in drawn.legend
    assert sum(each.get_linestyle() == ":" for each in drawn.axes[0].lines) == 1


def test_a_parent_that_did_not_learn_counts_only_through_its_copies():
    runs = [parent(seed, seed / 10) for seed in range(6)]
    for seed in range(1, 6):
        store("x", seed, seed / 10, validation=0.3)
    forks = [copy_of(run, 10, 0, run.seed / 10, "helped") for run in runs]
    own = {"claim": "", "measure": "copy_accuracy", "fork": "first", "above": 0}
    linked = Claim(**own, statistic="correlation", against="final_accuracy")
    tables = analyse(study_of(runs, forks, claims=[Claim(**own), linked, GAIN]))
    assert list(tables["claims"].value.notna()) == [True, False, False]
    assert list(tables["claims"].not_learned) == [0, 5, 5]
    (step,) = tables["fork_steps"].itertuples()
    assert step.copy_accuracy == pytest.approx(0.25) and np.isnan(step.gain)


def test_a_branch_with_other_held_out_rows_has_no_gain():
    metadata = read_description(Path("results/datasets/d"))
    rows = pd.read_parquet("results/datasets/d/ood.parquet")
    for name, ood in {"same": rows, "other": rows.assign(source="t")}.items():
        splits = {"train": rows[:1], "validation": rows, "ood": ood}
        write_dataset(Path("results/datasets", name), splits, metadata)
    run = parent(0, 0)
    forks = [copy_of(run, 10, 0, 1, name, dataset=name) for name in ("same", "other")]
    steps = analyse(study_of([run], forks))["fork_steps"]
    assert list(steps.copy_accuracy) == [1, 1] and list(steps.gain.fillna(-9)) == [1, -9]


def with_probes(run, **probes):
    paths = {name: f"{run.folder}/probes/{name}.parquet" for name in probes}
    for name, readings in probes.items():
        write_parquet(Path(paths[name]), pd.DataFrame(readings).astype({"position": float}))
    return run.model_copy(update={"probes": paths})


def line_between(start, end):
    """Returns the interpolation probe's readings for two runs with these accuracies."""
    barrier = 1 + abs(start - end)
    readings = [Reading("barrier", barrier, "validation")]
    for position, accuracy, loss in [(0, start, 1), (0.5, 0, 1 + barrier), (1, end, 1)]:
        readings.append(Reading("accuracy", accuracy, "ood", position=position))
        readings.append(Reading("loss", loss, "validation", position=position))
    return readings


ENDS = [0.0, 0.1, 0.9, 0.2, 0.3, 0.6, 0.7]


def probed():
    """Attention on OOD rows rises with the run's accuracy, and on validation rows it falls."""
    runs = []
    for seed, end in enumerate(ENDS):
        strongest = {"validation": 1 - end, "ood": end}
        probes = {
            "attention": [Reading("strongest_head", v, s, "linear") for s, v in strongest.items()],
            "heads": [
                Reading("accuracy", end, "ood"),
                Reading("accuracy_without", end / 2, "ood", layer="decoder.0.attention", head=0),
                Reading("follows", 1 - end, "ood", "linear"),
                Reading("subnetwork_follows", 1, "ood", "linear"),
            ],
            "mine.py:f": [Reading("norm", 2 * end)],
        }
        if seed:
            probes["interpolation"] = line_between(end, ENDS[seed - 1])
        runs.append(with_probes(parent(seed, end), **probes))
    return study_of(runs, probes=["attention", "heads", "interpolation", "mine.py:f"])


def test_predictors_and_basins_have_the_known_correlations(probed_tables):
    tables = probed_tables
    assert {"condition", "seed", "probe", "value"} < {*tables["probes"]}
    predictors = tables["predictors"]
    assert list(predictors.eval_set) == ["validation", "ood", ""]
    assert list(predictors.correlation) == pytest.approx([-1, 1, 1])
    assert list(predictors.is_prediction) == [True, False, False]
    (basins,) = tables["basins"].itertuples()
    assert (basins.same_pairs, basins.different_pairs, basins.independent) == (4, 2, 3)
    assert (basins.same_barrier, basins.different_barrier) == pytest.approx((1.15, 1.75))
    assert basins.correlation == pytest.approx(1)


def test_a_run_that_did_not_learn_is_left_out_of_correlations_and_barriers():
    study = probed()
    store("x", 6, 0, validation=0.5)  # its accuracy now goes against its attention
    tables = analyse(study)
    assert list(tables["predictors"].correlation) == pytest.approx([-1, 1, 1])
    assert set(tables["predictors"].runs) == {6} and set(tables["predictors"].not_learned) == {1}
    (basins,) = tables["basins"].itertuples()
    assert (basins.same_pairs, basins.different_pairs, basins.not_learned) == (3, 2, 1)
    store("x", 5, 0, validation=0.5)
    assert analyse(study)["predictors"].correlation.isna().all()


def test_probe_correlations_are_withheld_if_too_many_runs_diverged():
    study = probed()
    declined = dict.fromkeys(study.probes, (Reading("declined", note="a run diverged"),))
    for seed in (5, 6):
        store("x", seed, 0, diverged_at=20)
        with_probes(study.runs[seed], **declined)
    tables = analyse(study)
    for name in ("predictors", "basins"):
        assert set(tables[name].not_learned) == {2} and tables[name].correlation.isna().all()


def test_a_declined_probe_is_a_note_and_fails_nothing():
    declined = [Reading("declined", note="a run diverged")]
    runs = [with_probes(parent(0, 1), attention=declined, heads=declined)]
    names = ["attention", "heads", "interpolation", "mine.py:f"]
    study = study_of(runs, probes=names, figures=fork_and_probe_figures(True, True, names))
    write_study(study, Path("results/s"))
    tables = load_tables("results/s")
    assert tables["probes"].empty and len(tables["notes"]) == 3
    assert (
        tables["notes"].note[0]
        == "x: the probe attention was declined for 1 of its runs: a run diverged."
    )
    assert "needs two seeds" in tables["notes"].note[2]
    for name in study.figures:
        assert not getattr(figures, name)(tables).axes[0].axison


def points(axis):
    return sorted(map(tuple, np.concatenate([each.get_offsets() for each in axis.collections])))


def test_the_figures_of_forks_plot_the_tables():
    study = forked(2, figures=fork_and_probe_figures(True, True, []))
    write_study(study, Path("results/s"))
    tables = load_tables("results/s")
    fan = figures.fork_curves(tables)
    assert [axis.get_title() for axis in fan.axes[:2]] == ["Seed 0", "Seed 1"]
    assert [text.get_text() for text in fan.axes[1].texts] == ["unchanged"]
    curves = [each.get_xydata().tolist() for each in fan.axes[0].lines if len(each.get_xdata()) > 1]
    assert [(curve[0][0], curve[-1][1]) for curve in curves] == [
        *((10, 0), (10, 1), (20, 0), (20, 0), (0, 0))
    ]
    shares, spreads = figures.between_parents(tables).axes[:2]
    assert shares.lines[0].get_xydata().tolist() == [[10, 0], [20, 1]]
    assert [y for _, y in points(spreads)] == pytest.approx([0.5**0.5] * 2 + [0] * 2)
    (axis,) = figures.branches(tables).axes
    means = [list(each.get_ydata()) for each in axis.lines if each.get_marker() == "_"]
    assert means == [[0.5, 0.5], [1, 0.5]]
    draw_study(Path("results/s"))
    assert "Variance between parents" in Path("results/s/summary.html").read_text()


def test_the_figures_of_probes_plot_the_tables(probed_tables):
    tables, ends = probed_tables, sorted(ENDS)
    validation, ood = figures.attention(tables).axes
    assert points(ood) == [(end, end) for end in ends]
    assert validation.get_title().startswith("On validation rows\nr = -1.00")
    assert points(figures.own_probes(tables).axes[0]) == [(2 * end, end) for end in ends]
    heads = figures.heads(tables)
    removed, subnetwork = heads.axes
    assert points(removed) == [(end, end / 2) for end in ends]
    assert points(subnetwork) == [(1 - end, 1) for end in ends[::-1]]
    data = heads.data.query("panel == 'One head removed'")
    assert list(data.layer) == ["decoder.0.attention"] * len(ends)
    losses, accuracies, barriers = figures.interpolation(tables).axes
    assert len(losses.lines) == 6 and list(accuracies.lines[0].get_ydata()) == [0.1, 0, 0]
    gaps, heights = np.array(points(barriers)).T
    assert list(heights) == pytest.approx(list(1 + gaps))


def test_the_manuals_example_runs_from_config_to_tables(run_stages):
    """At toy size, with real training."""
    page = (Path(__file__).parents[2] / "docs" / "forks.md").read_text()
    config, claims = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", page, re.S))
    Path("mine.py").write_text(re.findall(r"```python\n(.*?)```", page, re.S)[0])
    study = config["define"]["mine"]
    study |= claims | {"learned_above": 0}
    assert len(Plan(config | {"seeds": 1}).studies["mine"].forks) == 16

    study["forks"] |= {"steps": [10], "copies": 2}
    study["claims"][1]["fork"] = 10
    study["probes"].append("mine.py:confidence")
    config |= {"seeds": 1, "data": {"train_rows": 100, "validation_rows": 10, "ood_rows": 10}}
    config |= {"model": {"layers": 1, "width": 8, "heads": 2}}
    run_stages(config | {"training": {"steps": 20, "warmup_steps": 2}})
    tables = load_tables("results/mine")
    assert list(tables["forks"].same_as_parent.dropna()) == [True]
    assert set(tables["probes"].probe) == set(study["probes"])
    assert list(tables["basins"].branch) == ["unchanged", "slower"]
    assert list(tables["claims"].runs) == [1, 1]
    assert "the branch slower had training.learning_rate = 0.0005." in methods(tables)
