import pytest

from horseshoe.data import pair_dataset, task_dataset
from horseshoe.data.pair_settings import PairSettings
from horseshoe.data.task_settings import DataSettings
from horseshoe.training.acceptor import AcceptorObjective
from horseshoe.training.job import Job
from horseshoe.training.language import LanguageObjective
from horseshoe.training.settings import RunSettings
from horseshoe.training.translator import TranslatorObjective

OBJECTIVES = {
    "language": LanguageObjective,
    "translator": TranslatorObjective,
    "acceptor": AcceptorObjective,
}


@pytest.fixture(scope="session")
def datasets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("datasets")
    task_dataset.build(
        DataSettings(train_rows=100, validation_rows=30, ood_rows=40), folder / "language"
    )
    sizes = {"train_rows": 200, "validation_rows": 20, "test_rows": 20}
    sizes |= {"train_lengths": (2, 6), "test_lengths": (4, 7)}
    pair_dataset.build(PairSettings(**sizes), folder / "translator")
    pair_dataset.build(PairSettings(negatives="G6", **sizes), folder / "acceptor")
    return folder


@pytest.fixture(scope="session")
def make_job(datasets):
    def make(folder, seeds=(0, 1), kind="language", every=10, model=None, **training):
        settings = RunSettings(
            kind=kind,
            model={"layers": 1, "width": 16, "heads": 2} | (model or {}),
            training={"steps": 45, "warmup_steps": 5} | training,
            evaluation={"every": every},
        )
        return Job(OBJECTIVES[kind], settings, datasets / kind, folder, list(seeds))

    return make
