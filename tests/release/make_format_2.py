"""Made format-2.tar.xz. Run it in an empty folder, with commit 912267f installed.

The archive holds the project and answers.json. The presets, figures and HTML are left out, for
their size.
"""

import itertools
import json
import random
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from horseshoe.pipeline import stages

import horseshoe
from horseshoe.training.job import Trainer

CONFIG = """\
studies: [task, files, gru, own, translate, accept]
seeds: 1
data: {train_rows: 200, validation_rows: 10, ood_rows: 20}
pairs:
  {train_rows: 100, validation_rows: 10, test_rows: 10, train_lengths: [2, 5], test_lengths: [4, 6]}
model: {layers: 1, width: 8, heads: 2, feed_forward: 16}
training: {steps: 200, warmup_steps: 10, learning_rate: 1e-2, seeds_per_job: 2}
evaluation: {every: 50}
define:
  task:
    seeds: 2
    data: {tests: {extra: extra.tsv}}
    training: {keep_steps: [100]}
    forks: {steps: [150], copies: 2}
    probes: [attention, heads, interpolation, "mine.py:size"]
  files:
    data: &files {task: null, files: {train: train.csv, validation: validation.csv, ood: ood.csv}}
    training: {objective: classify}
  gru: {data: *files, model: {type: gru}}
  own:
    data: *files
    model: {type: "mine.py:Elman", options: {width: 8, scale_file: scale.txt}}
    training: {optimizer: SGD, optimizer_options: {momentum: 0.9}}
  translate: {kind: translator}
  accept: {kind: acceptor, pairs: {negatives: random, near_miss_rows: 4}}
  leaked: # training has five of its OOD rows
    data: {task: null, files: {train: leaked.csv, validation: validation.csv, ood: ood.csv}}
    training: {objective: classify}
  cut:
    training: {steps: 40, precision: float64, checkpoint_minutes: 0}
    evaluation: {every: 10}
  cut-gru:
    data: *files
    model: {type: gru}
    training: {steps: 40, precision: float64, checkpoint_minutes: 0}
    evaluation: {every: 10}
"""
CODE = """\
from pathlib import Path

from torch import nn


class Elman(nn.Module):
    def __init__(self, vocabulary_size, width, scale_file):
        super().__init__()
        self.scale = float((Path(__file__).parent / scale_file).read_text())
        self.embedding = nn.Embedding(vocabulary_size, width)
        self.rnn = nn.RNN(width, width, batch_first=True)
        self.output = nn.Linear(width, vocabulary_size)

    def forward(self, tokens):
        return self.output(self.rnn(self.scale * self.embedding(tokens))[0])


def size(model, splits):
    return sum(weight.square().sum() for weight in model.module.parameters())
"""
QUESTIONS = [
    ("the yak who doesn't sleep does swim . quest", "does the yak who doesn't sleep swim ?"),
    ("my newts that do wait don't smile . quest", "don't my newts that do wait smile ?"),
]
PAIRS = horseshoe.load_grammar("G").sample(4, length=4)
FINISHED = ["task", "files", "gru", "own", "translate", "accept", "leaked"]
CUT = ["cut", "cut-gru"]
CUT_STEP = 20


def run(program, *words):
    subprocess.run([Path(sys.executable).parent / program, *words], check=True)


def write_files():
    nouns, auxiliaries, verbs = ["yak", "newt", "owl", "cat"], ["can", "will"], ["swim", "wait"]
    plain = [
        f"the {n} {a} {v} near the {m},{a} the {n} {v} near the {m}"
        for n, a, v, m in itertools.product(nouns, auxiliaries, verbs, nouns)
    ]
    embedded = [
        (f"the {n} who {b} {w} {a} {v},{a} the {n} who {b} {w} {v}", b)
        for n, a, v, b, w in itertools.product(nouns, auxiliaries, verbs, auxiliaries, verbs)
        if a != b
    ]
    random.Random(0).shuffle(plain)
    train = [*plain[10:], "the yak can see the owl who will wait,can the yak see the owl"]
    tables = {
        "train": ["source,target", *train],
        "validation": ["source,target", *plain[:10]],
        "ood": ["source,target,rival", *map(",".join, embedded)],
        "leaked": ["source,target", *train, *(pair for pair, _ in embedded[:5])],
    }
    for name, lines in tables.items():
        Path(f"{name}.csv").write_text("\n".join(lines) + "\n")
    Path("extra.tsv").write_text("".join(f"{source}\t{target}\n" for source, target in QUESTIONS))
    Path("mine.py").write_text(CODE)
    Path("scale.txt").write_text("0.5\n")
    Path("config.yaml").write_text(CONFIG)


def answers(study):
    folder = horseshoe.load_tables(f"results/{study}")["runs"].folder[0]
    model = horseshoe.load_model(folder)
    if study == "translate":
        asked = {"translate": [[source] for source, _ in PAIRS]}
    elif study == "accept":
        asked = {"accepts": [[s, t] for s, _ in PAIRS for _, t in PAIRS]}
    elif study == "task":
        asked = {"translate": [[source] for source, _ in QUESTIONS], "next_words": [["the yak"]]}
    else:
        asked = {"next_words": [["the yak who can swim will wait"]]}
    calls = [[name, a, getattr(model, name)(*a)] for name, each in asked.items() for a in each]
    return {"folder": str(Path(folder).relative_to(Path.cwd())), "kind": model.kind, "calls": calls}


def save_and_stop(self, engine, group, keeping, save=Trainer._save):
    save(self, engine, group, keeping)
    if group[0].step >= CUT_STEP:
        raise KeyboardInterrupt


def cut_off(study):
    """Notes how the study's run ends, then trains it again and stops it at a checkpoint."""
    tables = horseshoe.load_tables(f"results/{study}")
    folder = Path(tables["runs"].folder[0]).relative_to(Path.cwd())
    shutil.rmtree(folder)
    shutil.rmtree(f"results/{study}")
    Trainer._save = save_and_stop
    try:
        stages.train(folder.parent.name, "0", "0", "log")
    except KeyboardInterrupt:
        return {"folder": str(folder), "eval_loss": list(tables["curves"].eval_loss)}


def without_owner(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


run("horseshoe", "init", ".")
write_files()
studies = [*FINISHED, *CUT]
targets = [f"results/{study}/runs.parquet" for study in studies]
run("snakemake", "--cores", "2", *targets, "--config", f"studies=[{','.join(studies)}]")
found = {study: answers(study) for study in FINISHED} | {study: cut_off(study) for study in CUT}
Path("answers.json").write_text(json.dumps(found, indent=1) + "\n")
for folder in ("results/logs", ".snakemake", "workflow"):
    shutil.rmtree(folder)
for path in Path("results").rglob("*.lock"):
    path.unlink()
members = sorted(Path().iterdir())
with tarfile.open("format-2.tar.xz", "w:xz") as archive:
    for path in members:
        archive.add(path, filter=without_owner)
