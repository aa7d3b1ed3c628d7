import pytest

from horseshoe.data.dataset import build
from horseshoe.data.settings import SPLITS, DataSettings
from horseshoe.data.store import read_split


@pytest.fixture
def make(tmp_path_factory):
    """Builds a small dataset, and returns its folder and its train, validation and OOD rows."""

    def make(**recipe):
        folder = tmp_path_factory.mktemp("dataset")
        sizes = {"train_rows": 4000, "validation_rows": 200, "ood_rows": 300}
        build(DataSettings(**sizes | recipe), folder)
        return folder, *(read_split(folder, name) for name in SPLITS)

    return make
