"""From real, tiny runs to tables and figures."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from horseshoe import HorseshoeError, jobs, load_model, load_tables
from horseshoe.data.store import read_split
from horseshoe.plan.plan import Plan

CONFIG = {
    "studies": ["s"],
    "seeds": 2,
    "data": {"train_rows": 300, "validation_rows": 20, "ood_rows": 60},
    "pairs": {"train_rows": 40, "validation_rows": 10, "test_rows": 10},
    "model": {"layers": 1, "width": 16, "heads": 2},
    "training": {"steps": 20, "warmup_steps": 0, "seeds_per_job": 2},
    "evaluation": {"every": 10},
}
EXPLODES = {"name": "explodes", "training": {"learning_rate": 1e30}}


@pytest.fixture
def run_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(**definition):
        plan = Plan(CONFIG | {"define": {"s": definition}})
        plan.write_orders()
        for order in plan.datasets.values():
            jobs.dataset(order.name)
        for job in plan.jobs():
            jobs.train(job.experiment, "0-1", "0", "")
        jobs.tables("s", "results/s/.tables")
        jobs.figures("s", "results/s/.figures")
        return load_tables("results/s")

    return run


def test_answer_shares_follow_from_the_predictions(run_study):
    runs = run_study()["runs"].query("seed == 1").set_index("eval_set")
    folder = Path(runs.folder["ood"])
    ood = read_split(next(Path("results/datasets").iterdir()), "ood")
    answers = (
        pd.read_parquet(folder / "predictions.parquet").query("split == 'ood'").answer.to_numpy()
    )
    gold = ood.target.str.split().str[0]
    for name, among in {
        "ood": ood.scored >= 0,
        "ood-object-type": ood.subtype == "object-type",
    }.items():
        row = runs.loc[name]
        assert row.hierarchical_answers == row.final_accuracy == (answers == gold)[among].mean()
        assert row.linear_answers == (answers == ood.rival)[among].mean()
        assert row.hierarchical_answers + row.linear_answers + row.neither_answers == pytest.approx(
            1
        )


@pytest.mark.parametrize(
    "more",
    [
        {"figures": ["accuracy_by_set", "breakdown", "examples", "dynamics", "diversity"]},
        {"kind": "translator"},
        {"kind": "acceptor", "pairs": {"negatives": "random"}},
    ],
)
def test_diverged_runs_are_shown_without_a_final_accuracy(run_study, more):
    tables = run_study(conditions=[EXPLODES, {"name": "fine"}], **more)
    runs = tables["runs"].query("eval_set == 'validation'")
    assert (
        list(runs.final_accuracy.isna())
        == list(runs.diverged_at.notna())
        == [True, True, False, False]
    )
    assert tables["notes"].note[0].startswith("2 of 4 runs diverged")
    assert run_study(conditions=[EXPLODES], **more)["runs"].final_accuracy.isna().all()


def test_different_grids_are_never_pooled_silently(run_study):
    notes = run_study(grid={"evaluation.every": [5, 10]})["notes"].note
    assert notes.str.contains("evaluated at different steps").any()


def test_later_formats_and_damaged_files_are_refused(run_study):
    folder = Path(run_study()["runs"].folder[0])
    (folder / "curves.parquet").write_bytes(b"PAR1")
    with pytest.raises(HorseshoeError, match=r"curves.parquet: missing or damaged. Delete"):
        jobs.tables("s", "stamp")
    (folder / "run.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(HorseshoeError, match="format version 2"):
        jobs.tables("s", "stamp")
    shutil.copy(folder / "run.json", folder / "weights.safetensors")
    with pytest.raises(HorseshoeError, match="not a horseshoe run"):
        load_model(folder)
