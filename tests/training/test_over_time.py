"""Kept steps, replays for them, probes over time, and a term of one's own in the loss."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import horseshoe
from horseshoe.errors import HorseshoeError
from horseshoe.plan.config import merge
from horseshoe.plan.jobs import Jobs
from horseshoe.plan.plan import Plan
from horseshoe.training import runs
from horseshoe.training.weights_file import kept_steps, read_weights, weights_path, write_weights

SMALL = {
    "studies": ["mine"],
    "seeds": 2,
    "data": {"train_rows": 200, "validation_rows": 10, "ood_rows": 10},
    "model": {"layers": 1, "width": 8, "heads": 2},
    "training": {"steps": 10, "warmup_steps": 2, "seeds_per_job": 2},
    "evaluation": {"every": 5},
    "define": {"mine": {}},
}
KEPT = {"training": {"keep_steps": {"every": 4}}}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def study(**definition):
    return merge(SMALL, {"define": {"mine": definition}})


def test_every_probe_is_read_at_each_kept_step_and_at_the_end(run_stages):
    Path("own.py").write_text(
        "def total(model, splits):\n    return model.module.embedding.weight.sum()\n"
    )
    probes = ["norms", "own.py:total", "interpolation", "attention", "tree-projection"]
    plan = run_stages(study(probes=probes, **KEPT))
    tables = horseshoe.load_tables("results/mine")
    readings, folder = tables["probes"], plan.studies["mine"].runs[1].folder
    for probe in probes:
        read = readings[readings.probe == probe]
        assert sorted(set(zip(read.step, read.final, strict=True))) == [
            (0, 0),
            (4, 0),
            (8, 0),
            (10, 1),
        ]
    assert tables["predictors"][["runs", "not_learned"]].sum(axis=1).eq(2).all()
    at_four, module = (
        readings.query("seed == 1 and step == 4"),
        horseshoe.load_model(folder, 4).module,
    )
    own = at_four.query("probe == 'own.py:total'").value.item()
    assert own == pytest.approx(module.embedding.weight.sum().item())
    norms = at_four.query("probe == 'norms'").set_index("layer").value
    for layer, part in {"": module, "decoder.0": module.decoder.layers[0]}.items():
        expected = torch.cat([weight.flatten() for weight in part.parameters()]).norm().item()
        assert norms[layer] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"training": {"backend": "torch"}},
        {"forks": {"steps": [3], "copies": 2}, "pretrain": {"training": {"steps": 3}}},
    ],
)
def test_kept_steps_that_are_asked_for_later_come_from_a_replay(more, run_stages, monkeypatch):
    def stored():
        paths = Path("results/runs").glob("*/*/weights*")
        return {str(path): path.read_bytes() for path in paths}

    later = merge(study(**more), {"define": {"mine": KEPT | {"probes": ["norms"]}}})
    plan = run_stages(study(**more))
    records = {run.folder: runs.read_record(Path(run.folder)) for run in plan.studies["mine"].runs}
    jobs = Jobs(Plan(later))
    assert not jobs.to_train and len(jobs.to_replay) == len(plan.studies["mine"].every_run)
    run_stages(later)
    jobs, replayed = Jobs(Plan(later)), stored()
    assert not jobs.to_replay and not jobs.to_score
    assert records == {folder: runs.read_record(Path(folder)) for folder in records}
    assert all(kept_steps(Path(folder)) == [0, 4, 8] for folder in records)
    shutil.rmtree("results")
    run_stages(later)
    assert stored() == replayed


def test_a_replay_takes_the_runs_own_engine_and_only_the_seeds_that_are_asked_for(run_stages):
    first, second = run_stages(study(training={"backend": "plain"})).studies["mine"].runs
    values = merge(SMALL, {"studies": ["mine", "one"], "define": {"one": KEPT | {"seeds": 1}}})
    run_stages(values)
    assert [kept_steps(Path(run.folder)) for run in (first, second)] == [[0, 4, 8], []]


def test_a_replay_that_ends_on_other_bits_gives_no_weights_and_is_not_repeated(run_stages):
    folder = Path(run_stages(SMALL).studies["mine"].runs[0].folder)
    model = read_weights(weights_path(folder))
    model.weights["embedding"][0, 0] += 1e-6
    write_weights(weights_path(folder), model)
    later = study(probes=["norms"], **KEPT)
    run_stages(later)
    tables = horseshoe.load_tables("results/mine")
    assert tables["probes"].groupby("seed").step.nunique().tolist() == [1, 4]
    assert tables["notes"].note.str.contains("did not end on the same bits").sum() == 1
    assert not kept_steps(folder) and not Jobs(Plan(later)).to_replay


def test_the_estimate_counts_kept_steps_and_probes():
    (plain,), (probed,) = (
        Plan(values).experiments.values() for values in (SMALL, study(probes=["heads"], **KEPT))
    )
    weights_mb = 4e-6 * 1732
    assert probed.cost.disk_mb - plain.cost.disk_mb == pytest.approx(3 * weights_mb, rel=0.05)
    assert plain.probing_seconds(0) == 0 and probed.probing_seconds(0) > 4 * plain.cost.pass_seconds


TERM = """
def term(module, tokens, logits, rows):
    assert logits.shape[:2] == tokens.shape and len(rows) == len(tokens)
    assert {check}
    return {scale} * module.embedding.weight.square().sum()
