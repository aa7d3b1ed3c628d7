"""Commands for living with a long study. They work in the project's folder."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from horseshoe.errors import HorseshoeError

if TYPE_CHECKING:
    from horseshoe.plan.plan import Plan

app = typer.Typer()
ConfigFiles = Annotated[
    list[Path] | None, typer.Option("--configfile", help="A config to lay over config.yaml.")
]
MOST_FAILURES = 50


@app.command()
def status(configfile: ConfigFiles = None) -> None:
    """Show runs done, under way, failed and left, for the studies as they were last started."""
    from horseshoe.plan.orders import FAILURES, ExperimentOrder, started_studies
    from horseshoe.plan.status import study_status

    studies, order_of = started_studies(), ExperimentOrder.read
    if configfile or not studies:
        plan = _plan(configfile)
        studies, order_of = list(plan.studies.values()), plan.experiments.__getitem__  # type: ignore[assignment]
    states = ["done", "under way", "failed", "left"]
    found = {study.name: study_status(study, order_of) for study in studies}
    at_once = max(1, sum(each.counts["under way"] for each in found.values()))
    rows = [
        [name, *(each.counts[state] for state in states), _duration(each.seconds_left)]
        for name, each in found.items()
    ]
    _print_table(["study", *states, "device time to go"], rows)
    if left := sum(each.seconds_left for each in found.values()):
        print(f"About {_duration(left / at_once)} to go, training {at_once} at a time.")
    failures = [path.read_text(encoding="utf-8") for path in sorted(FAILURES.glob("[!.]*"))]
    for name, each in found.items():
        failures += [f"{name}, {r.condition}, seed {r.seed}: {why}" for r, why in each.failures]
    for failure in failures[:MOST_FAILURES]:
        print(f"Failed: {failure}")
    if len(failures) > MOST_FAILURES:
        print(f"{len(failures) - MOST_FAILURES} more have failed; their logs are in results/logs.")


@app.command()
def estimate(configfile: ConfigFiles = None) -> None:
    """Show how many runs a config needs, their disk space and their device-hours."""
    plan = _plan(configfile)
    rows = []
    for name in [*plan.studies, None]:
        studies = plan.studies.values() if name is None else [plan.studies[name]]
        costs = [plan.experiments[j.experiment].cost for j in plan.jobs(name) for _ in j.seeds]
        rows.append(
            [
                name or "all (shared runs once)",
                len({run.folder for study in studies for run in study.runs}),
                len(costs),
                f"{sum(cost.disk_mb for cost in costs) / 1000:,.2f}",
                f"{sum(cost.cpu_seconds for cost in costs) / 3600:,.1f}",
                f"{sum(cost.gpu_seconds for cost in costs) / 3600:,.1f}",
            ]
        )
    _print_table(["study", "runs", "to train", "disk (GB)", "core-hours", "or GPU-hours"], rows)
    speeds = plan.config.resources
    print(
        f"Hours assume {speeds.cpu_gflops:g} GFLOP/s a core and {speeds.gpu_tflops:g} TFLOP/s a "
        "GPU. `horseshoe bench train` measures yours; set them under `resources`.\n"
        "While a run trains, its checkpoints take up to nine times its final size."
    )


@app.command()
def partial(configfile: ConfigFiles = None) -> None:
    """Make tables and figures from the runs finished so far, in results/STUDY/partial."""
    from horseshoe.jobs import draw_study, write_study_tables
    from horseshoe.plan.orders import RESULTS, started_studies
    from horseshoe.training.runs import is_finished

    started = [] if configfile else started_studies()
    for study in started or _plan(configfile).studies.values():
        finished = [run for run in study.runs if is_finished(Path(run.folder))]
        share, folder = (
            f"{len(finished)} of {len(study.runs)} runs",
            RESULTS / study.name / "partial",
        )
        if finished:
            so_far = study.model_copy(update={"runs": finished})
            write_study_tables(so_far, folder, partial=share)
            draw_study(so_far, folder, partial=share)
        print(f"{study.name}: {share}" + (f", in {folder}" if finished else ""))


@app.command()
def clean(
    configfile: Annotated[
        list[Path] | None, typer.Option("--configfile", help="Another config whose runs to keep.")
    ] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete what is listed.")] = False,
) -> None:
    """List the runs and datasets that no config, preset or study's tables use."""
    from horseshoe.plan.orders import started_studies
    from horseshoe.plan.status import superseded

    plans = [_plan(None), *(_plan([path]) for path in configfile or [])]
    for preset in sorted(Path("workflow/presets").glob("*.yaml")):
        with suppress(HorseshoeError):  # a preset need not suit a project's own task
            plans.append(_plan([preset]))
    folders, total = superseded(plans, started_studies()), 0
    for folder in folders:
        size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        finished = len(list(folder.glob("seed-*/run.json")))
        print(f"{size / 1e6:10,.1f} MB  {folder}" + f" ({finished} finished runs)" * (finished > 0))
        total += size
        if delete:
            shutil.rmtree(folder)
    if not folders:
        print("Nothing is superseded.")
    elif delete:
        print(f"Deleted {len(folders)} folders, {total / 1e6:,.1f} MB.")
    else:
        print(f"{len(folders)} folders, {total / 1e6:,.1f} MB. Add --delete to delete them.")


def _plan(configfiles: list[Path] | None) -> "Plan":
    from horseshoe.plan.config import read_configs
    from horseshoe.plan.plan import Plan

    if not Path("config.yaml").exists():
        raise HorseshoeError(
            "There is no config.yaml here. Go to the project's folder, or run `horseshoe init DIR`."
        )
    paths = [Path("config.yaml"), *(configfiles or [])]
    return Plan(read_configs(paths), " + ".join(path.name for path in paths))


def _print_table(header: list[str], rows: list[list[object]]) -> None:
    cells = [header, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for name, *rest in cells:
        print(name.ljust(widths[0]), *map(str.rjust, rest, widths[1:]), sep="  ")


def _duration(seconds: float) -> str:
    return f"{seconds / 3600:,.1f} h" if seconds >= 5400 else f"{seconds / 60:.0f} min"
