"""Orders: what one job is to do, written down before it starts.

A queued job reads its order and never the config, so editing the config cannot change it.
"""

from pathlib import Path
from typing import NamedTuple, Self

from horseshoe.analysis.settings import Study
from horseshoe.data.pair_settings import PairSettings
from horseshoe.data.store import DESCRIPTION
from horseshoe.data.task_settings import DataSettings
from horseshoe.errors import HorseshoeError
from horseshoe.files import read_json, write_text
from horseshoe.plan.config import Resources
from horseshoe.plan.costs import Cost, run_cost
from horseshoe.plan.fingerprints import code_digest, digest, recipe_digest
from horseshoe.settings import Settings
from horseshoe.training.settings import OPERATIONAL, RunSettings

RESULTS = Path("results")
DATASETS, RUNS, PLAN = (RESULTS / name for name in ("datasets", "runs", ".plan"))
STUDIES, FAILURES = PLAN / "studies", PLAN / "failures"


class Order(Settings):
    """A folder's name is a readable part, a hash of the settings and a hash of the code."""

    name: str = ""

    def hashes(self) -> tuple[str, str]:
        raise NotImplementedError

    def write(self) -> None:
        _write_if_changed(PLAN / f"{self.name}.json", self.model_dump_json())

    @staticmethod
    def exists(name: str) -> bool:
        return (PLAN / f"{name}.json").exists()

    @classmethod
    def read(cls, name: str) -> Self:
        return cls.model_validate(read_json(PLAN / f"{name}.json"))

    def check_unchanged(self) -> None:
        if not self.name.endswith("-".join(self.hashes())):
            raise HorseshoeError(
                f"{self.name}: the code, a grammar or a data file has changed since this job was "
                "planned, so its result would be filed under the wrong name. Run snakemake again."
            )


class DatasetOrder(Order):
    data: DataSettings | None = None
    pairs: PairSettings | None = None

    @property
    def recipe(self) -> DataSettings | PairSettings:
        recipe = self.data or self.pairs
        assert recipe is not None
        return recipe

    @property
    def description(self) -> Path:
        return DATASETS / self.name / DESCRIPTION

    @property
    def builder(self) -> str:
        return "data.task_dataset" if self.data else "data.pair_dataset"

    def hashes(self) -> tuple[str, str]:
        return recipe_digest(self.recipe), code_digest(self.builder)


class ExperimentOrder(Order):
    """One condition's settings, which all its seeds share."""

    dataset: DatasetOrder
    settings: RunSettings
    resources: Resources

    @property
    def cost(self) -> Cost:
        return run_cost(self.settings, self.dataset.recipe, self.resources)

    def hashes(self) -> tuple[str, str]:
        _, data, data_code = self.dataset.name.rsplit("-", 2)
        unused = {"beams"} if self.settings.kind != "translator" else set()
        exclude = {"training": OPERATIONAL, "evaluation": unused}
        settings = self.settings.model_dump(mode="json", exclude=exclude, exclude_defaults=True)
        settings["model"] = settings.get("model", {}) | {
            "feed_forward": self.settings.model.hidden_width
        }
        settings = {key: value for key, value in settings.items() if value}
        code = code_digest("training.job", f"training.{self.settings.kind}")
        return digest(data, settings), digest(data_code, code, length=6)


class TrainingJob(NamedTuple):
    experiment: str
    seeds: tuple[int, ...]

    @property
    def marker(self) -> Path:
        """The job's only declared output. Snakemake deletes those, and must never touch a run."""
        spans: list[list[int]] = []
        for seed in self.seeds:
            if spans and seed == spans[-1][-1] + 1:
                spans[-1][1:] = [seed]
            else:
                spans.append([seed])
        label = "_".join("-".join(map(str, span)) for span in spans)
        return PLAN / self.experiment / f"seeds-{label}.done"


def seeds_in(label: str) -> list[int]:
    """`0-2_7` stands for seeds 0, 1, 2 and 7."""
    spans = [list(map(int, span.split("-"))) for span in label.split("_")]
    return [seed for span in spans for seed in range(span[0], span[-1] + 1)]


def write_study(study: Study) -> None:
    _write_if_changed(STUDIES / f"{study.name}.json", study.model_dump_json())


def read_study(name: str) -> Study:
    """The study as it was last started."""
    return Study.model_validate(read_json(STUDIES / f"{name}.json"))


def started_studies() -> list[Study]:
    return [read_study(path.stem) for path in sorted(STUDIES.glob("[!.]*.json"))]


def _write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        write_text(path, text)
