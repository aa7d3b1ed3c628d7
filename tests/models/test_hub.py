"""Fine-tuning a Hugging Face model, against that library's own results."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import horseshoe
from horseshoe.data.store import read_split
from horseshoe.errors import HorseshoeError
from horseshoe.plan.plan import Plan

transformers = pytest.importorskip("transformers", reason="needs the extra `hf`")
NAME = "distilbert/distilgpt2"


def config(name, rows=12, **training):
    return {
        "studies": ["tuned"],
        "seeds": 1,
        "data": {"train_rows": 60, "validation_rows": rows, "ood_rows": rows},
        "model": {"type": f"hf:{name}"},
        "training": {"steps": 2, "batch_size": 2, "warmup_steps": 0} | training,
        "evaluation": {"validation_rows": 2, "ood_rows": 2},
        "define": {"tuned": {}},
    }


@pytest.fixture(scope="module")
def tokenizer():
    try:
        return transformers.AutoTokenizer.from_pretrained(NAME)
    except OSError:
        pytest.skip(f"{NAME} cannot be downloaded")


@pytest.fixture
def tiny(tokenizer, tmp_path, monkeypatch):
    """A folder with a small random model that has GPT-2's tokenizer."""
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    sizes = transformers.GPT2Config(n_embd=8, n_layer=1, n_head=1, initializer_range=0.5)
    transformers.GPT2LMHeadModel(sizes).save_pretrained("tiny")
    tokenizer.save_pretrained("tiny")
    return "tiny"


@pytest.mark.hub
def test_distilgpt2_is_pinned_tuned_and_decodes_as_its_own_generate(
    tokenizer, run_stages, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    plan = run_stages(config(NAME, rows=2, learning_rate=1e-5))
    folder = Path(plan.studies["tuned"].runs[0].folder)
    record = json.loads((folder / "run.json").read_text())
    assert re.fullmatch("[0-9a-f]{40}", record["settings"]["model"]["revision"])
    assert record["parameters"] == 81_912_576
    model, published = horseshoe.load_model(folder), transformers.AutoModelForCausalLM
    before, after = (
        m.lm_head.weight for m in (published.from_pretrained(NAME), model.module.model)
    )
    assert 0 < (before - after).abs().max() < 1e-3

    source = "the yak who doesn't sleep does swim . quest"
    ids = torch.tensor([[tokenizer.bos_token_id, *tokenizer.encode(f" {source}")]])
    assert model.encode(source) == ids[0].tolist()
    theirs = model.module.model.generate(ids, max_new_tokens=8, do_sample=False)[0, ids.shape[1] :]
    (ours,) = model._objective.generate(model._model, [ids[0, 1:].tolist()], 1, 8)
    assert ours == [token for token in theirs.tolist() if token != tokenizer.eos_token_id]


@pytest.mark.parametrize("task", ["question", "tense", "agreement"])
def test_a_word_of_several_tokens_competes_by_its_total_log_probability(
    task, tiny, tokenizer, run_stages
):
    values = config(tiny, rows=4)
    values["data"]["task"] = task
    plan = run_stages(values)
    folder = Path(plan.studies["tuned"].runs[0].folder)
    dataset = Path("results/datasets", plan.dataset_of(str(folder)))
    described = json.loads((dataset / "dataset.json").read_text())
    module, rows = horseshoe.load_model(folder).module.model, read_split(dataset, "ood")

    def total(before, word):
        context = [tokenizer.bos_token_id, *tokenizer.encode(f" {before}")]
        ids = torch.tensor([context + tokenizer.encode(f" {word}")])
        with torch.no_grad():
            logits = module(ids).logits[0, len(context) - 1 : -1]
        return logits.log_softmax(-1).gather(1, ids[0, len(context) :, None]).sum()

    expected, several = [], False
    for row in rows.itertuples():
        words = row.target.split()
        before = " ".join([*row.source.split(), *words[: row.scored]])
        rivals = described["choices"] or described["vocabulary"]
        rivals = [row.foil, words[row.scored]] if task == "agreement" else rivals
        expected.append(max(rivals, key=lambda word: total(before, word)))
        several |= any(len(tokenizer.encode(f" {word}")) > 1 for word in rivals)
    answers = pd.read_parquet(folder / "predictions.parquet").query("split == 'ood'")
    assert list(answers.answer) == expected and (several or task == "agreement")


def test_a_folder_counts_by_its_files_and_must_hold_safetensors(tiny, run_stages):
    from horseshoe.models import hub

    first = set(Plan(config(tiny)).experiments)
    weights = Path(tiny, "model.safetensors")
    torch.save({"weight": torch.tensor(np.ones(1))}, Path(tiny, "pytorch_model.bin"))
    weights.unlink()
    hub._revision.cache_clear()
    assert set(Plan(config(tiny)).experiments) != first
    with pytest.raises(HorseshoeError, match=r"cannot be loaded.*safetensors"):
        run_stages(config(tiny))


def test_an_objective_that_it_cannot_have_is_refused(tiny):
    with pytest.raises(HorseshoeError, match="language-model or target-only"):
        Plan(config(tiny, objective="classify"))
