"""The manual against the product."""

import re
import runpy
from pathlib import Path

import yaml

from horseshoe.data.store import read_description
from horseshoe.data.tasks.check import describe_task
from horseshoe.grammar.check import check_grammar
from horseshoe.plan.plan import Plan
from horseshoe.stages import run as stages

DOCS = Path(__file__).parents[1] / "docs"


def test_generated_pages_are_current(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for page, text in runpy.run_path(str(DOCS / "generate.py"))["pages"]().items():
        assert page.read_text() == text, "run `make docs`"


def test_links_lead_somewhere():
    for page in [*DOCS.parent.glob("*.md"), *DOCS.rglob("*.md")]:
        for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page, target)
            if anchor:
                titles = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.M)
                assert anchor in [re.sub(r"[^\w-]", "", t.replace(" ", "-")) for t in titles]


def test_the_tutorials_files_make_a_full_dataset(tmp_path, monkeypatch, start):
    monkeypatch.chdir(tmp_path)
    files = re.findall(
        r"`([\w.-]+)`:\n\n```\w*\n(.*?)```", (DOCS / "tutorial.md").read_text(), re.S
    )
    for name, text in files:
        Path(name).write_text(text)
    assert not check_grammar("passive.scfg").faults and not check_grammar("second-noun.scfg").faults
    assert not any("Warning" in line or "cannot" in line for line in describe_task("passive.yaml"))
    for name, count in {"study.yaml": 2, "files.yaml": 1}.items():
        plan = Plan(yaml.safe_load(Path(name).read_text()))
        for dataset in plan.datasets:
            stages.dataset(start(plan), dataset)
            assert read_description(Path("results/datasets", dataset))["warnings"] == []
        assert len(plan.datasets) == count


def test_the_example_study_plans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(r"```yaml\n(.*?)```", (DOCS / "studies.md").read_text(), re.S)
    (study,) = Plan(yaml.safe_load(example)).studies.values()
    assert [condition.name for condition in study.conditions] == ["layers-2", "layers-4"]
