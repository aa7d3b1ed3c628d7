"""`data.tokens: characters`, from the files to a trained model."""

from itertools import product
from pathlib import Path

import pandas as pd
import pytest

from horseshoe import load_model, load_tables
from horseshoe.data.export import export_dataset
from horseshoe.data.store import read_split
from horseshoe.errors import HorseshoeError
from horseshoe.plan.plan import Plan

FILES = {name: f"{name}.csv" for name in ("train", "validation", "ood")}
DATA = {"task": None, "files": FILES, "tokens": "characters"}


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, header, rows):
    Path(f"{name}.csv").write_text("\n".join([header, *rows]) + "\n", encoding="utf-8")


def config(score, **study):
    return {
        "studies": ["s"],
        "seeds": 1,
        "data": DATA | {"score": score},
        "model": {"layers": 2, "width": 32, "heads": 4, "dropout": 0, "positions": "learned"},
        "training": {"steps": 600, "batch_size": 32, "warmup_steps": 50, "learning_rate": 0.003},
        "define": {"s": study},
    }


def test_a_model_learns_to_inflect_and_takes_unsplit_text(run_stages):
    stems = ["".join(letters) for letters in product("abcdeé", repeat=3)]
    rows = [f"{stem},{stem}d up" for stem in stems]
    write("train", "source,target", [row for n, row in enumerate(rows) if n % 23 > 1])
    write("validation", "source,target", rows[::23])
    write("ood", "source,target,rival", [f"{row},{row[:3]} up" for row in rows[1::23]])
    write("test", "source,target", [rows[1], rows[2], "zab,zabd up"])
    study = {"data": {"tests": {"more": "test.csv"}}, "forks": {"steps": [500], "copies": 1}}
    plan = run_stages(config("exact", **study))

    runs = load_tables("results/s")["runs"].set_index("eval_set")
    assert runs.full_accuracy.to_dict() == {"validation": 1, "ood": 1, "more": 1}
    assert runs.follows_linear["ood"] == 0
    for run in plan.studies["s"].every_run:
        assert len(pd.read_parquet(run.tests["more"])) == 1
        model = load_model(run.folder)
        assert model.translate("aab") == "aabd up"
        assert model.translate("aae\u0301") == "aaéd up"
        assert next(iter(model.next_words("aab", "aabd "))) == "u"

    folder = Path("results/datasets", *plan.datasets)
    assert "a a b ␣ u p" in set(read_split(folder, "ood").rival)
    export_dataset(folder, "tsv", Path("out"))
    assert "aab\taabd up" in Path("out/ood.tsv").read_text().splitlines()
    export_dataset(folder, "jsonl", Path("out"))
    assert '"rival":"aab up"' in Path("out/ood.jsonl").read_text()


def test_unsplit_words_get_the_characters_hint_even_in_a_tiny_dataset(make):
    write("train", "source,target", ["florp,florped", "snib,snibbed", "wug,wugged"])
    write("validation", "source,target", ["grel,grelled", "tromp,tromped"])
    write("ood", "source,target", ["plim,plimmed"])
    with pytest.raises(HorseshoeError, match=r"set `data\.tokens: characters`"):
        make(task=None, files=FILES, score="exact")
    assert list(make(**DATA, score="exact")[-1].target) == ["p l i m m e d"]


def test_a_foil_differs_in_one_character(make):
    write("train", "sentence", ["he runs", "we run", "he sang"])
    write("validation", "good,bad", ["we sang,we sung"])
    write("ood", "good,bad", ["he sews,he saws"])
    *_, validation, ood = make(**DATA, score="minimal-pair")
    assert ood[["target", "scored", "foil"]].to_numpy().tolist() == [["h e ␣ s e w s", 4, "a"]]
    assert list(validation.foil) == ["u"]


@pytest.mark.parametrize(
    ("row", "message"),
    [("a␣b,b", "ood.csv:2: has '␣'"), ("a" * 501 + ",b", "ood.csv:2: .* 501 characters")],
)
def test_text_that_cannot_be_split_is_refused(row, message):
    write("train", "source,target", ["ab,ba", "ba,ab"])
    write("validation", "source,target", ["aa,aa"])
    write("ood", "source,target", [row])
    with pytest.raises(HorseshoeError, match=message):
        Plan(config("exact"))
