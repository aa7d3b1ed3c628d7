"""From stored runs to tables. The runs are constructed, so every right value is known."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from horseshoe import HorseshoeError, figures, load_tables
from horseshoe.analysis.settings import Claim, Condition, Run, Study, default_figures, default_focus
from horseshoe.analysis.study import analyse, write_study
from horseshoe.data.parquet import write_parquet
from horseshoe.data.store import write_dataset
from horseshoe.figures.study import draw_study

RELEASED = Path(__file__).parents[1] / "release" / "project" / "results"
RECORD = json.loads(next(RELEASED.glob("runs/own-*/seed-0/run.json")).read_text())
RIVALS = {"first": "rival", "last": "rival:last"}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(constructions, first="b", last="c", **more):
    columns = {"source": "s", "target": "a", "scored": 0, "marker": "q", "template": ""}
    columns |= {"construction": constructions, "subtype": constructions}
    return pd.DataFrame(columns | {"rival": first, "rival:last": last} | more)


SPLITS = {
    "train": rows(["plain", "rare"], "a", "a"),
    "validation": rows(["plain"] * 298 + ["rare"] * 2, "a", "a"),
    "ood": rows(["deep"] * 20, **{"label:size": ["big"] * 5 + ["small"] * 15}),
    "far": rows(["deep"] * 4),
}


def predictions(split, answers):
    answers = np.array(list(answers))
    columns = {"row": range(len(answers)), "answer": answers, "correct": answers == "a"}
    return pd.DataFrame(
        columns | {"follows_first": answers == "b", "follows_last": answers == "c"}
    ).assign(split=split)


def store(condition="x", seed=0, rivals=RIVALS, splits=SPLITS, record=None, choices=(), **answers):
    """A run whose answers on each split are the given letters: a is right, b and c are rivals'."""
    facts = {
        "recipe": {"task": None},
        "score": "first-word",
        "ood": ["ood", "far"],
        "rivals": rivals,
    }
    facts |= {"labels": ["construction", "subtype"], "warnings": [], "choices": list(choices)}
    write_dataset(Path("results/datasets/d"), splits, facts)
    answers = {name: "a" * len(each) for name, each in splits.items() if name != "train"} | answers
    folder = Path(f"results/runs/{re.sub('[^a-z]', '', condition)}/seed-{seed}")
    table = pd.concat(predictions(name, letters) for name, letters in answers.items())
    write_parquet(folder / "predictions.parquet", table)
    curves = [
        {"step": step, "eval_set": name, "accuracy": accuracy}
        for name, final in table.groupby("split").correct.mean().items()
        for step, accuracy in {0: 0.5, 10: final}.items()
    ]
    write_parquet(folder / "curves.parquet", pd.DataFrame(curves))
    (folder / "run.json").write_text(json.dumps(RECORD | {"dataset": "d"} | (record or {})))
    return Run(condition=condition, seed=seed, folder=str(folder))


def study_of(*runs, points=None, **more):
    conditions = [
        Condition(name=name, base=name, point=(points or {}).get(name, {}), highlighted=True)
        for name in dict.fromkeys(run.condition for run in runs)
    ]
    return Study(name="s", conditions=conditions, runs=list(runs), **more)


def by_set(run):
    return analyse(study_of(run))["runs"].set_index("eval_set")


def released(name, score):
    shutil.copytree(RELEASED, "results", dirs_exist_ok=True)
    plan = json.loads(Path(f"results/.plan/studies/{name}.json").read_text())
    known = {key: plan[key] for key in ("name", "conditions", "runs")}
    return Study(**known, score=score, focus=default_focus(score), figures=default_figures(score))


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


def test_figures_show_each_rival_on_each_set_and_give_several_no_place_by_accuracy():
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


def test_a_run_that_follows_no_rule_ends_on_none():
    ood = by_set(store(ood="z" * 19 + "b")).loc["ood"]
    assert (ood.outcome, ood.committed) == ("uncommitted", False) and pd.isna(ood.commit_step)


def test_a_rivals_share_is_of_the_rows_that_give_its_answer():
    splits = SPLITS | {"ood": rows(["deep"] * 4, ["b", "b", "", ""], "")}
    ood = by_set(store(splits=splits, ood="abzz")).loc["ood"]
    assert (ood.follows_first, ood.neither_answers) == (0.5, 0) and pd.isna(ood.follows_last)


def test_a_set_keeps_its_name_from_a_labelled_part(monkeypatch):
    splits = SPLITS | {"ood-size-big": SPLITS["far"]}
    run = store(splits=splits, **{"ood-size-big": "bbbb"})
    facts = json.loads(Path("results/datasets/d/dataset.json").read_text())
    write_dataset(Path("results/datasets/d"), splits, facts | {"ood": ["ood", "ood-size-big"]})
    assert by_set(run).full_accuracy["ood-size-big"] == 0

    monkeypatch.setattr("horseshoe.data.test_sets.read_test", lambda *_: (SPLITS["far"], []))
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
    assert runs.outcome.isna().all() and not (runs.committed | runs.learned).any()


def test_a_run_has_learned_only_if_it_has_learned_every_construction():
    assert by_set(store(validation="z" + "a" * 299)).learned.all()
    runs = by_set(store(validation="a" * 299 + "z"))
    assert runs.final_accuracy["validation"] > 0.99 and runs.weakest_accuracy["validation"] == 0.5
    assert not runs.learned.any()


