"""What each rule of the workflow runs. Each stage reads files and writes files."""

import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from horseshoe.analysis.settings import Study
from horseshoe.errors import HorseshoeError
from horseshoe.files import write_text
from horseshoe.plan.orders import (
    FAILURES,
    RESULTS,
    RUNS,
    DatasetOrder,
    ExperimentOrder,
    read_study,
    seeds_in,
)


def dataset(name: str) -> None:
    from horseshoe.data.store import read_description

    order = DatasetOrder.read(name)
    order.check_unchanged()
    folder = order.description.parent
    import_module(f"horseshoe.{order.builder}").build(order.recipe, folder)
    for warning in read_description(folder)["warnings"]:
        print(f"Warning: {name}: {warning}", file=sys.stderr)


def train(name: str, seeds: str, gpus: str, log: str) -> None:
    from horseshoe.training.job import Job

    order = ExperimentOrder.read(name)
    order.check_unchanged()
    kind, data = order.settings.kind, order.dataset.description.parent
    objective = getattr(import_module(f"horseshoe.training.{kind}"), f"{kind.title()}Objective")
    Job(objective, order.settings, data, RUNS / name, seeds_in(seeds), int(gpus), log).run()


def tables(name: str, stamp: str) -> None:
    study = read_study(name)
    _clear(RESULTS / name, ".tables-*", ".figures-*")
    write_study_tables(study, RESULTS / name)
    write_text(Path(stamp), "")


def figures(name: str, stamp: str) -> None:
    _clear(RESULTS / name, ".figures-*")
    draw_study(read_study(name), RESULTS / name)
    write_text(Path(stamp), "")


def write_study_tables(study: Study, folder: Path, partial: str = "") -> None:
    from horseshoe.analysis.study import analyse
    from horseshoe.analysis.summary import html_summary, text_summary
    from horseshoe.analysis.tables import TABLES, write_tables

    found = analyse(study)
    if partial:
        notes = found["notes"]
        notes.loc[len(notes)] = f"PARTIAL: only {partial} have finished."
    _clear(folder, *(f"{name}.*" for name in TABLES if name not in found))
    write_tables(folder, found)
    write_text(folder / "summary.txt", text_summary(study, found))
    write_text(folder / "summary.html", html_summary(study, found))


def draw_study(study: Study, folder: Path, partial: str = "") -> None:
    from horseshoe.analysis.tables import load_tables
    from horseshoe.figures.study import DRAWERS, draw_figures
    from horseshoe.figures.style import Sheet

    _clear(folder / "figures", *(f"{name}.p??" for name in DRAWERS if name not in study.figures))
    sheet = Sheet(load_tables(folder), study.conditions, study.focus, partial)
    draw_figures(sheet, study.figures, folder / "figures")


def _clear(folder: Path, *patterns: str) -> None:
    """Removes what an earlier config left, which would otherwise pass for current."""
    for pattern in patterns:
        for path in folder.glob(pattern):
            path.unlink()


def main(stage: str, name: str, *arguments: str) -> None:
    """The last argument is the job's log."""
    *rest, log = arguments
    try:
        if stage == "train":
            train(name, *arguments)
        else:
            {job.__name__: job for job in (dataset, tables, figures)}[stage](name, *rest)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if stage != "train":  # whose failures lie with its runs
            with suppress(HorseshoeError):
                write_text(
                    FAILURES / f"{stage}-{name}.txt", f"{stage} {name}: {error} (log: {log})"
                )
        if not isinstance(error, HorseshoeError):
            raise
        sys.exit(f"horseshoe: {error}")
