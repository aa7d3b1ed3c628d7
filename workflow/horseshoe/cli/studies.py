"""Commands that look after a study's runs. They work in the project's folder."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from horseshoe.cli.printing import print_table
from horseshoe.errors import HorseshoeError

if TYPE_CHECKING:
    from collections.abc import Callable

    from horseshoe.analysis.settings import Run, Study
    from horseshoe.plan.plan import Plan
    from horseshoe.plan.specs import ExperimentSpec

app = typer.Typer()
# Typer has no option that takes several values, so these commands parse their config's flags.
TAKES_CONFIG: dict[str, Any] = {
    "context_settings": {"allow_extra_args": True, "ignore_unknown_options": True},
    "epilog": "It takes `--configfile FILE...` and `--config KEY=VALUE...`, as snakemake does.",
}
MOST_FAILURES = 50
WATCH_SECONDS = 10


@app.command(**TAKES_CONFIG)
def status(
    context: typer.Context,
    watch: Annotated[
        bool, typer.Option("--watch", help="Show the curves too, until the runs end or Ctrl-C.")
    ] = False,
) -> None:
    """Show runs done, under way, failed and left, for the studies as they were last started."""
    studies, spec_of = _studies(context.args)
    if not watch:
        _print_status(studies, spec_of)
        return

    from rich.console import Console

    from horseshoe.cli.monitor.curves import curve_rows

    while True:
        curves = {study.name: curve_rows(study) for study in studies}
        Console().clear()  # only on a terminal
        waiting = _print_status(studies, spec_of)
        for study in (study for study in studies if curves[study.name]):
            print()
            print_table([study.name, "seed", f"{study.focus} accuracy", "now"], curves[study.name])
        if not waiting or not sys.stdout.isatty():
            return
        time.sleep(WATCH_SECONDS)


def _print_status(studies: "list[Study]", spec_of: "Callable[[str], ExperimentSpec]") -> bool:
    """Prints the table and the failures, and returns whether any run is under way or left."""
    from horseshoe.plan.status import STATES, duration, status_of
    from horseshoe.stages.start import recorded_failures

    found = {study.name: status_of(study.every_run, spec_of) for study in studies}
    rows = [
        [name, *(each.counts[state] for state in STATES), duration(each.seconds_left)]
        for name, each in found.items()
    ]
    print_table(["study", *STATES, "device time to go"], rows)
    whole = status_of([run for study in studies for run in study.every_run], spec_of)
    at_once = max(1, len(whole.jobs))
    if left := whole.seconds_left:
        print(f"About {duration(left / at_once)} to go, with {at_once} training at a time.")
    failures = [
        f"{name}, {run.condition}, seed {run.seed}: {why}"
        for name, each in found.items()
        for run, why in each.failures
    ]
    logs = {text.rpartition("(log: ")[2] for text in failures}  # a run's own failure says more
    failures[:0] = [
        text for text in recorded_failures() if text.rpartition("(log: ")[2] not in logs
    ]
    for failure in failures[:MOST_FAILURES]:
        print(f"Failed: {failure}")
    if len(failures) > MOST_FAILURES:
        print(f"{len(failures) - MOST_FAILURES} more have failed; their logs are in results/logs.")
    return bool(whole.counts["under way"] or whole.counts["left"])


@app.command(**TAKES_CONFIG)
def estimate(context: typer.Context) -> None:
    """Show how many runs a config needs, their disk space and their device-hours."""
    from horseshoe.plan.costs import GPU_START_SECONDS, cpu_speed
    from horseshoe.plan.jobs import Jobs

    plan = _plan(context.args)
    jobs, speeds = Jobs(plan), plan.config.resources
    gflops = cpu_speed(speeds)
    origin = "" if gflops == speeds.cpu_gflops else ", as measured here,"
    core_hours = speeds.cpu_gflops / gflops / 3600  # for each second of a planned cost
    sizes = {folder: len(group.runs) for folder, group in jobs.group_of.items()}
    groups = {name: [*study.earlier, *study.every_run] for name, study in plan.studies.items()}
    groups["all (shared runs once)"] = [run for runs in groups.values() for run in runs]
    rows = []
    for name, runs in groups.items():
        distinct = {run.folder: run for run in runs}
        waiting = [run for folder, run in distinct.items() if jobs.takes_steps(folder)]
        costs = [cost for run in waiting for cost in plan.costs_of(run)]
        gpu_seconds = sum(cost.gpu_seconds for cost in costs)
        # Each run bears a share of its job's start.
        gpu_seconds += sum(GPU_START_SECONDS / sizes[run.folder] for run in waiting)
        scoring_seconds = 0.0
        for folder in jobs.to_score & distinct.keys():
            spec = plan.experiment_of(folder)
            scoring_seconds += spec.cost.scoring_seconds + spec.probing_seconds(
                distinct[folder].seed
            )
        rows.append(
            [
                name,
                len(distinct),
                len(waiting),
                _rounded(sum(cost.disk_mb for cost in costs) / 1000, 2),
                _rounded(sum(cost.cpu_seconds for cost in costs) * core_hours, 1),
                _rounded(gpu_seconds / 3600, 1),
                _rounded(scoring_seconds * core_hours, 1),
            ]
        )
    header = ["runs", "to train", "disk (GB)", "core-hours", "or GPU-hours", "scoring (core-hours)"]
    print_table(["study", *header], rows)
    print(
        f"Hours assume {gflops:.0f} GFLOP/s a core{origin} and {speeds.gpu_tflops:g} TFLOP/s a "
        "GPU. For another machine, set them under `resources`. Scoring includes the probes.\n"
        "While a run trains, its checkpoints take up to nine times its final size."
    )


@app.command(**TAKES_CONFIG)
def partial(context: typer.Context) -> None:
    """Make tables and figures from the runs finished so far, in results/STUDY/partial."""
    from horseshoe.analysis.study import write_study
    from horseshoe.figures.study import draw_study
    from horseshoe.plan.paths import RESULTS, STYLE
    from horseshoe.stages.outdated import PARTIAL

    for study in _studies(context.args)[0]:
        finished = list(filter(_is_scored, study.runs))
        forks = [
            f for f in study.forks if _is_scored(f) and f.parent in {r.folder for r in finished}
        ]
        share = f"{len(finished) + len(forks)} of {len(study.every_run)} runs"
        folder = RESULTS / study.name / PARTIAL
        if finished:
            write_study(
                study.model_copy(update={"runs": finished, "forks": forks}), folder, partial=share
            )
            draw_study(folder, STYLE if STYLE.exists() else None)
        print(f"{study.name}: {share}" + (f", in {folder}" if finished else ""))


@app.command(**TAKES_CONFIG)
def clean(
    context: typer.Context,
    delete: Annotated[bool, typer.Option("--delete", help="Delete what is listed.")] = False,
) -> None:
    """List the runs and datasets that no config, command line or study's tables use."""
    from horseshoe.cli.monitor import clean
    from horseshoe.cli.monitor.uses import find_uses

    expect_project()
    uses = find_uses(context.args)
    for path, error in uses.errors.items():
        advice = f"{path} does not load, so its runs are unknown. Fix it or move it away."
        if delete:
            raise HorseshoeError(f"{error}\nNothing was deleted: {advice}")
        print(f"Warning: {error}\n{advice}", file=sys.stderr)
    for start in uses.keeping:
        print(f"Keeping the runs of `{start.line}`. To give them up, delete {start.path}.")
    folders, total = clean.superseded(uses), 0
    for folder in folders:
        size = sum(path.stat().st_size for path in clean.own_files(folder))
        finished = len(list(folder.glob("seed-*/run.json")))
        print(
            f"{size / 1e6:10,.1f} MB  {folder}"
            + (f" ({finished} finished runs)" if finished else "")
        )
        total += size
        if delete:
            clean.delete(folder)
    if not folders:
        print("Nothing is superseded.")
    elif delete:
        print(f"Deleted {len(folders)} folders, {total / 1e6:,.1f} MB.")
    else:
        print(f"{len(folders)} folders, {total / 1e6:,.1f} MB. Add --delete to delete them.")


