"""A run's answers beside their rows, and the tables of several studies together."""

from pathlib import Path

import pytest
from constructed import RELEASED, released, store, study_of

from horseshoe import HorseshoeError, figures, load_predictions, load_tables
from horseshoe.analysis.predictions import MOST_MISTAKES
from horseshoe.analysis.study import analyse, write_study

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_answers_lie_beside_their_rows():
    answers = load_predictions(store(ood="b" * 5 + "a" * 15).folder)
    assert list(answers)[:5] == ["split", "row", "source", "target", "correct"]
    assert set(answers.split) == {"validation", "ood", "far"}
    assert list(answers["label:size"][~answers.correct]) == ["big"] * 5
    with pytest.raises(HorseshoeError, match=r"has no predictions\.parquet"):
        load_predictions("results")


@pytest.mark.parametrize(
    ("name", "score"), [("own", "first-word"), ("translate", "valid"), ("accept", "label")]
)
def test_the_sample_of_mistakes_has_only_wrong_answers_of_released_runs(name, score):
    study = released(name, score)
    sample = analyse(study)["mistakes"].query("seed == 0")
    answers = load_predictions(study.runs[0].folder).rename(columns={"split": "eval_set"})
    found = sample.merge(answers, on=["eval_set", "row", "source", "target"])
    assert len(found) == len(sample) and not found.correct.any()
    wrong = answers[~answers.correct].groupby("eval_set").size()
    assert dict(sample.groupby("eval_set").size()) == dict(wrong.clip(upper=MOST_MISTAKES))
    assert sample.answer.ne("").all() and sample.answer.ne(sample.right_answer).all()


def write(folder, ood, points=None):
    runs = [store(condition, ood=ood) for condition in points or ["s"]]
    write_study(study_of(*runs, points=points), Path(folder))
    return folder


def ticks(axis):
    return [text.get_text() for text in axis.get_xticklabels()]


def test_several_studies_get_a_column_and_the_figures_keep_them_apart():
    first, second = write("results/one", "a" * 20), write("results/two", "b" * 20)
    tables = load_tables(first, second)
    assert all(rows.columns[0] == "study" for rows in tables.values())
    assert tables["runs"].equals(load_tables([first, second])["runs"])
    plot = figures.accuracy(tables)
    assert ticks(plot.axes[0]) == ["one", "two"] and plot.axes[0].get_xlabel() == "Study"
    shown = plot.data.query("eval_set == 'ood'")[["study", "condition", "final_accuracy"]]
    assert shown.to_numpy().tolist() == [["one", "s", 1], ["two", "s", 0]]

    grid = write("other/one", "a" * 20, {"x": {"model.layers": 1}, "y": {"model.layers": 2}})
    tables = load_tables(first, grid)
    assert list(tables["runs"].study.unique()) == [first, grid]
    labels = [" ".join(text.split()) for text in ticks(figures.total_variation(tables).axes[0])]
    assert labels == [first, f"{grid}, x, Layers: 1", f"{grid}, y, Layers: 2"]


def test_studies_without_a_common_set_load_but_share_no_figure():
    tables = load_tables(RELEASED / "own", RELEASED / "accept")
    with pytest.raises(HorseshoeError, match="accept: no evaluation set is called 'ood'"):
        figures.horseshoe(tables)
    tables["runs"] = tables["runs"].query("study == 'accept'")
    assert set(figures.acceptance(tables).data.study) == {"accept"}
