"""A study's page and its LaTeX tables."""

import shutil
import subprocess
from pathlib import Path

import pytest
from constructed import RECORD, store, study_of

from horseshoe.analysis.report.methods import methods
from horseshoe.analysis.settings import Claim
from horseshoe.analysis.study import analyse, write_study
from horseshoe.figures.study import draw_study

pytestmark = pytest.mark.usefixtures("in_tmp_path")


ODD = r"[*] 50% & $x_1^2$ #~{<script>|\input"


def odd_study():
    claim = Claim(claim=ODD, statistic="mean", above=0.7)
    runs = [store(ODD, seed) for seed in range(3)]
    study = study_of(*runs, claims=[claim], question=ODD, figures=["horseshoe"], sources=[ODD])
    write_study(study, Path("results/s"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_tables_compile_within_the_page():
    odd_study()
    inputs = r"\noindent\input{results/s/conditions}\par\noindent\input{results/s/claims}"
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{inputs}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"], capture_output=True, text=True, input=""
    )
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout


def test_the_page_and_the_latex_tables_keep_users_text_as_text():
    odd_study()
    assert r"50\% \& \$x\_1\textasciicircum{}2\$ \#" in Path("results/s/claims.tex").read_text()
    draw_study(Path("results/s"))
    page = Path("results/s/summary.html").read_text()
    assert "{<script>|" not in page and "http:" not in page and "https:" not in page
    assert "<script" not in Path("results/s/summary-body.html").read_text()
    parts = [
        "&lt;script&gt;",
        "data:image/png",
        "seeds would probably settle it, 1 device-min more",
        "Adding seeds until a claim passes is no test",
        "We trained 3 seeds in one condition",
        f"{RECORD['settings']['training']['steps']} steps",
        "torch 2.13",
        "arXiv 2412.04619",
    ]
    places = [page.index(part) for part in parts]
    assert places == sorted(places)


def test_the_methods_state_only_what_is_true_of_the_runs():
    settings = RECORD["settings"]
    own = settings["model"] | {"type": "mine.py:Elman", "options": {"width": 8}}
    training = settings["training"] | {"optimizer": "SGD", "optimizer_options": {"weight_decay": 1}}
    run = store(record={"settings": settings | {"model": own, "training": training}})
    text = methods(analyse(study_of(run, learned_above=0.9, stability_from=1 / 6)))
    assert "the class mine.py:Elman (width = 8)" in text and "dropout" not in text
    assert "SGD with weight_decay = 1" in text and "weight decay" not in text
    assert "at least 90%: 1 of 1 did" in text and "leaving out the first 1/6 of training" in text
    assert "dropout 0.1" in methods(analyse(study_of(store())))
