"""The summary page in headless Chromium with no network, alone and inside Snakemake's report."""

import shutil
import subprocess
import sys
from pathlib import Path

import altair as alt
import pandas as pd
import pytest
from constructed import SPLITS, rows, store, study_of
from playwright.sync_api import expect, sync_playwright
from typer.testing import CliRunner

from horseshoe import load_tables, workflow_file
from horseshoe.analysis.settings import Claim
from horseshoe.analysis.study import write_study
from horseshoe.analysis.tables import study_of as study_in
from horseshoe.analysis.tables import write_tables
from horseshoe.cli.main import app
from horseshoe.figures.page import LARGEST_RESULT, write_summary
from horseshoe.figures.page.charts import chart_specs
from horseshoe.figures.page.runs import runs_data
from horseshoe.figures.study import draw_study

# Ends a script, opens a tag, and ends a string in a Vega expression.
ODD = """</script><img src=x onerror="window.ran=1">'"\\ $& {{ 1 }}"""
ANSWERS = {("x", 0): "a" * 20, ("x", 1): "a" * 14 + "bbbccc", ("y", 0): "b" * 20}
MARKS = "#horseshoe [aria-roledescription=point]"
PATIENCE = 120_000  # milliseconds, so that a busy machine fails nothing
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A study of three runs, with odd text wherever a user can put it."""
    folder = tmp_path_factory.mktemp("project")
    ood = SPLITS["ood"].assign(source=[f"row {n} {ODD}" for n in range(20)])
    splits = SPLITS | {"ood": ood, "far": rows(["deep"] * 4)}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        runs = [store(*key, splits=splits, ood=letters) for key, letters in ANSWERS.items()]
        labels = {"y": f"y {ODD}", "far": f"far {ODD}", "last": f"last {ODD}", "ood": f"ood {ODD}"}
        claims = [Claim(claim=ODD, statistic="mean", above=0.7)]
        study = study_of(*runs, figures=["horseshoe"], labels=labels, claims=claims, question=ODD)
        write_study(study, Path("results/s"))
        draw_study(Path("results/s"))
    return folder


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        with playwright.chromium.launch(executable_path=chromium, args=flags) as launched:
            yield launched


@pytest.fixture
def open_page(browser):
    """Opens a file, and afterwards checks that it raised no error and asked for nothing else."""
    context, faults = browser.new_context(offline=True), []
    context.set_default_timeout(PATIENCE)

    def open_page(path, width=1280):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("pageerror", faults.append)
        own = (path.as_uri(), "data:", "blob:")
        page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert faults == []


def ready(page):
    page.locator("#explorer[data-ready]").wait_for()
    return page


def point_at_and_choose_a_run(page):
    mark = ready(page).locator(f"{MARKS}[aria-label^='x, seed 1']")
    mark.hover()
    expect(page.locator("#tooltip")).to_contain_text("x, seed 1")
    expect(page.locator("#tooltip dd")).to_have_text(["70.0%", "0.100", "uncommitted"])
    mark.click()
    expect(page.locator("#facts")).to_contain_text("70.0%")
    expect(page.locator("#mistakes tbody tr")).to_have_count(6)


def test_choosing_a_run_shows_its_curves_sets_and_wrong_answers(project, open_page):
    page = open_page(project / "results/s/summary.html")
    point_at_and_choose_a_run(page)
    expect(page.locator("#sets")).to_contain_text("OOD size-small: 60.0%")
    assert page.locator("#first-curve .mark-line path[d]").count() == len(ANSWERS)
    headings = ["Input", "Its answer", "Right answer", "Rival: first", f"Rival: last {ODD}"]
    assert page.locator("#mistakes th").all_text_contents() == headings
    source, *answers = page.locator("#mistakes tbody tr").last.locator("td").all_text_contents()
    assert source.startswith(f"row 19 {ODD}") and answers == ["c", "a", "b", "c"]
    assert page.locator("#mistakes mark").all_text_contents() == list("bbbccc")
    assert (
        page.locator(".claim b").text_content() == ODD and page.locator(".claim .bar").is_visible()
    )
    assert page.evaluate("window.ran") is None

    page.locator("#switches label").first.click()  # which also switches off the chosen run
    expect(page.locator(MARKS)).to_have_count(1)
    expect(page.locator("#accuracy [aria-roledescription=point]")).to_have_count(1)
    assert page.locator("#run option").all_text_contents() == [f"y {ODD}, seed 0"]
    page.get_by_role("button", name="None").click()
    expect(page.locator(MARKS)).to_have_count(0)
    page.get_by_role("button", name="All").click()
    expect(page.locator(MARKS)).to_have_count(3)
    page.select_option("#run", label="x, seed 0")
    expect(page.locator("#mistakes")).to_have_text("It gave no wrong answer.")


def test_it_reads_with_no_click_on_a_phone_and_on_paper(project, open_page):
    page = ready(open_page(project / "results/s/summary.html", width=360))
    assert "100.0%" in page.locator("#facts").text_content() and page.locator(MARKS).count() == 3
    page.select_option("#run", index=1)
    expect(page.locator("#mistakes tbody tr")).to_have_count(6)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.mouse.wheel(0, 100_000)
    expect(page.get_by_text("All settings and versions")).to_be_in_viewport()
    page.emulate_media(media="print")
    assert (
        page.locator("#horseshoe svg").is_visible() and not page.locator("button:visible").count()
    )


def test_it_works_inside_snakemakes_report_whatever_its_size(project, open_page, monkeypatch):
    monkeypatch.chdir(project)
    shutil.copytree("results/s", "results/large")
    monkeypatch.setattr("horseshoe.figures.page.LARGEST_RESULT", 0)
    write_summary(Path("results/large"))
    # The largest page that is not put in a frame must still open as a result.
    text = Path("results/s/summary.html").read_bytes()
    Path("results/s/padded.html").write_bytes(text.ljust(LARGEST_RESULT))
    description = Path(workflow_file()).parents[1] / "report" / "workflow.rst"
    Path("Snakefile").write_text(
        f'config["studies"] = ["s", "large"]\nreport: "{description}"\n'
        'rule page:\n    output: report("results/s/padded.html", category="Mine")\n'
        '    shell: "false"\n'
    )
    subprocess.run([sys.executable, "-m", "snakemake", "--report", "report.html"], check=True)

    page = open_page(project / "report.html", width=1400)
    expect(page.locator(".study h1").first).to_be_in_viewport()
    page.locator(".study").first.hover(position={"x": 5, "y": 5})
    page.mouse.wheel(0, 100_000)
    expect(page.get_by_text("All settings and versions").last).to_be_in_viewport()
    point_at_and_choose_a_run(page.frame_locator(".study iframe"))

    page.get_by_text("Results", exact=True).click()
    page.locator("tr", has_text="padded.html").locator("a").first.click()
    result = page.frame_locator("iframe[src^='data:']")
    point_at_and_choose_a_run(result)
    page.mouse.wheel(0, 100_000)
    expect(result.get_by_text("All settings and versions")).to_be_in_viewport()


def test_logs_from_elsewhere_get_the_page(tmp_path, open_page, monkeypatch):
    monkeypatch.setattr("horseshoe.figures.study.draw_figures", lambda *arguments: None)
    log = tmp_path / "log.csv"
    log.write_text("run,step,ood,val\n<b>,1,0.5,0.5\n<b>,20,0,1\nc,1,0,0.3\nc,20,1,0.3\n")
    options = ["--metric", "ood", "--validation", "val", "--stability-from", "0", "--log-steps"]
    CliRunner().invoke(
        app, ["curves", str(log), "--out", str(tmp_path), *options], catch_exceptions=False
    )
    page = ready(open_page(tmp_path / "summary.html"))
    page.locator(f"{MARKS}[aria-label^='c;']").click()
    expect(page.locator("#facts")).to_contain_text("not learned")
    assert page.locator("#run option").all_text_contents() == ["<b>", "c"]
    assert page.locator("h3").all_text_contents() == ["OOD accuracy", "Validation accuracy"]
    assert not page.locator("#mistakes").is_visible()


def test_the_charts_are_valid_vega_lite(project):
    tables = load_tables(project / "results/s")
    study = study_in(tables).model_copy(update={"log_steps": True})
    specs = chart_specs(study, runs_data(tables))
    for spec in specs.values():
        alt.LayerChart.validate(spec)
    assert "symlog" in str(specs["shares"])


def test_a_thousand_long_runs_make_a_small_page(project, tmp_path):
    tables = load_tables(project / "results/s")
    seeds, steps = pd.DataFrame({"seed": range(1000)}), pd.DataFrame({"step": range(600)})
    for name in ("runs", "curves", "mistakes"):
        one = tables[name].query("condition == 'x' and seed == 1").drop(columns="seed")
        tables[name] = seeds.merge(one, "cross")
    curves = tables["curves"].query("step == 0 and eval_set == 'ood'").drop(columns="step")
    curves = curves.merge(steps, "cross")
    tables["curves"] = curves.assign(accuracy=pd.util.hash_array(curves.index.to_numpy()) / 2**64)
    write_tables(tmp_path, tables)
    write_summary(tmp_path)
    assert 500_000 < (tmp_path / "summary.html").stat().st_size < 15_000_000
