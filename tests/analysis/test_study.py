"""From stored runs to the values in a study's tables."""

import json
from pathlib import Path

import pandas as pd
import pytest
from constructed import RECORD, SPLITS, predictions, released, rows, store, study_of

from horseshoe import HorseshoeError, load_tables
from horseshoe.analysis.study import analyse, write_study
from horseshoe.data.parquet import write_parquet
from horseshoe.data.store import write_dataset
from horseshoe.figures.study import draw_study

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def by_set(run):
    return analyse(study_of(run))["runs"].set_index("eval_set")


def test_answers_are_shared_among_the_rivals_on_every_set_and_label():
    runs = by_set(store(ood="aaaab" + "b" * 9 + "cccc" + "zz", far="cccc"))
    shares = ["hierarchical_answers", "follows_first", "follows_last", "neither_answers"]
    assert list(runs.loc["ood", shares]) == [0.2, 0.5, 0.2, 0.1]
    assert list(runs.loc["ood-size-big", shares]) == [0.8, 0.2, 0, 0]
    assert (runs.outcome["ood"], runs.outcome["far"]) == ("uncommitted", "last")


def test_a_rival_that_is_sometimes_right_is_still_an_outcome():
    # The model gives the first rival's answer on every row, and so is right on half.
    splits = SPLITS | {"ood": rows(["deep"] * 20, ["a"] * 10 + ["b"] * 10)}
    run = store(splits=splits, ood="a" * 10 + "b" * 10)
    path = Path(run.folder) / "predictions.parquet"
    write_parquet(path, pd.read_parquet(path).assign(follows_first=True))
    ood = by_set(run).loc["ood"]
    assert (ood.final_accuracy, ood.outcome, ood.committed) == (0.5, "first", True)


def test_conditions_count_the_runs_that_end_on_each_rival_and_on_no_other():
    ood = analyse(study_of(store(ood="b" * 20)))["conditions"].set_index("eval_set").loc["ood"]
    assert (ood.ends_first, ood.ends_last) == (1, 0) and pd.isna(ood.linear)


def test_rivals_that_a_set_cannot_tell_apart_are_both_named():
    run = store(splits=SPLITS | {"ood": rows(["deep"] * 20, "b", "b")}, ood="b" * 20)
    path = Path(run.folder) / "predictions.parquet"
    write_parquet(path, pd.read_parquet(path).assign(follows_last=lambda t: t.follows_first))
    assert by_set(run).outcome["ood"] == "first or last"


def test_a_run_that_follows_no_rule_is_uncommitted():
    ood = by_set(store(ood="z" * 19 + "b")).loc["ood"]
    assert (ood.outcome, ood.committed) == ("uncommitted", False) and pd.isna(ood.commit_step)


def test_a_rivals_share_is_of_the_rows_that_give_its_answer():
    splits = SPLITS | {"ood": rows(["deep"] * 4, ["b", "b", "", ""], "")}
    ood = by_set(store(splits=splits, ood="abzz")).loc["ood"]
    assert (ood.follows_first, ood.neither_answers) == (0.5, 0) and pd.isna(ood.follows_last)


def test_a_set_and_a_labelled_part_with_the_same_name_are_not_mixed_up(monkeypatch):
    splits = SPLITS | {"ood-size-big": SPLITS["far"]}
    run = store(splits=splits, **{"ood-size-big": "bbbb"})
    metadata = json.loads(Path("results/datasets/d/dataset.json").read_text())
    write_dataset(Path("results/datasets/d"), splits, metadata | {"ood": ["ood", "ood-size-big"]})
    assert by_set(run).full_accuracy["ood-size-big"] == 0

    monkeypatch.setattr("horseshoe.data.files.test_sets.read_test", lambda *_: (SPLITS["far"], []))
    run = run.model_copy(update={"test_files": {"ood-size-small": "mine.tsv"}})
    with pytest.raises(HorseshoeError, match="Rename 'ood-size-small'"):
        by_set(run)


def test_validation_has_no_outcome_since_the_rules_agree_there():
    runs = by_set(store())
    assert runs.outcome["ood"] == "hierarchical" and runs.committed["ood"]
    assert pd.isna(runs.outcome["validation"]) and pd.isna(runs.commit_step["validation"])
    assert not runs.committed["validation"]


def test_no_rule_is_named_where_there_is_no_rival():
    runs = by_set(store(rivals={}, ood="z" * 20))
    assert runs.outcome.isna().all() and not runs.committed.any()


def test_a_translator_that_is_never_right_is_neither_linear_nor_learned():
    study = released("translate", "valid")
    folder = Path(study.runs[0].folder)
    for name, column, value in [("curves", "accuracy", 0.0), ("predictions", "correct", False)]:
        path = folder / f"{name}.parquet"
        write_parquet(path, pd.read_parquet(path).assign(**{column: value}))
    runs = analyse(study)["runs"]
    assert list(runs.outcome.fillna("")) == ["", "not-learned"]
    assert not (runs.committed | runs.learned | runs.stable).any()


