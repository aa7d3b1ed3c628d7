"""A run that never learned its task is shown and counted, and says nothing about rules."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from constructed import SPLITS, released, rows, store, study_of

from horseshoe import figures, load_tables
from horseshoe.analysis.report.summary import brief_conditions
from horseshoe.analysis.settings import ALL_FIGURES, Claim
from horseshoe.analysis.statistics.claims import judge_claims
from horseshoe.analysis.study import analyse
from horseshoe.data.parquet import write_parquet

pytestmark = pytest.mark.usefixtures("in_tmp_path")
GUESSING = "az" * 150


def stored(condition, ends, failures):
    """Runs with these numbers of right OOD answers, then failures whose curves lie flat at 0."""
    runs = [store(condition, n, ood="a" * end + "b" * (20 - end)) for n, end in enumerate(ends)]
    for seed in range(len(ends), len(ends) + failures):
        runs.append(store(condition, seed, validation=GUESSING, ood="b" * 20))
        path = Path(runs[-1].folder, "curves.parquet")
        write_parquet(path, pd.read_parquet(path).assign(accuracy=0.0))
    return runs


def on_ood(table):
    return table[table.eval_set == "ood"]


@pytest.mark.parametrize("answers", ["a", "b"])
def test_a_run_that_did_not_learn_is_neither_committed_nor_stable(answers):
    run = store(validation=GUESSING, ood=answers * 20)
    runs = analyse(study_of(run, stable_below=1))["runs"].set_index("eval_set")
    assert set(runs.outcome.drop("validation")) == {"not-learned"}
    assert not (runs.committed | runs.stable).any() and runs.commit_step.isna().all()
    assert runs.final_accuracy["ood"] == (answers == "a")


def test_learned_above_replaces_the_default_threshold():
    run = store(validation="z" * 5 + "a" * 295)  # 98.3%
    outcomes = [
        on_ood(analyse(study_of(run, learned_above=least))["runs"]).outcome.item()
        for least in (None, 0.99, 0.98)
    ]
    assert outcomes == ["not-learned", "not-learned", "hierarchical"]


def test_a_constant_answer_is_not_learning_even_where_it_is_nearly_always_right():
    validation = rows(["plain"] * 300, "a", "a", target=["a"] * 299 + ["b"])
    constant = store(splits=SPLITS | {"validation": validation}, validation="a" * 299 + "z")
    assert not analyse(study_of(constant))["runs"].learned.any()
    assert analyse(study_of(store(splits=SPLITS | {"validation": validation})))[
        "runs"
    ].learned.all()


def test_runs_that_did_not_learn_change_no_statistic_of_the_others():
    ends = [20, 19, 17, 15, 13, 12, 9, 6, 4, 3, 1, 0]
    claims = [
        Claim(claim="", statistic="mean", above=0.1),
        Claim(claim="", statistic="share", measure="committed", among="stable", above=0.1),
        Claim(
            claim="", statistic="correlation", measure="total_variation", against="seed", above=0
        ),
    ]
    others = stored("y", ends[::2], 0)
    runs = stored("x", ends, failures=3)
    alone, mixed = (analyse(study_of(*each, *others, claims=claims)) for each in (runs[:-3], runs))
    assert list(mixed["runs"].query("learned").stable) == list(alone["runs"].stable)
    pd.testing.assert_frame_equal(mixed["comparisons"], alone["comparisons"])
    columns = ["value", "low", "high", "runs", "verdict"]
    pd.testing.assert_frame_equal(mixed["claims"][columns], alone["claims"][columns])
    assert set(mixed["claims"].not_learned) == {3}
    assert mixed["claims"].note.str.startswith("3 did not learn the task").all()
    with_, without = (on_ood(each["conditions"]) for each in (mixed, alone))
    assert list(with_.pop("not_learned")) == [3, 0] and list(with_.pop("runs")) == [15, 6]
    pd.testing.assert_frame_equal(with_, without[with_.columns])

    plots = [figures.horseshoe(each) for each in (mixed, alone)]
    trends = [plot.data.query("layer == 'trend'").total_variation.to_list() for plot in plots]
    assert trends[0] and trends[0] == pytest.approx(trends[1], abs=0.01)
    assert (plots[0].data.layer == "run").sum() == 21 and "3 of 21 runs" in plots[0].caption
    assert "did not learn the task (3)" in plots[0].legend
    median = figures.accuracy(mixed).axes[0].collections[3].get_segments()[0][0, 1]
    assert median == np.median(ends) / 20


def test_statistics_are_withheld_where_too_many_did_not_learn():
    claims = [Claim(claim="", of=[name], above=0.5) for name in "xy"]
    tables = analyse(study_of(*stored("x", [20] * 7, 2), *stored("y", [20] * 5, 0), claims=claims))
    assert list(tables["claims"].verdict) == ["inconclusive", "supported"]
    assert list(tables["claims"].value.isna()) == [True, False]
    conditions = on_ood(tables["conditions"])
    assert conditions[["mean", "hierarchical", "median_total_variation"]].iloc[0].isna().all()
    assert tables["comparisons"].empty
    brief = brief_conditions(tables).iloc[0]
    assert list(brief[["Not learned", "Hierarchical", "Mean OOD"]]) == ["2", "7", "withheld"]


def test_claims_about_learning_itself_count_every_run():
    runs = analyse(study_of(*stored("x", [20] * 6, 6)))["runs"]
    claims = [
        Claim(claim="", statistic="share", measure="learned", below=0.9),
        Claim(claim="", statistic="mean", eval_set="validation", below=0.95),
        Claim(claim="", among="learned", above=0.5),
    ]
    judged = judge_claims(claims, runs, "ood")
    assert list(judged.value) == [0.5, 0.75, 1] and set(judged.verdict) == {"supported"}
    assert list(judged.runs) == [12, 12, 6]


def test_real_runs_that_stall_or_blow_up_get_tables_and_every_figure(run_stages):
    extras = ["examples", "accuracy_by_set", "horseshoe_by_set", "outputs", "diversity", "distance"]
    extras.append("horseshoe_by_condition")
    dead = {"grid": {"training.learning_rate": [1e-7, 1e6]}, "figures": extras}
    config = {
        "studies": ["dead"],
        "seeds": 1,
        "data": {"train_rows": 300, "validation_rows": 20, "ood_rows": 30},
        "model": {"layers": 1, "width": 8, "heads": 2},
        "training": {"steps": 30, "warmup_steps": 5},
        "evaluation": {"every": 10},
        "define": {"dead": dead},
    }
    names = run_stages(config).studies["dead"].figures
    tables = load_tables("results/dead")
    runs = on_ood(tables["runs"])
    assert list(runs.outcome) == ["not-learned"] * 2 and not (runs.committed | runs.stable).any()
    assert tables["runs"].query("eval_set == 'validation'").outcome.isna().all()
    for name in ALL_FIGURES.intersection(names):
        assert "2 of 2 runs did not learn" in getattr(figures, name)(tables).caption


@pytest.mark.parametrize(
    ("name", "score", "mean"), [("translate", "valid", "valid"), ("accept", "label", "accuracy")]
)
def test_a_run_that_diverged_counts_on_every_set(name, score, mean):
    study = released(name, score)
    run = study.runs[0]
    folder = shutil.copytree(run.folder, Path(run.folder).with_name("seed-9"))
    record = json.loads((folder / "run.json").read_text()) | {"diverged_at": 5}
    (folder / "run.json").write_text(json.dumps(record))
    runs = [run, run.model_copy(update={"seed": 9, "folder": str(folder)})]
    tables = analyse(study.model_copy(update={"runs": runs, "learned_above": 0}))
    assert set(tables["runs"].groupby("eval_set").size()) == {2}
    conditions = tables["conditions"]
    assert set(conditions.not_learned) == {1} and conditions[mean].isna().all()
