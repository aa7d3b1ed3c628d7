"""Total variation compares like with like, and a run's end is measured on the whole set."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from constructed import RECORD, SPLITS, predictions, rows, store, study_of

import horseshoe
from horseshoe import figures
from horseshoe.analysis.measures.stability import Curve, measure_variations
from horseshoe.analysis.report.methods import methods
from horseshoe.analysis.settings import Claim
from horseshoe.analysis.study import analyse, write_study
from horseshoe.data.parquet import write_parquet
from horseshoe.plan.plan import Plan

pytestmark = pytest.mark.usefixtures("in_tmp_path")
ACCURACY = np.random.default_rng(0).random(3001)  # of one run, at every step


def evaluated(steps):
    steps = np.array(steps)
    return Curve(steps, ACCURACY[steps])


def variations(*grids, start=1 / 6):
    table, _ = measure_variations(list(map(evaluated, grids)), start)
    return list(table.total_variation)


def expected(steps):
    return np.abs(np.diff(ACCURACY[list(steps)])).sum() / len(steps)


def with_curves(run, **curves):
    table = pd.concat(
        pd.DataFrame({"step": steps, "eval_set": name, "accuracy": accuracies})
        for name, (steps, accuracies) in curves.items()
    )
    write_parquet(Path(run.folder, "curves.parquet"), table)
    return run


def test_a_run_with_too_few_evaluations_costs_the_others_no_steps():
    fine, coarse = range(0, 3001, 50), range(0, 751, 125)
    first, second = variations(fine, coarse)
    assert first == expected(range(500, 3001, 50)) and np.isnan(second)


def test_runs_that_share_no_steps_have_no_count_of_stable_runs_and_no_horseshoe():
    grids = {"a": np.arange(21) * 156, "b": np.arange(21) * 157}
    runs = [with_curves(store(n), validation=(g, 1.0), ood=(g, 1.0)) for n, g in grids.items()]
    tables = analyse(study_of(*runs))
    assert tables["conditions"].stable_runs.isna().all()
    assert figures.horseshoe_by_set(tables).caption == figures.horseshoe(tables).caption


def test_the_methods_say_that_curves_were_thinned():
    grids = {"a": range(0, 3001, 200), "b": range(0, 3001, 300)}
    runs = [with_curves(store(n), validation=(g, 1.0), ood=(g, 1.0)) for n, g in grids.items()]
    assert "the steps that they share" in str(methods(analyse(study_of(*runs))))


def test_the_first_sixth_is_left_out():
    steps = range(0, 301, 10)
    assert variations(steps) == [expected(range(50, 301, 10))]
    assert variations(steps, start=0) == [expected(steps)]
    assert horseshoe.total_variation(ACCURACY[steps], steps) == expected(range(50, 301, 10))
    assert horseshoe.total_variation(ACCURACY[steps]) == expected(steps)


def test_a_studys_stability_from_overrides_the_top_level_one():
    define = {"a": {}, "b": {"stability_from": 0}}
    for top, start in [({}, 1 / 6), ({"stability_from": "1/4"}, 0.25)]:
        studies = Plan({"studies": ["a", "b"], "define": define} | top).studies
        assert [study.stability_from for study in studies.values()] == [start, 0]


@pytest.mark.parametrize(
    ("grids", "counted"),
    [
        ([range(0, 601, 20), range(0, 601, 30)], [range(120, 601, 60)] * 2),
        # A longer run keeps its own length, at the shared spacing.
        ([range(0, 601, 10), range(0, 3001, 10)], [range(100, 601, 10), range(500, 3001, 10)]),
        ([range(0, 601, 50), range(0, 3001, 10)], [range(100, 601, 50), range(500, 3001, 50)]),
        # A last step off the spacing counts if all have it.
        ([[*range(0, 601, 50), 610], range(0, 611, 10)], [[*range(150, 601, 50), 610]] * 2),
        # One log lacks an evaluation.
        ([[0, 2, 4, 8, 9, 11, 12], [0, 2, 4, 6, 8, 9, 11, 12]], [[2, 4, 8, 9, 11, 12]] * 2),
    ],
)
def test_runs_are_measured_on_the_steps_that_they_share(grids, counted):
    assert variations(*grids) == pytest.approx(list(map(expected, counted)))


def test_too_few_shared_steps_give_no_value_and_spoil_no_other_run():
    fine, coarse, lone = variations(range(0, 401, 4), range(0, 401, 200), [400])
    assert fine == expected(range(68, 401, 4)) and np.isnan([coarse, lone]).all()
    assert np.isnan(variations(range(0, 601, 59), range(0, 601, 60))).all()
    assert np.isnan(variations([0, 100], [0, 100])).all()


@pytest.mark.parametrize(("every", "value"), [(40, 0), (200, np.nan)])
def test_identical_runs_do_not_differ_in_stability(every, value):
    runs = [
        with_curves(store(name, seed), ood=evaluated(steps), validation=evaluated(steps))
        for name, steps in {"fine": range(0, 401, 4), "coarse": range(0, 401, every)}.items()
        for seed in range(6)
    ]
    claim = Claim(claim="", measure="total_variation", of=["coarse"], minus=["fine"], above=0)
    tables = analyse(study_of(*runs, claims=[claim], stability_from=1 / 6))
    assert tables["claims"].verdict.item() == "inconclusive"
    assert tables["claims"].value.item() == pytest.approx(value, nan_ok=True)
    tests = tables["comparisons"].query("measure == 'total_variation'")
    assert list(tests.p) == ([] if np.isnan(value) else [1])


def test_final_accuracy_uses_the_whole_set_and_a_rare_label_has_no_curve():
    kinds = ["rare", *["usual"] * 60, *["rare"] * 9]
    settings = RECORD["settings"] | {"evaluation": {"ood_rows": 40}}
    run = store(
        splits=SPLITS | {"ood": rows(kinds)}, record={"settings": settings}, ood="a" * 65 + "b" * 5
    )
    perfect = ([0, 5, 10], [0, 1, 1])  # on the first 40 rows
    with_curves(run, **dict.fromkeys(["validation", "ood", "ood-rare", "ood-usual"], perfect))
    tables = analyse(study_of(run))
    runs = tables["runs"].set_index("eval_set").loc[["ood", "ood-rare", "ood-usual"]]
    assert list(runs.final_accuracy) == [65 / 70, 0.5, 1]
    assert list(runs.outcome) == ["uncommitted", "uncommitted", "hierarchical"]
    assert list(runs.commit_step.fillna(-1)) == [-1, -1, 5]
    assert list(runs.total_variation.isna()) == list(runs.stable.isna()) == [False, True, False]
    assert "ood-rare" not in set(tables["curves"].eval_set)
    assert "ood-rare: no curve" in tables["notes"].note.item()


def test_a_run_without_kept_steps_is_not_called_unstable_on_a_test_set(monkeypatch):
    monkeypatch.setattr(
        "horseshoe.data.files.test_sets.read_test", lambda *_: (rows(["deep"] * 4), [])
    )
    runs = []
    for seed, blocks in enumerate([[(10, True)], [(5, False), (10, True)]]):
        table = pd.concat(predictions("key", "aaaa").assign(step=s, final=f) for s, f in blocks)
        write_parquet(Path(f"{seed}.parquet"), table)
        files = {"tests": {"mine": f"{seed}.parquet"}, "test_files": {"mine": "mine.tsv"}}
        runs.append(store(seed=seed).model_copy(update=files))
    claim = Claim(claim="", statistic="share", measure="stable", eval_set="mine", above=0.1)
    write_study(study_of(*runs, claims=[claim]), Path("results/s"))
    tables = horseshoe.load_tables("results/s")
    mine = tables["runs"].query("eval_set == 'mine'")
    assert list(mine.stable) == [pd.NA, True] and list(mine[mine.stable].seed) == [1]
    assert tables["claims"].note.item().startswith("1 have no value")
