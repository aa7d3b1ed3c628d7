import gc

import pytest

from horseshoe.data.dataset import build
from horseshoe.data.settings import SPLITS, DataSettings
from horseshoe.data.store import read_split


@pytest.fixture(autouse=True)
def collect_garbage_less_often():
    """These tests make millions of tuples, and each collection scans all that pytest has loaded."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000)
    yield
    gc.set_threshold(*thresholds)


@pytest.fixture
def make(tmp_path_factory):
    """Builds a small dataset, and returns its folder and its train, validation and OOD rows."""

    def make(**recipe):
        folder = tmp_path_factory.mktemp("dataset")
        sizes = {"train_rows": 4000, "validation_rows": 200, "ood_rows": 300}
        build(DataSettings(**sizes | recipe), folder)
        return folder, *(read_split(folder, name) for name in SPLITS)

    return make
