"""The sequential designs of `horseshoe settle`, which every later plan of their study follows.

A design says at which seed counts claims are tested, and how many seeds each condition has reached.
It belongs to the conditions' runs. So it lapses if they all change, and returns if they do.
"""

import math
from itertools import count, islice
from pathlib import Path

from pydantic import Field

from horseshoe.analysis.settings import Design
from horseshoe.files import check_format, read_json, write_json
from horseshoe.plan.conditions import Resolved
from horseshoe.plan.identity.hashes import digest
from horseshoe.plan.identity.settings import run_hash
from horseshoe.plan.paths import RESULTS
from horseshoe.plan.specs import DatasetSpec
from horseshoe.plan.survey import Recipe
from horseshoe.settings import Settings, validate

FORMAT = 1
ERROR_RATE = 0.05
MOST_LOOKS = 4
FEWEST_SEEDS = 8  # with fewer, hardly any claim can be decided at a share of the error rate
LEAST_GROWTH = 1.4  # from one look's seeds to the next's


class Settling(Settings):
    """A design, and how far it has come."""

    design: Design
    reached: dict[str, int] = Field(default_factory=dict)  # seed counts, by `condition_key`


def new_design(seeds: list[int], most: int) -> Design:
    """Returns looks that grow geometrically from the study's own `seeds` to `most`.

    The last look gets twice the error rate of each other one, since the close claims end there.
    """
    first = min(most, max(len(seeds), FEWEST_SEEDS))
    steps = min(MOST_LOOKS - 1, int(math.log(most / first, LEAST_GROWTH))) or int(most > first)
    looks = [round(first * (most / first) ** (n / steps)) for n in range(steps)] + [most]
    shares = [1] * steps + [2]
    further = islice(count(max(seeds) + 1), most - len(seeds))
    tails = [ERROR_RATE * share / sum(shares) for share in shares]
    return Design(looks=looks, tails=tails, seeds=[*seeds, *further])


def design_file(study: str) -> Path:
    return RESULTS / study / "sequential.json"


def condition_key(each: Resolved) -> str:
    """A hash of what decides a condition's results, as in the names of its runs' folders."""
    stages = (stage for stage in (each, each.pretrain) if stage)
    return digest([run_hash(s.settings, s.recipe, _data_hash(s.recipe)) for s in stages])


def _data_hash(recipe: Recipe) -> str:
    seeded = recipe.model_copy(update={"seed": recipe.seed or 0})
    return digest(DatasetSpec.of(seeded).settings_hash, recipe.seed is None)


def find_settling(study: str, conditions: list[Resolved]) -> Settling | None:
    """The study's stored design that has any of these conditions, and any of their seeds."""
    stored = _read(study)
    keys = set(map(condition_key, conditions)) if stored else set()
    seeds = {seed for each in conditions for seed in each.seeds}
    return next((each for each in stored if _applies(each, keys, seeds)), None)


def _applies(settling: Settling, keys: set[str], seeds: set[int]) -> bool:
    return not keys.isdisjoint(settling.reached) and not seeds.isdisjoint(settling.design.seeds)


def with_reached_seeds(settling: Settling, conditions: list[Resolved]) -> list[Resolved]:
    """The conditions, each with the seeds that it has reached besides its own."""
    seeds = (settling.design.seeds[: settling.reached.get(condition_key(c), 0)] for c in conditions)
    return [
        each._replace(seeds=list(dict.fromkeys([*each.seeds, *reached])))
        for each, reached in zip(conditions, seeds, strict=True)
    ]


def write_settling(study: str, settling: Settling) -> None:
    keys, seeds = set(settling.reached), set(settling.design.seeds[: settling.design.looks[0]])
    others = [each for each in _read(study) if not _applies(each, keys, seeds)]
    designs = [each.model_dump() for each in (*others, settling)]
    write_json(design_file(study), {"format": FORMAT, "designs": designs})


def _read(study: str) -> list[Settling]:
    path = design_file(study)
    if not path.exists():
        return []
    stored = read_json(path)
    check_format(path, stored.get("format"), FORMAT)
    return [validate(Settling, each, str(path)) for each in stored["designs"]]