@app.command()
def retrain(
    names: Annotated[
        list[str], typer.Argument(metavar="STUDY|RUN...", help="Studies, or the folders of runs.")
    ],
    cancel: Annotated[bool, typer.Option("--cancel", help="Take the marks off again.")] = False,
) -> None:
    """Mark finished runs, so that the next `snakemake` trains them again.

    Each run stays as it is until its replacement is complete, so a failed job loses nothing.
    """
    from horseshoe.errors import suggest
    from horseshoe.training import runs

    expect_project()
    studies = {study.name: study for study in _studies([])[0]}
    folders = set()
    for name in names:
        if name in studies:
            folders |= {
                Path(run.folder) for run in [*studies[name].earlier, *studies[name].every_run]
            }
        elif Path(name, runs.RECORD).exists():
            folders.add(Path(name))
        else:
            raise HorseshoeError(
                f"'{name}' is neither a finished run's folder nor a study. {suggest(name, studies)}"
            )
    finished = [folder for folder in folders if (folder / runs.RECORD).exists()]
    for folder in finished:
        if cancel:
            (folder / runs.RETRAIN).unlink(missing_ok=True)
        else:
            runs.mark_for_retraining(folder)
    fate = "count as finished" if cancel else "will be trained again by the next `snakemake`"
    print(f"{len(finished):,} runs {fate}.")


def _rounded(value: float, places: int) -> str:
    """A small study's cost keeps its first digit, and does not read as nothing."""
    return f"{value:,.{places}f}" if value >= 10**-places else f"{value:.1g}"


def _is_scored(run: "Run") -> bool:
    from horseshoe.training.runs import PREDICTIONS, RECORD

    paths = [f"{run.folder}/{RECORD}", f"{run.folder}/{PREDICTIONS}"]
    return all(Path(path).exists() for path in [*paths, *run.tests.values(), *run.probes.values()])


def _studies(words: list[str]) -> "tuple[list[Study], Callable[[str], ExperimentSpec]]":
    """The studies, and a function from an experiment's name to its spec.

    They are as last started, unless `words` names a config or nothing has been started.
    """
    from horseshoe.plan.specs import started_experiment, started_studies

    if not words and (started := started_studies()):
        return list(started.values()), started_experiment
    plan = _plan(words)
    return list(plan.studies.values()), plan.experiments.__getitem__


def _plan(words: list[str]) -> "Plan":
    from horseshoe.plan.command_line import CommandLine
    from horseshoe.plan.plan import Plan

    expect_project()
    line = CommandLine.parse(words)
    return Plan(line.read(), line.place)


def expect_project() -> None:
    if not Path("config.yaml").exists():
        raise HorseshoeError(
            "There is no config.yaml here. Go to the project's folder, or run `horseshoe init DIR`."
        )