def test_a_construction_that_validation_lacks_gets_a_note():
    run = store(splits=SPLITS | {"validation": rows(["plain"] * 5, "a", "a")})
    (note,) = analyse(study_of(run))["notes"].note
    assert "validation has no row of rare" in note


def test_the_strict_measure_stands_beside_ours():
    run = store()
    path = Path(run.folder) / "predictions.parquet"
    assert "strict_accuracy" not in by_set(run)
    write_parquet(path, pd.read_parquet(path).assign(strict=lambda table: table.row < 5))
    assert by_set(run).loc["ood", ["full_accuracy", "strict_accuracy"]].tolist() == [1, 0.25]


def test_a_further_test_set_is_scored_at_kept_steps_and_at_the_end(monkeypatch):
    monkeypatch.setattr(
        "horseshoe.data.test_sets.read_test", lambda *_: (rows(["deep"] * 4), ["odd"])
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


@pytest.mark.parametrize("text", ["", "{}", "[]", '{"format": 1', '{"format": 99}'])
def test_a_damaged_record_is_named_and_the_other_runs_count(text):
    good, bad = store(seed=0), store(seed=1)
    Path(bad.folder, "run.json").write_text(text)
    tables = analyse(study_of(good, bad))
    assert set(tables["runs"].seed) == {0}
    assert f"Delete {bad.folder} and run again" in tables["notes"].note[0]


def test_mixed_backends_and_unlike_evaluations_get_notes():
    plain = {"computed": [RECORD["computed"][0] | {"backend": "torch"}]}
    runs = [store(seed=0), store(seed=1, record=plain), store("y", record=plain)]
    (note,) = analyse(study_of(*runs))["notes"].note
    assert note.startswith("x: its runs used different backends (native, torch)")
    path = Path(runs[2].folder, "curves.parquet")
    write_parquet(path, pd.read_parquet(path).replace({"step": {10: 20}}))
    assert "evaluated at different steps" in analyse(study_of(*runs))["notes"].note[0]


def test_no_flipped_bit_changes_a_tables_values():
    write_study(study_of(store()), Path("results/s"))
    for path in list(Path("results/s").glob("*.parquet")):
        if path.stem not in ("runs", "curves"):
            path.unlink()
    path = Path("results/s/curves.parquet")
    clean, expected, refused = path.read_bytes(), load_tables("results/s")["curves"], 0
    pages = len(clean) - 8 - int.from_bytes(clean[-8:-4], "little")  # all before the footer
    for place in range(4, pages, 9):
        path.write_bytes(clean[:place] + bytes([clean[place] ^ 4]) + clean[place + 1 :])
        try:
            pd.testing.assert_frame_equal(load_tables("results/s")["curves"], expected)
        except HorseshoeError:
            refused += 1
    assert refused


def test_folders_are_found_from_anywhere_even_after_a_move(tmp_path, monkeypatch):
    write_study(study_of(store()), Path("results/s/partial"))
    assert pd.read_parquet("results/s/partial/runs.parquet").folder[0] == "results/runs/x/seed-0"
    Path("results").rename("moved")
    monkeypatch.chdir(tmp_path / "moved" / "s")
    for tables in (load_tables("partial"), load_tables(RELEASED / "own")):
        assert all(Path(folder, "run.json").exists() for folder in tables["runs"].folder)


@pytest.mark.parametrize(
    ("name", "score"), [("own", "first-word"), ("translate", "valid"), ("accept", "label")]
)
def test_released_runs_give_all_the_released_columns_and_measures(name, score):
    write_study(released(name, score), Path("results", name))
    new = load_tables(f"results/{name}")
    corrected = {"outcome", "committed", "commit_step", "learned", "folder", "distance_from_half"}
    for table, old in load_tables(RELEASED / name).items():
        assert set(old) <= set(new[table])
        if table in ("runs", "curves", "by_length", "bootstrap", "lengths", "breakdown"):
            same = [column for column in old if column not in corrected]
            pd.testing.assert_frame_equal(new[table][same].astype(old[same].dtypes), old[same])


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
    assert tables["notes"].note[0].startswith(f"1 of {len(study.runs)} runs diverged")


ODD = r"[*] 50% & $x_1^2$ #~{<script>|\input"


def odd_study():
    claim = Claim(claim=ODD, statistic="mean", above=0.7)
    runs = [store(ODD, seed) for seed in range(3)]
    study = study_of(*runs, claims=[claim], question=ODD, figures=["horseshoe"], sources=[ODD])
    write_study(study, Path("results/s"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_tables_compile_within_the_page():
    odd_study()
    inputs = r"\noindent\input{results/s/conditions}\par\noindent\input{results/s/claims}"
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{inputs}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"], capture_output=True, text=True, input=""
    )
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout


def test_the_page_and_the_latex_tables_keep_users_text_as_text():
    odd_study()
    assert r"50\% \& \$x\_1\textasciicircum{}2\$ \#" in Path("results/s/claims.tex").read_text()
    draw_study(Path("results/s"))
    page = Path("results/s/summary.html").read_text()
    assert "<script" not in page and "http" not in page
    parts = [
        "&lt;script&gt;",
        "data:image/png",
        "seeds would probably settle it, 1 device-min more",
        "Adding seeds until a claim passes is no test",
        "We trained 3 seeds in one condition",
        f"{RECORD['settings']['training']['steps']} steps",
        "torch 2.13",
        "arXiv 2412.04619",
    ]
    places = [page.index(part) for part in parts]
    assert places == sorted(places)
