import json

import pandas as pd
import pytest

from horseshoe.data.export import export_dataset
from horseshoe.data.store import write_dataset
from horseshoe.errors import HorseshoeError
from horseshoe.readers.pairs import read_pairs

SOURCES = ["gone", "the café , now", '"quoted"', "# a"]
TARGETS = ["", "a / b", '" x "', "a #"]


@pytest.fixture
def dataset(tmp_path):
    rows = pd.DataFrame({"source": SOURCES, "target": TARGETS, "label": [True, False] * 2})
    splits = {"train": rows, "ood": rows.drop(columns="label"), "none": rows[:0]}
    write_dataset(tmp_path / "data", splits, {"recipe": {}})
    return tmp_path / "data"


@pytest.mark.parametrize("form", ["tsv", "jsonl", "src-tgt"])
def test_round_trip(dataset, tmp_path, form):
    export_dataset(dataset, form, tmp_path / "out")
    extension = form.removesuffix("-tgt")
    for split in ("train", "ood"):
        stored = read_pairs(dataset / f"{split}.parquet")
        again = read_pairs(tmp_path / "out" / f"{split}.{extension}")
        assert [(r.source, r.target) for r in again] == [(r.source, r.target) for r in stored]
    assert (tmp_path / "out" / f"none.{extension}").read_text() == ""


def test_parallel_text_and_labels(dataset, tmp_path):
    files = {
        p.name: p.read_text().splitlines() for p in export_dataset(dataset, "src-tgt", tmp_path)
    }
    assert (files["train.src"], files["train.tgt"]) == (SOURCES, TARGETS)
    assert files["train.labels"] == ["Y", "n", "Y", "n"]
    assert "ood.labels" not in files
    first = export_dataset(dataset, "jsonl", tmp_path)[0].read_text().splitlines()[0]
    assert json.loads(first)["label"] is True


def test_invalid_input_is_explained(dataset, tmp_path):
    with pytest.raises(HorseshoeError, match="Did you mean 'jsonl'"):
        export_dataset(dataset, "json", tmp_path)
    with pytest.raises(HorseshoeError, match="not a finished dataset"):
        export_dataset(tmp_path, "tsv", tmp_path)
    with pytest.raises(HorseshoeError, match="cannot be written"):
        export_dataset(dataset, "tsv", dataset / "dataset.json")
