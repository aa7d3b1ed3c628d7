"""Reruns small reference datasets and runs, to check that edited code gives the recorded
results."""

import io
import json
import tempfile
from collections.abc import Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

from horseshoe.data.pairs.settings import PairSettings
from horseshoe.data.settings import DataSettings
from horseshoe.data.store import read_description, read_split
from horseshoe.evaluation.predictions import score_run
from horseshoe.files import read_json, write_json, write_text
from horseshoe.grammar.load import load_grammar
from horseshoe.plan.identity.hashes import digest, source_hash
from horseshoe.plan.identity.known import MODULES, TABLE, known, results_of
from horseshoe.plan.identity.settings import Recipe, dataset_hash, run_hash
from horseshoe.settings import read_yaml
from horseshoe.training import runs
from horseshoe.training.forks import ForkTrainer
from horseshoe.training.job import Trainer
from horseshoe.training.settings import Fork, RunSettings

REFERENCES = Path(__file__).with_name("references.yaml")
VALUES = REFERENCES.with_suffix(".json")
ROUNDING = 1e-7  # the relative and absolute tolerance for float64 training
SEEDS = [3, 4]  # two, so that an engine's grouping is exercised; the last is measured
FORK_STEP = 2
METADATA = ("vocabulary", "choices", "score", "ood", "rivals", "word_classes")


class Outcome(NamedTuple):
    name: str
    stage: str
    settings: str  # the hash of its settings
    changes: list[int]  # the numbers of the entries under `changes` in known.yaml that apply
    values: dict[str, Any]  # hashes, which must be equal, and lists of numbers, which must be close


def check_references() -> tuple[dict[str, Outcome], list[str]]:
    """Returns each reference's outcome, and a message for each that differs from its record
    although no listed change applies to it."""
    recorded, outcomes, differences = read_json(VALUES), dict[str, Outcome](), []
    for outcome in _outcomes():
        first = outcomes.setdefault(outcome.name, outcome)  # each engine gives one
        old = Outcome(outcome.name, **recorded.get(outcome.name, _stored(first)))
        if old.settings != outcome.settings and not results_of(outcome.stage, {}).recorded:
            differences.append(
                f"{outcome.name}: its settings or grammar changed along with the code, so it shows "
                "nothing. Record one change at a time."
            )
        elif (old.settings, old.changes) != (outcome.settings, outcome.changes):
            old = first
        if keys := [k for k, v in old.values.items() if not _agree(v, outcome.values.get(k))]:
            differences.append(f"{outcome.name}: differs in {', '.join(keys)}.")
    return outcomes, list(dict.fromkeys(differences))


def record_sources(outcomes: dict[str, Outcome]) -> None:
    """Adds each stage's present source to known.yaml, as one that gives the same results."""
    table = {stage: dict(sources) for stage, sources in known().sources.items()}
    for stage in sorted({outcome.stage for outcome in outcomes.values()}):
        source, sources = source_hash(*MODULES[stage]), table.setdefault(stage, {})
        sources.setdefault(source, next(iter(sources.values()), source))
    write_json(VALUES, {name: _stored(outcome) for name, outcome in outcomes.items()})
    by_hand = TABLE.read_text(encoding="utf-8").partition("\nsources:")[0]
    lines = [f"  {stage}: {json.dumps(sources)}\n" for stage, sources in table.items()]
    write_text(TABLE, "".join([by_hand, "\nsources:\n", *lines]))
    known.cache_clear()


def _outcomes() -> list[Outcome]:
    listed = read_yaml(REFERENCES)
    with (
        tempfile.TemporaryDirectory() as scratch,
        chdir(scratch),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
    ):
        for name, text in listed["files"].items():
            write_text(Path(name), text)
        datasets = {name: _dataset(name, each) for name, each in listed["datasets"].items()}
        found = [outcome for _, outcome in datasets.values()]
        for name, each in listed["runs"].items():
            settings = {
                key: listed["every_run"][key] | each.get(key, {}) for key in listed["every_run"]
            }
            found += _run(
                name, RunSettings(**settings), each.get("forked", False), *datasets[each["dataset"]]
            )
    return found


