"""From real, tiny runs to tables: no objective needs code of its own."""

from pathlib import Path

import pandas as pd

from horseshoe import figures, load_grammar, load_tables
from horseshoe.models.objectives import OBJECTIVES


def test_every_objective_gets_the_same_tables_and_the_horseshoe(run_stages, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pairs = [pair for pair in load_grammar("tense").sample(30) if "PRESENT" in pair[0]]
    Path("mine.tsv").write_text("".join(f"{source}\t{target}\n" for source, target in pairs))
    sizes = {"train_rows": 300, "validation_rows": 20, "ood_rows": 30}
    run_stages(
        {
            "studies": ["s"],
            "seeds": 1,
            "data": {"task": "tense", "tests": {"mine": "mine.tsv"}, **sizes},
            "model": {"layers": 1, "width": 16, "heads": 2},
            "training": {"steps": 20, "warmup_steps": 0, "keep_steps": [10]},
            "evaluation": {"every": 10},
            "define": {"s": {"grid": {"training.objective": list(OBJECTIVES)}}},
        }
    )
    tables = load_tables("results/s")
    for name in ("ood", "mine"):
        runs = tables["runs"].query(f"eval_set == {name!r}").set_index("training.objective")
        assert list(runs.index) == list(OBJECTIVES)
        assert runs[["final_accuracy", "total_variation", "follows_linear"]].notna().all(axis=None)
        assert list(runs.index[runs.strict_accuracy.isna()]) == ["classify"]  # it writes nothing
    for run in tables["runs"].query("eval_set == 'ood'").itertuples():
        answers = pd.read_parquet(Path(run.folder, "predictions.parquet")).query("split == 'ood'")
        assert (run.full_accuracy, run.follows_linear) == (
            answers.correct.mean(),
            answers.linear.mean(),
        )
    assert set(figures.horseshoe(tables).data["training.objective"]) == set(OBJECTIVES)
    assert [axis.get_title() for axis in figures.accuracy(tables).axes] == [
        "OOD",
        "OOD, strict",
        "mine",
    ]
