"""What a study's figures show of its runs' answers."""

from pathlib import Path

import pandas as pd
import pytest
from constructed import SPLITS, rows, store, study_of

from horseshoe import HorseshoeError, figures
from horseshoe.analysis.report.summary import brief_conditions
from horseshoe.analysis.study import analyse
from horseshoe.data.parquet import write_parquet
from horseshoe.plan.plan import Plan

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_with_several_rivals_answers_shows_each_and_the_horseshoe_names_none():
    tables = analyse(study_of(store(ood="b" * 20, far="cccc")))
    shown = figures.answers(tables).data.dropna(subset="follows_last")
    assert dict(zip(shown.eval_set, shown.follows_last, strict=True)) == {"ood": 0, "far": 1}
    texts = [text.get_text() for text in figures.horseshoe(tables).axes[0].texts]
    assert [text for text in texts if "rule" in text] == ["hierarchical rule →"]


def test_written_questions_are_counted_by_what_they_front_and_delete():
    asked = {"source": "he who can sing will go . q", "target": "will he who can sing go ?"}
    splits = SPLITS | {"ood": rows(["deep"] * 4 + ["flat"] * 2, **asked)}
    whole, both = "will he who can sing will go ?", "can he who sing go ?"
    made = {0: [asked["target"], whole, whole, both, both, None], 1: [whole] * 4 + ["he", None]}
    stored = [store(seed=seed, splits=splits, choices=["can", "will"]) for seed in made]
    for run in stored:
        path = Path(run.folder) / "predictions.parquet"
        answers = pd.read_parquet(path)
        answers.loc[answers.split == "ood", "output"] = made[run.seed]
        write_parquet(path, answers)
    tables = analyse(study_of(*stored))
    runs = tables["runs"].query("seed == 0").set_index("eval_set")
    columns = ["deletes_main", "deletes_first", "deletes_both", "deletes_neither"]
    assert list(runs.loc["ood", columns]) == [0.2, 0, 0.4, 0.4]
    assert list(runs.loc["ood-flat", columns]) == [0, 0, 1, 0]
    assert runs.loc["validation", columns].isna().all()
    plot = figures.outputs(tables)
    heights = [[bar.get_height() for bar in axis.patches] for axis in plot.axes]
    assert heights == [pytest.approx([0.1, 0, 0, 0.6, 0]), pytest.approx([0, 0, 0.2, 0, 0])]


def test_each_construction_gets_a_horseshoe_of_its_own():
    splits = SPLITS | {"ood": rows(["deep"] * 4 + ["flat"] * 2)}
    run = store(splits=splits, ood="aaaabb")
    path = Path(run.folder) / "curves.parquet"
    parts = {"step": [0, 10] * 2, "eval_set": ["ood-deep"] * 2 + ["ood-flat"] * 2}
    parts = pd.DataFrame(parts | {"accuracy": [0.5, 1, 0.2, 0]})
    write_parquet(path, pd.concat([pd.read_parquet(path), parts]))
    axes = figures.horseshoe_by_set(analyse(study_of(run))).axes
    assert {axis.get_xlabel(): axis.collections[0].get_offsets().tolist() for axis in axes} == {
        "Final OOD deep accuracy (%)": [[1, 0.25]],
        "Final OOD flat accuracy (%)": [[0, 0.1]],
    }


def test_the_rules_can_be_named():
    labels = {"hierarchical": "NESTED", "first": "equal count"}
    tables = analyse(study_of(store(rivals={"first": "rival"}), labels=labels))
    texts = [text.get_text() for text in figures.horseshoe(tables).axes[0].texts]
    assert texts[1:] == ["← equal count rule", "NESTED rule →"]
    titles = [axis.get_title() for axis in figures.answers(tables).axes]
    assert titles[0].startswith("Right rule: NESTED") and "Rival: equal count" in titles[1]
    assert {"NESTED", "Equal count"} < set(brief_conditions(tables))


@pytest.mark.parametrize(
    ("key", "meant"),
    [("hierachical", "hierarchical"), ("model.layers=3", "model.layers=2"), ("OOD", None)],
)
def test_a_label_that_matches_nothing_is_refused_before_any_job(key, meant):
    def plan(*keys):
        study = {"grid": {"model.layers": [2]}, "labels": dict.fromkeys(keys, "Text")}
        return Plan({"studies": ["s"], "define": {"s": study}})

    plan("hierarchical", "linear", "model.layers", "model.layers=2", "layers-2", "ood-object-type")
    with pytest.raises(HorseshoeError, match=f"labels: '{key}' is no .*{meant or ''}"):
        plan(key)


def test_a_label_for_a_part_that_the_set_lacks_is_refused():
    with pytest.raises(HorseshoeError, match="Did you mean 'ood-size-big'"):
        analyse(study_of(store(), labels={"ood-size-bgi": "Big"}))
