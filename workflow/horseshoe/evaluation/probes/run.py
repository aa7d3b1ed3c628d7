"""Runs one probe on one finished run, and stores its table."""

from importlib import import_module
from pathlib import Path

import pandas as pd

from horseshoe.data.parquet import write_parquet
from horseshoe.evaluation.probes import PAIRED, PROBES
from horseshoe.evaluation.probes.own import run_own
from horseshoe.evaluation.probes.probed import DeclinedError, ProbedRun, Reading

FORMAT = 1
TYPES = {"value": float, "head": "Int64", "position": float, "rows": "Int64"}


def write_probe(name: str, folder: Path, dataset: Path, partner: Path | None, path: Path) -> None:
    """A probe that is declined leaves one row, whose `note` says why."""
    try:
        readings = _readings(name, folder, dataset, partner)
    except DeclinedError as reason:
        readings = [Reading("declined", note=str(reason))]
    table = pd.DataFrame(readings, columns=Reading._fields)
    table = table.astype(dict.fromkeys(Reading._fields, "str") | TYPES)
    write_parquet(
        path,
        table.assign(partner=str(partner) if partner and name in PAIRED else ""),
        {"format": FORMAT},
    )


def _readings(name: str, folder: Path, dataset: Path, partner: Path | None) -> list[Reading]:
    if name not in PROBES:
        return run_own(name, ProbedRun(folder, dataset))
    if name in PAIRED and partner is None:
        return []
    folders = [folder, partner] if name in PAIRED and partner else [folder]
    probe = import_module(f"horseshoe.{PROBES[name]}").probe
    return probe(*(ProbedRun(each, dataset) for each in folders))
