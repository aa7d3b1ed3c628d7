"""Runs each config of docs/recipes.md and docs/rounds.md at toy size."""

import re
from pathlib import Path

import pytest

import horseshoe
from horseshoe.plan.config import merge, read_configs

ROOT = Path(__file__).parents[1]
PAGES = "".join((ROOT / "docs" / name).read_text() for name in ("recipes.md", "rounds.md"))
FILES = dict(re.findall(r"^```\w+\n# (\S+)\n(.*?)^```", PAGES, re.M | re.S))
SMALL = {"seeds": 1, "data": {"train_rows": 100, "validation_rows": 8, "ood_rows": 8}}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.hub] * ("hf:" in text))
        for name, text in FILES.items()
        if name.endswith(".yaml")
    ],
)
def test_a_recipe_runs(name, tmp_path, monkeypatch, run_stages):
    monkeypatch.chdir(tmp_path)
    for file, text in FILES.items():
        text = text.replace("openai-community/gpt2", "distilbert/distilgpt2")
        Path(file).write_text(
            re.sub(r"\b(steps|every|validation_rows|ood_rows): \d+", r"\1: 2", text)
        )
    values = read_configs([ROOT / "config.yaml", Path(name)])
    (study,) = values["studies"]
    run_stages(merge(values, SMALL | {"training": {"steps": 2, "batch_size": 2}}))
    assert horseshoe.load_tables(f"results/{study}")["runs"].final_accuracy.notna().all()
