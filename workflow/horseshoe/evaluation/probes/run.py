"""Runs one probe, built-in or the user's own, on one finished run, and stores its table."""

from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from horseshoe import user_code
from horseshoe.data.parquet import write_parquet
from horseshoe.errors import HorseshoeError
from horseshoe.evaluation.probes import PAIRED, PROBES
from horseshoe.evaluation.probes.probed import DeclinedError, ProbedRun, Reading
from horseshoe.training import runs
from horseshoe.training.weights_file import weights_path

FORMAT = 1
TYPES = {
    "value": float,
    "head": "Int64",
    "position": float,
    "rows": "Int64",
    "step": int,
    "final": bool,
}


def write_probe(
    name: str,
    folder: Path,
    dataset: Path,
    partner: Path | None,
    path: Path,
    steps: Sequence[int] = (),
) -> None:
    """Runs the probe `name` on the run in `folder`, and writes its table to `path`.

    It is read at each of `steps` that the run has kept, and on the final weights. `partner` is the
    second run of a probe that compares two. If the probe does not apply, the table has a single
    row, whose `note` says why.
    """
    record, folders = runs.read_record(folder), [folder, partner] if partner else [folder]
    last = runs.final_step(record)
    kept = [s for s in steps if s != last and all(weights_path(f, s).exists() for f in folders)]
    rows: list[tuple[Any, ...]] = []
    try:
        rows += [(*each, last, True) for each in _readings(name, folder, dataset, partner, None)]
    except DeclinedError as reason:
        rows, kept = [(*Reading("declined", note=str(reason)), last, True)], []
    for step in kept:
        with suppress(DeclinedError):
            rows += [
                (*each, step, False) for each in _readings(name, folder, dataset, partner, step)
            ]
    table = pd.DataFrame(rows, columns=[*Reading._fields, "step", "final"])
    table = table.astype(dict.fromkeys(Reading._fields, "str") | TYPES)
    write_parquet(
        path,
        table.sort_values("step", kind="stable", ignore_index=True).assign(
            partner=str(partner) if partner and name in PAIRED else ""
        ),
        {"format": FORMAT},
    )


def _readings(
    name: str, folder: Path, dataset: Path, partner: Path | None, step: int | None
) -> list[Reading]:
    if name not in PROBES:
        return _run_users_probe(name, ProbedRun(folder, dataset, step))
    if name in PAIRED and partner is None:
        return []
    folders = [folder, partner] if name in PAIRED and partner else [folder]
    probe = import_module(f"horseshoe.{PROBES[name]}").probe
    return probe(*(ProbedRun(each, dataset, step) for each in folders))


def _run_users_probe(reference: str, run: ProbedRun) -> list[Reading]:
    """Calls a user's function as `name(model, splits)`, and converts its result to readings.

    The function declines a model by raising NotImplementedError.
    """
    from horseshoe.evaluation.trained import load_model
    from horseshoe.models.modules import seeded  # these two import torch

    function, model = user_code.load(reference), load_model(run.path)
    with seeded(0), user_code.user_errors(reference, "fails as name(model, splits)"):
        try:
            result = function(model, run.splits)
        except NotImplementedError as reason:
            result = reason
    if isinstance(result, NotImplementedError):
        raise DeclinedError(str(result) or "it raised NotImplementedError")
    try:
        return [
            Reading(
                str(measure), float(value.item() if hasattr(value, "item") else value), str(name)
            )
            for measure, values in _items(result, reference.rpartition(":")[2])
            for name, value in _items(values, "")
        ]
    except (TypeError, ValueError, RuntimeError):
        raise HorseshoeError(
            f"{reference} gave {result!r:.80}. Return a number, {{measure: number}} or "
            "{measure: {set: number}}."
        ) from None


def _items(values: Any, default_name: str) -> list[tuple[Any, Any]]:
    """Returns the items of a dict or a Series. Any other value becomes one item with that name."""
    return list(values.items()) if hasattr(values, "items") else [(default_name, values)]
