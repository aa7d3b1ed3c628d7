import pandas as pd
import pytest

from horseshoe.data import dataset as task_dataset
from horseshoe.data.pairs import dataset as pair_dataset
from horseshoe.data.pairs.settings import PairSettings
from horseshoe.data.settings import DataSettings
from horseshoe.data.store import write_dataset
from horseshoe.training.job import Trainer
from horseshoe.training.settings import RunSettings

LETTERS = ["a", "b", "c", "d"]


def write_rows(folder, splits, **facts):
    frames = {name: pd.DataFrame(rows) for name, rows in splits.items()}
    facts = {"recipe": {"task": None}, "vocabulary": LETTERS, "warnings": [], **facts}
    write_dataset(folder, frames, facts)


def reversals(folder):
    """Reverse three letters. Some training rows copy them instead, as the rival does."""
    sources = [(x, y, z) for x in LETTERS for y in LETTERS for z in LETTERS]
    rows = [
        {"source": " ".join(s), "target": " ".join(s[::-1]), "scored": 0}
        | {"rival": " ".join(s), "rival:unknown": "z"}
        for s in sources
    ]
    same = [row for row in rows if row["source"] == row["target"]]
    others = [row for row in rows if row not in same]
    splits = {
        "train": same + others[::6] + [row | {"target": row["rival"]} for row in others[2::6]],
        "validation": same,
        "ood": others[::2],
        "far": others[1::2],
    }
    rivals = {"copy": "rival", "unknown": "rival:unknown"}
    write_rows(folder, splits, score="exact", ood=["ood", "far"], rivals=rivals)


def echoes(folder):
    """Lone sentences whose third word repeats the first. Training rows are not scored."""
    rows = [
        {"source": "", "target": f"{x} {y} {x} d", "scored": 2, "foil": y, "rival": y}
        for x in LETTERS
        for y in LETTERS
        if x != y
    ]
    splits = {"train": [row | {"scored": -1} for row in rows], "validation": rows, "ood": rows[:5]}
    write_rows(folder, splits, score="minimal-pair", ood=["ood"], rivals={"linear": "rival"})


@pytest.fixture(scope="session")
def datasets(tmp_path_factory):
    """A folder with a dataset for each score, under its name."""
    folder = tmp_path_factory.mktemp("datasets")
    recipe = DataSettings(train_rows=100, validation_rows=30, ood_rows=40)
    task_dataset.build(recipe, folder / "first-word")
    sizes = {"train_rows": 200, "validation_rows": 20, "test_rows": 20}
    sizes |= {"train_lengths": (2, 6), "test_lengths": (4, 7)}
    pair_dataset.build(PairSettings(**sizes), folder / "valid")
    pair_dataset.build(PairSettings(negatives="G6", **sizes), folder / "label")
    reversals(folder / "exact")
    echoes(folder / "minimal-pair")
    return folder


@pytest.fixture(scope="session")
def make_job(datasets):
    def make(folder, seeds=(0, 1), score="first-word", every=10, model=None, **training):
        settings = RunSettings(
            model={"layers": 1, "width": 16, "heads": 2} | (model or {}),
            training={"steps": 45, "warmup_steps": 5} | training,
            evaluation={"every": every},
        )
        return Trainer(settings, datasets / score, folder, list(seeds))

    return make


@pytest.fixture
def own_code(tmp_path, monkeypatch):
    """A working folder with a user's model and optimiser in it."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own_parts.py").write_text("WIDTH = 8\n")
    (tmp_path / "own.py").write_text(OWN_CODE)
    return tmp_path


OWN_CODE = """\
import torch
from torch import nn

from own_parts import WIDTH


class Bag(nn.Module):
    def __init__(self, vocabulary_size, fault=None):
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, WIDTH)
        self.dropout = nn.Dropout(0.2)
        self.norm = nn.BatchNorm1d(WIDTH)
        self.out = nn.Linear(WIDTH, vocabulary_size)
        self.fault = fault
        if fault == "hidden-leak":
            nn.init.zeros_(self.out.weight)

    def forward(self, tokens):
        x = self.dropout(self.embedding(tokens))
        x = x + x.cumsum(1) / 4
        if self.fault in ("leak", "hidden-leak"):
            x = x + x.mean(1, keepdim=True)
        if self.fault == "batch-norm":
            x = self.norm(x.mT).mT
        if self.fault == "length":
            x = x / tokens.shape[1]
        if self.fault == "crash":
            x = x[:, :, :3] @ x
        logits = self.out(x)
        return {"shape": logits[:, -1], "tuple": (logits, x)}.get(self.fault, logits)


def two_rates(parameters, lr, slow=0.1):
    first, *rest = parameters
    groups = [{"params": [first], "lr": slow * lr}, {"params": rest}]
    return torch.optim.SGD(groups, lr=lr, momentum=0.9)
"""
