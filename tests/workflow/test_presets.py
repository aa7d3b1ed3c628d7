"""Every study from end to end, and a user's own."""

import base64
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from horseshoe import load_model, load_tables
from horseshoe.figures.study import draw_figure
from horseshoe.plan.conditions import builtin_studies
from horseshoe.plan.config import merge, read_configs

ROOT = Path(__file__).parents[2]
ODD_NAME = "=1+1 $(touch pwned) <b>{x}</b> $5 'é'"


@pytest.fixture(scope="module")
def smoke_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("smoke")


@pytest.mark.parametrize("study", builtin_studies())
def test_the_smoke_preset_runs_a_study(smoke_folder, monkeypatch, run_stages, study):
    monkeypatch.chdir(smoke_folder)
    values = read_configs([ROOT / "config.yaml", ROOT / "workflow/presets/smoke.yaml"])
    assert study in values["studies"]
    # Forty steps teach nothing, so every run is counted as learned, and the claims are computed.
    values = merge(values, {"studies": [study], "define": {study: {"learned_above": 0}}})
    (planned,) = run_stages(values).studies.values()
    tables = load_tables(f"results/{study}")
    assert tables["curves"].accuracy.between(0, 1).all()
    assert set(tables["runs"].seed) == {0, 1}
    assert len(tables["claims"]) and tables["claims"].value.notna().any()
    Path("quick.rc").write_text("pdf.fonttype: 3")  # Embedding TrueType takes half of the time.
    # The figures that every study has are drawn in other tests.
    for name in {"horseshoe", *planned.figures} - {
        "total_variation",
        "accuracy",
        "curves",
        "answers",
    }:
        draw_figure(Path("results", study), name, Path("quick.rc"))
        assert len(pd.read_csv(f"results/{study}/figures/{name}.csv")), name
        pixels = np.array(Image.open(f"results/{study}/figures/{name}.png").convert("L"))
        assert min(pixels[[0, -1]].min(), pixels[:, [0, -1]].min()) == 255, f"{name} is cut off"
    if study == "acceptor":
        assert {"near-miss", "near-miss-short", "test"} <= set(tables["runs"].eval_set)
        assert (tables["runs"].query("eval_set == 'near-miss'").count_check == 0.5).all()
        assert set(tables["bootstrap"].second) == {"count_check", "unigrams", "bigrams"}
    if study == "memorisation":
        least = tables["templates"].pivot_table("distance", "template", "condition")
        assert (least["diversity-5"] <= least["diversity-1"]).all()


@pytest.mark.parametrize("preset", ["laptop", "paper"])
def test_the_larger_presets_plan_every_study(new_project, preset):
    project = new_project()
    output = project.snakemake("-n", "--configfile", f"workflow/presets/{preset}.yaml")
    assert project.job_counts(output)["tables_of_study"] == len(builtin_studies())
    assert "Warning" not in output


@pytest.fixture(scope="module")
def own_project(new_project):
    project = new_project()
    own, code = project.folder / "my task", project.folder / "workflow" / "horseshoe"
    own.mkdir()
    for name, source in {"own.scfg": "passive.scfg", "rival.scfg": "passive-linear.scfg"}.items():
        (own / name).write_text((code / "grammar" / "builtin" / source).read_text())
    description = (code / "data" / "tasks" / "passive.yaml").read_text()
    description = description.replace("passive-linear", "rival.scfg")
    (own / "task.yaml").write_text(description.replace("grammar: passive", "grammar: own.scfg"))
    study = {
        "question": "Why <script>alert(1)</script>?",
        "data": {"task": "my task/task.yaml", "seed": None},
        "conditions": [{"name": ODD_NAME, "data": {"diversity": 2}}],
        "claims": [{"claim": "It is hierarchical", "statistic": "mean", "above": 0.9}],
    }
    project.shrink(studies=["my study"], define={"my study": study}).snakemake()
    project.snakemake("--report", "report.html")
    return project


def test_a_users_own_task_runs_and_names_stay_text(own_project):
    results = own_project.folder / "results" / "my study"
    runs = load_tables(results)["runs"]
    assert set(runs.condition) == {ODD_NAME} and not list(own_project.folder.rglob("pwned"))
    assert set(pd.read_csv(results / "runs.csv").condition) == {f"'{ODD_NAME}"}
    assert len({Path(folder).parent for folder in runs.folder}) == 2  # a dataset for each seed
    assert "was" in load_model(runs.folder[0]).next_words("the yak")
    report = (own_project.folder / "report.html").read_text()
    encoded = re.findall(r"data:text/html;[^,]*,([\w+/=]+)", report)
    pages = [base64.b64decode(page).decode() for page in encoded]
    assert any("&lt;b&gt;{x}&lt;/b&gt;" in page for page in pages)
    assert not any("<script>alert" in text or "<b>{x}" in text for text in [report, *pages])


@pytest.mark.parametrize(
    "kind",
    [{"kind": "translator"}, {"kind": "acceptor", "pairs": {"negatives": "near-miss"}}],
    ids=str,
)
def test_a_users_own_grammar_gives_pairs(own_project, monkeypatch, run_stages, kind):
    monkeypatch.chdir(own_project.folder)
    sizes = {"train_rows": 60, "validation_rows": 20, "test_rows": 20}
    pairs = {"grammar": "my task/own.scfg", "train_lengths": [7, 10], "test_lengths": [11, 13]}
    values = read_configs([Path("config.yaml")]) | {"pairs": sizes | pairs, "seeds": 1}
    run_stages(values | {"studies": ["pairs"], "define": {"pairs": kind}})
    assert (
        load_tables("results/pairs")["runs"].query("eval_set == 'test'").full_accuracy.notna().all()
    )


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_opens_offline_on_the_results(own_project, tmp_path):
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path}"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    address = (own_project.folder / "report.html").as_uri()
    command = ["chromium", *flags, "--virtual-time-budget=5000", "--dump-dom", address]
    page = subprocess.run(command, capture_output=True, text=True, timeout=600, check=True).stdout
    shown = re.sub(r"<(script|style)\b.*?</\1>", "", page, flags=re.S)
    for text in ("Why &lt;script&gt;alert(1)", "It is hierarchical", "Methods", "Versions"):
        assert text.lower() in shown.lower()
    assert re.search(r'<img[^>]*src="data:image/png', shown)
    # Nothing, in the page or in a script, is loaded from elsewhere. Links may lead there.
    assert not re.search(r"""<(script|link|img|iframe)\b[^>]*(src|href)=["']?(https?:)?//""", page)
    assert not re.search(r"""(@import|url\()\s*["']?https?:""", page)
