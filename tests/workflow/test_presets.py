"""Every study from end to end, and a user's own."""

import base64
import re

import pandas as pd
import pytest

from horseshoe import load_model, load_tables
from horseshoe.analysis.settings import FIGURES
from horseshoe.plan.conditions import builtin_studies

ODD_NAME = "=1+1 $(touch pwned) <b>{x}</b> $5 'é'"


def test_the_smoke_preset_runs_every_study(new_project):
    project, preset = new_project(), ["--configfile", "workflow/presets/smoke.yaml"]
    project.snakemake(*preset)
    for study in builtin_studies():
        folder = project.folder / "results" / study
        tables = load_tables(folder)
        assert tables["curves"].accuracy.between(0, 1).all()
        assert set(tables["runs"].seed) == {0, 1}
        assert len(tables["claims"]) and tables["claims"].value.notna().any(), study
        assert (folder / "figures" / "horseshoe.pdf").read_bytes().startswith(b"%PDF")
    acceptor = load_tables(project.folder / "results" / "acceptor")
    assert {"near-miss", "near-miss-short", "test"} <= set(acceptor["runs"].eval_set)
    assert (acceptor["runs"].query("eval_set == 'near-miss'").count_check == 0.5).all()
    assert set(acceptor["bootstrap"].second) == {"count_check", "unigrams", "bigrams"}
    distances = load_tables(project.folder / "results" / "memorisation")["templates"]
    least = distances.pivot_table("distance", "template", "condition")
    assert (least["diversity-5"] <= least["diversity-1"]).all()
    assert project.pending(*preset) == {}

    project.snakemake("--report", "report.html", *preset)
    report = (project.folder / "report.html").read_text()
    assert all(f"{name}.png" in report for names in FIGURES.values() for name in names)
    assert not re.search(r'(src|href)="https?://', report.partition("<script")[0])


@pytest.mark.parametrize("preset", ["laptop", "paper"])
def test_the_larger_presets_plan_every_study(new_project, preset):
    pending = new_project().pending("--configfile", f"workflow/presets/{preset}.yaml")
    assert pending["tables"] == pending["figures"] == len(builtin_studies())


def test_a_users_own_task_serves_every_kind_of_study_and_names_stay_text(new_project):
    project = new_project()
    own, code = project.folder / "my task", project.folder / "workflow" / "horseshoe"
    own.mkdir()
    for name, source in {"own.scfg": "passive.scfg", "rival.scfg": "passive-linear.scfg"}.items():
        (own / name).write_text((code / "grammar" / "builtin" / source).read_text())
    description = (code / "data" / "tasks" / "passive.yaml").read_text()
    description = description.replace("passive-linear", "rival.scfg").replace(
        ": passive", ": own.scfg"
    )
    (own / "task.yaml").write_text(description)
    sizes = {
        "train_rows": 60,
        "validation_rows": 20,
        "test_rows": 20,
        "grammar": "my task/own.scfg",
    }
    pairs = {"pairs": sizes | {"train_lengths": [7, 10], "test_lengths": [11, 13]}, "seeds": 1}
    studies = {
        "my study": {
            "question": "<script>alert(1)</script>",
            "data": {"task": "my task/task.yaml", "seed": None},
            "conditions": [{"name": ODD_NAME, "data": {"diversity": 2}}],
            "figures": ["accuracy_by_set", "breakdown", "diversity", "distance"],
        },
        "translate": pairs | {"kind": "translator"},
        "accept": {
            **pairs,
            "kind": "acceptor",
            "conditions": [{"name": "swaps", "pairs": {"negatives": "near-miss"}}],
        },
    }
    project.shrink(studies=list(studies), define=studies).snakemake()
    results = project.folder / "results" / "my study"
    runs = load_tables(results)["runs"]
    assert set(runs.condition) == {ODD_NAME} and not list(project.folder.rglob("pwned"))
    assert set(pd.read_csv(results / "runs.csv").condition) == {f"'{ODD_NAME}"}
    assert len({folder.split("/")[2] for folder in runs.folder}) == 2  # a dataset for each seed
    assert "was" in load_model(project.folder / runs.folder[0]).next_words("the yak")

    project.snakemake("--report", "report.html")
    report = (project.folder / "report.html").read_text()
    pages = [
        base64.b64decode(page).decode()
        for page in re.findall(r"data:text/html;[^,]*,([\w+/=]+)", report)
    ]
    assert any("&lt;b&gt;{x}&lt;/b&gt;" in page for page in pages)
    assert not any("<script>alert" in text or "<b>{x}" in text for text in [report, *pages])