def test_a_run_has_learned_only_if_it_has_learned_every_construction():
    assert by_set(store(validation="z" + "a" * 299)).learned.all()
    runs = by_set(store(validation="a" * 299 + "z"))
    assert runs.final_accuracy["validation"] > 0.99 and runs.weakest_accuracy["validation"] == 0.5
    assert not runs.learned.any()


def test_a_construction_that_validation_lacks_gets_a_note():
    run = store(splits=SPLITS | {"validation": rows(["plain"] * 5, "a", "a")})
    (note,) = analyse(study_of(run))["notes"].note
    assert "validation has no row of rare" in note


def test_disambiguating_rows_need_no_validation_rows():
    train = pd.concat([SPLITS["train"], rows(["deep"])], ignore_index=True)
    splits = SPLITS | {"train": train, "validation": rows(["plain"] * 5, "a", "a")}
    (note,) = analyse(study_of(store(splits=splits, dose=1)))["notes"].note
    assert "validation has no row of rare, so" in note


def test_strict_accuracy_is_reported_when_the_predictions_have_it():
    run = store()
    path = Path(run.folder) / "predictions.parquet"
    assert "strict_accuracy" not in by_set(run)
    write_parquet(path, pd.read_parquet(path).assign(strict=lambda table: table.row < 5))
    assert by_set(run).loc["ood", ["full_accuracy", "strict_accuracy"]].tolist() == [1, 0.25]


def test_a_further_test_set_is_scored_at_kept_steps_and_at_the_end(monkeypatch):
    monkeypatch.setattr(
        "horseshoe.data.files.test_sets.read_test", lambda *_: (rows(["deep"] * 4), ["odd"])
    )
    blocks = [(5, False, "bbbb"), (10, False, "aaab"), (10, True, "aaab")]
    table = pd.concat(predictions("key", a).assign(step=s, final=f) for s, f, a in blocks)
    write_parquet(Path("key.parquet"), table)
    run = store().model_copy(
        update={"tests": {"mine": "key.parquet"}, "test_files": {"mine": "mine.tsv"}}
    )
    tables = analyse(study_of(run))
    curve = tables["curves"].query("eval_set == 'mine'")
    assert (list(curve.step), list(curve.accuracy)) == ([5, 10], [0, 0.75])
    (row,) = tables["runs"].query("eval_set == 'mine'").itertuples()
    assert (row.final_accuracy, row.follows_first) == (0.75, 0.25)
    assert "mine" in set(tables["conditions"].eval_set) and list(tables["notes"].note) == ["x: odd"]


def test_each_grid_key_is_a_column():
    points = {
        "x": {"model.layers": 2, "data.diversity": None, "data.drop": ["decl"]},
        "y": {"model.layers": 4, "data.diversity": 5, "data.drop": "none"},
    }
    write_study(study_of(store("x"), store("y"), points=points), Path("results/s"))
    tables = load_tables("results/s")
    for name in ("runs", "curves", "conditions"):
        table = tables[name].drop_duplicates("condition")
        assert list(table["model.layers"]) == [2, 4]
        assert list(table["data.diversity"].fillna(-1)) == [-1, 5]
        assert table["data.diversity"].dtype == "Int64"
        assert list(table["data.drop"]) == ['["decl"]', "none"]
    assert (tables["runs"][["commit_step", "diverged_at", "last_step"]].dtypes == "Int64").all()


def test_mixed_backends_and_processors_get_notes():
    plain = {"computed": [RECORD["computed"][0] | {"backend": "torch"}]}
    runs = [store(seed=0), store(seed=1, record=plain), store("y", record=plain)]
    (note,) = analyse(study_of(*runs))["notes"].note
    assert note.startswith("x: its runs used different backends (native, torch)")
    other = store("y", record={"computed": [RECORD["computed"][0] | {"hardware": "Other"}]})
    (note,) = analyse(study_of(runs[0], other))["notes"].note
    assert note.startswith("The runs used different processors (") and "Other" in note


@pytest.mark.parametrize(("name", "score"), [("own", "first-word"), ("accept", "label")])
def test_diverged_runs_have_no_final_accuracy(name, score):
    study = released(name, score).model_copy(update={"figures": ["horseshoe"]})
    path = Path(study.runs[0].folder, "run.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"diverged_at": 7}))
    Path(study.runs[0].folder, "predictions.parquet").unlink()
    write_study(study, Path("results", name))
    draw_study(Path("results", name))
    tables = load_tables(f"results/{name}")
    assert tables["runs"].final_accuracy.isna().equals(tables["runs"].seed == 0)
    assert tables["notes"].note[1].startswith(f"1 of {len(study.runs)} runs diverged")
    assert (
        tables["runs"].query("seed == 0 and eval_set == @study.focus").outcome.item()
        == "not-learned"
    )
