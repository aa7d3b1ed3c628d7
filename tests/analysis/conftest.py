import gc

import numpy as np
import pandas as pd
import pytest

from horseshoe.analysis.measures.outcomes import measure_curve
from horseshoe.analysis.measures.stability import mark_stable, total_variation
from horseshoe.figures.style import STYLE


@pytest.fixture(scope="module", autouse=True)
def rare_garbage_collection():
    """pandas makes many small objects, and each full collection scans every loaded library."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    yield
    gc.set_threshold(*usual)


@pytest.fixture(autouse=True)
def quick_figure_files(monkeypatch):
    """Saves small PNGs, and PDFs with no embedded font. tests/figures checks the real files."""
    monkeypatch.setitem(STYLE, "pdf.use14corefonts", True)
    monkeypatch.setitem(STYLE, "savefig.dpi", 30)


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def runs_of():
    """A runs table from constructed curves: a list of them for each condition."""

    def build(curves, learned=True):
        rows = [
            {"condition": name, "seed": seed, "eval_set": "ood", "learned": learned}
            | measure_curve(np.arange(len(curve)), np.array(curve, float))
            | {"total_variation": total_variation(curve)}
            for name, group in curves.items()
            for seed, curve in enumerate(group)
        ]
        return mark_stable(pd.DataFrame(rows), None)

    return build
