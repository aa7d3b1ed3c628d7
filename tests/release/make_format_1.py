"""Made `project` and answers.json: run it in an empty folder, with commit 38c3208 installed.

The presets, figures and HTML were then left out, for their size.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import horseshoe
from horseshoe import jobs
from horseshoe.training.job import Job

CONFIG = """\
studies: [own, translate, accept]
seeds: 2
data: {task: passive.yaml, train_rows: 200, validation_rows: 10, ood_rows: 20}
pairs:
  {train_rows: 100, validation_rows: 10, test_rows: 10, train_lengths: [2, 5], test_lengths: [4, 6]}
model: {layers: 1, width: 8, heads: 2, feed_forward: 16}
training: {steps: 300, warmup_steps: 10, learning_rate: 1e-2, seeds_per_job: 2}
evaluation: {every: 100}
define:
  own:
    data: {files: {ood: ood.tsv}}
    training: {keep_steps: [100]}
  translate: {kind: translator, seeds: 1}
  accept: {kind: acceptor, seeds: 1, pairs: {negatives: random, near_miss_rows: 4}}
  cut:
    seeds: 1
    data: {task: question}
    training: {steps: 40, precision: float64, checkpoint_minutes: 0}
    evaluation: {every: 10}
"""
OOD = [
    (f"{subject} {verb} {thing} . passiv", f"{thing} {be} {verb} by {subject} .")
    for subject, verb, thing, be in [
        ("the yak near my newt", "amused", "the raven", "was"),
        ("my newts behind the yak", "admired", "your zebras", "were"),
    ]
]
PAIRS = horseshoe.load_grammar("G").sample(4, length=4)


def run(program, *words):
    subprocess.run([Path(sys.executable).parent / program, *words], check=True)


def answers(study):
    runs = horseshoe.load_tables(f"results/{study}")["runs"]
    model = horseshoe.load_model(runs.folder[0])
    if study == "own":
        asked = {"translate": [[source] for source, _ in OOD], "next_words": [["the yak"]]}
    elif study == "translate":
        asked = {"translate": [[source] for source, _ in PAIRS]}
    else:
        asked = {"accepts": [[s, t] for s, _ in PAIRS for _, t in PAIRS]}
    calls = [[name, a, getattr(model, name)(*a)] for name, each in asked.items() for a in each]
    return {"folder": runs.folder[0], "kind": model.kind, "calls": calls}


def save_and_stop(self, engine, group, keeping, save=Job._save):
    save(self, engine, group, keeping)
    if group[0].step >= 25:
        raise KeyboardInterrupt


run("horseshoe", "init", ".")
tutorial = (Path(horseshoe.__file__).parents[2] / "docs" / "tutorial.md").read_text()
for name, text in re.findall(r"`([\w.-]+)`:\n\n```\w*\n(.*?)```", tutorial, re.S)[:3]:
    Path(name).write_text(text)
Path("ood.tsv").write_text("".join(f"{source}\t{target}\n" for source, target in OOD))
Path("config.yaml").write_text(CONFIG)
run("snakemake", "--cores", "2")
run("snakemake", "--cores", "2", "--config", "studies=[cut]")
found = {study: answers(study) for study in ("own", "translate", "accept")}

# Note how the last run ends, then train it again and stop it at a checkpoint.
tables = horseshoe.load_tables("results/cut")
found["cut"] = {"folder": tables["runs"].folder[0], "eval_loss": list(tables["curves"].eval_loss)}
Path("answers.json").write_text(json.dumps(found, indent=1) + "\n")
for folder in ("results/cut", found["cut"]["folder"], "results/logs", ".snakemake"):
    shutil.rmtree(folder)
for path in [*Path("results").glob("*/figures/*"), *Path("results").rglob(".lock")]:
    path.unlink()
Job._save = save_and_stop
jobs.main("train", Path(found["cut"]["folder"]).parent.name, "0", "0", "log")
