"""Stamps, which say what a file with a fixed name was made from.

Predictions, tables and figures each have a hidden file beside them, which holds a hash of their
inputs and their code.

Unlike Snakemake's own records, a stamp is copied with its folder and outlives `.snakemake/`.
"""

from pathlib import Path
from typing import Any

from horseshoe import migrations, user_code
from horseshoe.analysis.settings import Study
from horseshoe.files import read_bytes, write_text
from horseshoe.plan.identity.hashes import digest, source_hash
from horseshoe.plan.paths import STYLE


def read_stamp(output: Path) -> str | None:
    """The output's stamp, or None if the output does not exist."""
    if not output.exists():
        return None
    stamp = stamp_path(output)
    return stamp.read_text(errors="replace") if stamp.exists() else migrations.UNSTAMPED_SCORING


def write_stamp(output: Path, stamp: str) -> None:
    write_text(stamp_path(output), stamp)


def tables_stamp(study: Study, records: list[dict[str, Any]], scorings: list[str | None]) -> str:
    """The stamp of a study's tables.

    For each run, `records` has its run.json and `scorings` the stamp of its predictions.
    """
    times = [record.get("finished_at") for record in records]
    return digest(study.model_dump(), times, scorings, source_hash("analysis.study"))


def figures_stamp(tables: str | None, own_figures: dict[str, str]) -> str:
    """The stamp of the figures and the summary page, given that of their tables."""
    style = read_bytes(STYLE).hex() if STYLE.exists() else None
    own = [list(user_code.digests(each).values()) for each in own_figures.values()]
    return digest(tables, style, own, source_hash("figures.study", "figures.page"))


def stamp_path(output: Path) -> Path:
    return output.with_name(f".{output.name}.stamp")
