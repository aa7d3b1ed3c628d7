"""A user's figure, from a study's definition to its files."""

from pathlib import Path

import pandas as pd
import pytest
from constructed import store, study_of

from horseshoe import HorseshoeError
from horseshoe.analysis.study import write_study
from horseshoe.figures.study import draw_figure, draw_study
from horseshoe.plan.plan import Plan
from horseshoe.plan.stamps import figures_stamp, write_stamp
from horseshoe.stages import outdated

MANUAL = (Path(__file__).parents[2] / "docs" / "figures.md").read_text()
EXAMPLE = MANUAL.partition("## A figure of your own")[2].split("```")[1].removeprefix("python")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(EXAMPLE)


def planned(*figures):
    return Plan({"studies": ["s"], "define": {"s": {"figures": list(figures)}}}).studies["s"]


def stored():
    own = planned("mine.py:spread").own_figures
    study = study_of(store(), store(seed=1, ood="b" * 20), figures=list(own), own_figures=own)
    write_study(study, Path("results/s"))
    return Path("results/s")


def test_the_manuals_example_gets_files_and_a_place_on_the_page_and_goes_when_it_is_outdated():
    assert planned("mine.py:spread").figures[-1] == "spread"
    draw_study(folder := stored())
    assert list(pd.read_csv(folder / "figures/spread.csv").final_accuracy) == [1, 0]
    caption = "The share of runs that end at or below each accuracy. 2 seeds."
    assert (folder / "figures/spread.txt").read_text().strip() == caption
    assert caption in (folder / "summary.html").read_text()
    write_stamp(folder / "figures/spread.png", "stamp")
    outdated.set_aside({"name": "s", "runs": [], "forks": []})
    assert not list(folder.glob("figures/*")) and (folder / "outdated/figures/spread.pdf").exists()


def test_editing_its_code_redraws_the_figures_and_editing_a_comment_does_not():
    own, stamps = planned("mine.py:spread").own_figures, []
    for more in ("", "# a comment\n", "LIMIT = 2\n"):
        Path("mine.py").write_text(EXAMPLE + more)
        stamps.append(figures_stamp("tables", own))
    assert stamps[0] == stamps[1] != stamps[2]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("mine.py:spraed", "Did you mean 'spread'"),
        ("mine.py:Curves", "another figure is called 'Curves'"),
        ("exampels", "Did you mean 'examples'"),
    ],
)
def test_a_wrong_name_is_refused_before_any_job(entry, message):
    with pytest.raises(HorseshoeError, match=message):
        planned(entry)


@pytest.mark.parametrize(
    ("body", "message"), [("tables['nothing']", r"at line 2 \(KeyError"), ("pass", "drew nothing")]
)
def test_a_faulty_function_gets_a_short_message(body, message):
    Path("mine.py").write_text(f"def spread(tables, axis):\n    {body}\n")
    with pytest.raises(HorseshoeError, match=message):
        draw_figure(stored(), "spread")