def _dataset(name: str, sections: dict[str, Any]) -> tuple[Recipe, Outcome]:
    ((source, values),) = sections.items()
    recipe = DataSettings(**values) if source == "data" else PairSettings(**values)
    grammars = recipe.grammars() if isinstance(recipe, PairSettings) else []
    stage, folder = f"dataset/{source}", Path("dataset", name)
    import_module(f"horseshoe.{MODULES[stage][0]}").build(recipe, folder)
    metadata = read_description(folder)
    hashes = {key: digest(metadata[key]) for key in METADATA}
    hashes |= _column_hashes(
        pd.concat({split: read_split(folder, split) for split in metadata["splits"]})
    )
    settings = dataset_hash(recipe, [load_grammar(each).fingerprint for each in grammars])
    changes = _changes(stage, {source: recipe})
    return recipe, Outcome(str(folder), stage, settings, changes, hashes)


def _run(
    name: str, settings: RunSettings, forked: bool, recipe: Recipe, dataset: Outcome
) -> Iterator[Outcome]:
    stage, identity = (
        f"train/{settings.training.objective}",
        run_hash(settings, recipe, dataset.settings),
    )
    nested = vars(settings) | {dataset.stage.partition("/")[2]: recipe}
    changes = dataset.changes + _changes(stage, nested)
    for backend in ["plain"] if settings.why_plain() else ["auto", "torch", "plain"]:
        experiment, data = Path("runs", f"{name}-{backend}"), Path(dataset.name)
        chosen = settings.with_training(backend=backend)
        Trainer(chosen, data, experiment, SEEDS, state_steps=[FORK_STEP]).run()
        folder = runs.seed_folder(experiment, SEEDS[-1])
        yield Outcome(f"train/{name}", stage, identity, changes, _trained_values(folder))
        if forked:
            fork = Fork(
                step=FORK_STEP,
                copy_number=1,
                parents={SEEDS[-1]: str(folder)},
                parent_settings=chosen,
                parent_dataset=str(data),
                steps=[FORK_STEP],
            )
            ForkTrainer(chosen, data, experiment / "copy", SEEDS[-1:], fork=fork).run()
            values = _trained_values(runs.seed_folder(experiment / "copy", SEEDS[-1]))
            yield Outcome(
                f"fork/{name}", "fork", identity, changes + _changes("fork", nested), values
            )
        score_run(folder, data, {}, 0)
        answers = _column_hashes(pd.read_parquet(folder / runs.PREDICTIONS))
        yield Outcome(
            f"score/{name}", "score", identity, changes + _changes("score", nested), answers
        )


def _trained_values(folder: Path) -> dict[str, list[float]]:
    curves = pd.read_parquet(folder / runs.CURVES).select_dtypes("number").fillna(0)
    named = sorted(load_file(folder / runs.WEIGHTS).items())
    weights = np.concatenate([array.ravel() for _, array in named])
    return {key: _checksum(numbers) for key, numbers in [*curves.items(), ("weights", weights)]}


def _changes(stage: str, settings: dict[str, Any]) -> list[int]:
    return [change.number for change in results_of(stage, settings).changes]


def _column_hashes(rows: pd.DataFrame) -> dict[str, str]:
    return {f"column {name}": digest(list(map(str, column))) for name, column in rows.items()}


def _checksum(numbers: Any) -> list[float]:
    """A checksum that tolerates rounding: the dot products with a cosine and with a sine."""
    places = np.arange(len(numbers))
    return [float(f"{np.dot(numbers, wave(places)):.11g}") for wave in (np.cos, np.sin)]


def _agree(old: Any, new: Any) -> bool:
    if isinstance(old, list) and isinstance(new, list):
        return bool(np.allclose(old, new, rtol=ROUNDING, atol=ROUNDING))
    return bool(old == new)


def _stored(outcome: Outcome) -> dict[str, Any]:
    return {key: value for key, value in outcome._asdict().items() if key != "name"}
