"""A study's summary inside Snakemake's report, as headless Chromium lays it out."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from constructed import store, study_of

from horseshoe import workflow_file
from horseshoe.analysis.study import write_study
from horseshoe.figures.study import draw_study

# Scrolls everything around the summary to its start and then to its end, and notes where the
# summary's edges are in the window each time.
MEASURE_SUMMARY = """<script>
setTimeout(() => {
  const summary = document.querySelector(".study");
  const boxAfterScrolling = (offset) => {
    for (let pane = summary; pane; pane = pane.parentElement) pane.scrollTo(offset, offset);
    return summary.getBoundingClientRect();
  };
  const start = boxAfterScrolling(0), end = boxAfterScrolling(1e6);
  document.title = JSON.stringify({
    top: start.top, left: start.left, height: start.height, bottom: end.bottom, window: innerHeight,
  });
}, 2000);
</script>"""


def summary_position(report, scratch):
    """Opens a report in a window of 1400 by 900 with no network, and measures its summary."""
    page = scratch / "measured.html"
    page.write_text(report.read_text() + MEASURE_SUMMARY)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={scratch / 'browser'}"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    flags += ["--window-size=1400,900", "--virtual-time-budget=5000", "--dump-dom"]
    command = ["chromium", *flags, page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=600, check=True).stdout
    return json.loads(re.search(r"<title>(.*?)</title>", dom)[1])


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_all_of_a_summary_that_is_taller_than_the_window_can_be_scrolled_to(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_study(study_of(store(), figures=["horseshoe"]), Path("results/s"))
    draw_study(Path("results/s"))
    description = Path(workflow_file()).parents[1] / "report" / "workflow.rst"
    Path("Snakefile").write_text(
        f'config["studies"] = ["s"]\nreport: "{description}"\n'
        'rule all:\n    input: "results/s/summary.html"\n'
    )
    subprocess.run([sys.executable, "-m", "snakemake", "--report", "report.html"], check=True)

    found = summary_position(tmp_path / "report.html", tmp_path)
    assert found["height"] > found["window"]
    assert found["top"] >= 0 and found["left"] >= 0 and found["bottom"] <= found["window"]