"""


@pytest.mark.parametrize("objective", ["language-model", "classify"])
def test_an_extra_term_is_trained_on_hashed_and_logged_apart(objective, run_stages):
    def trained(scale):
        # A classifier is given only scored rows, and reads just their sources.
        lengths = "(tokens > 0).sum(1).tolist() == (rows.source.str.count(' ') + 1).tolist()"
        check = f"(rows.scored >= 0).all() and {lengths}" if objective == "classify" else True
        Path("term.py").write_text(TERM.format(scale=scale, check=check))
        training = {"extra_loss": "term.py:term"} if scale is not None else {"backend": "plain"}
        plan = run_stages(study(seeds=1, training=training | {"objective": objective}))
        folder = Path(plan.studies["mine"].runs[0].folder)
        embedding = read_weights(weights_path(folder)).weights["embedding"]
        return folder, embedding, horseshoe.load_tables("results/mine")["curves"].query("step == 5")

    without, zero, strong = map(trained, (None, 0, 10))
    assert len({without[0], zero[0], strong[0]}) == 3 and "extra_loss" not in without[2]
    np.testing.assert_array_equal(without[1], zero[1])
    assert np.square(strong[1]).sum() < np.square(zero[1]).sum()
    assert strong[2].extra_loss.iloc[0] == pytest.approx(10 * np.square(strong[1]).sum(), rel=0.1)
    assert strong[2].loss.iloc[0] == pytest.approx(zero[2].loss.iloc[0], rel=0.1)


@pytest.mark.parametrize(
    "result", ["logits.sum().item()", "logits.sum().detach()", "logits", "1 / 0"]
)
def test_a_term_that_cannot_be_trained_on_is_refused(result, run_stages):
    Path("term.py").write_text(f"def term(module, tokens, logits, rows):\n    return {result}\n")
    with pytest.raises(HorseshoeError, match=r"term.py:term (gave|fails)"):
        run_stages(study(training={"extra_loss": "term.py:term"}))


def test_a_branch_changes_the_options_of_a_plain_optimiser(run_stages):
    branches = [{"name": "same"}, {"name": "other", "training": {"beta1": 0.1}}]
    plain = {"model": {"type": "gru"}, "training": {"objective": "seq2seq"}}
    values = study(seeds=1, **plain, forks={"steps": [3], "branches": branches})
    plan = run_stages(values, tables=False)
    parent, same, other = (
        pd.read_parquet(Path(run.folder, runs.CURVES)).eval_loss.iloc[-1]
        for run in plan.studies["mine"].every_run
    )
    assert parent == same != other
