"""What each rule runs: one function for each stage, in the order of the pipeline.

Each takes the saved plan and the job's wildcards. It imports what it needs only when it is called,
so that small jobs start quickly.
"""

import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from horseshoe.errors import HorseshoeError
from horseshoe.files import write_json, write_text
from horseshoe.plan.paths import DATASETS, GROUPS, RESULTS, RUNS, STYLE
from horseshoe.plan.saved import REPLAY_GROUP, SavedPlan
from horseshoe.stages.start import failure_file, record_failure, record_start


def grammar(plan: SavedPlan, name: str) -> None:
    from horseshoe.grammar.check import check_grammar
    from horseshoe.grammar.write import notation
    from horseshoe.plan.specs import GrammarSpec

    spec = GrammarSpec.model_validate(plan.grammars[name])
    rules = spec.load()
    _expect_unchanged(name, rules.fingerprint == spec.fingerprint)
    write_text(spec.path, notation(rules))
    description, faults = check_grammar(spec.origin if isinstance(spec.origin, str) else spec.path)
    lines = [*description, f"Faults: {len(faults) or 'none'}.", *faults]
    write_text(spec.path.with_suffix(".txt"), "\n".join(lines) + "\n")


def dataset(plan: SavedPlan, name: str) -> None:
    from horseshoe.data.store import read_description
    from horseshoe.plan.specs import DatasetSpec

    spec = DatasetSpec.model_validate(plan.datasets[name])
    same_inputs = DatasetSpec.of(spec.recipe).settings_hash == spec.settings_hash
    _expect_unchanged(name, same_inputs and name.endswith(spec.results.name))
    builder = "horseshoe.data.dataset" if spec.data else "horseshoe.data.pairs.dataset"
    import_module(builder).build(spec.recipe, DATASETS / name)
    for warning in read_description(DATASETS / name)["warnings"]:
        print(f"Warning: {warning}")


def train(
    plan: SavedPlan, name: str, group_name: str, gpus: int = 0, threads: int = 1, log: str = ""
) -> None:
    """Trains the group's unfinished seeds into their stores, and then writes the group's file.

    A group whose name says so replays finished seeds instead, for the kept steps that they lack.
    """
    from horseshoe.training import runs

    group = plan.groups[name][group_name]
    folders = [runs.seed_folder(RUNS / name, seed) for seed in group["seeds"]]
    for folder in filter(runs.is_finished, folders):
        runs.store(folder)
        replaced = plan.to_train.get(str(folder))
        if replaced and runs.read_record(folder)["finished_at"] == replaced:
            runs.mark_for_retraining(folder)
    if group_name.startswith(REPLAY_GROUP):
        if lacking := [folder for folder in folders if str(folder) in plan.to_replay]:
            for probe in (p for f in lacking for p in plan.paired_probes.get(str(f), [])):
                Path(probe).unlink(missing_ok=True)
            together = runs.trained_with(runs.read_record(lacking[0]))
            seeds = [s for s in together if runs.is_whole(runs.seed_folder(RUNS / name, s))]
            _train_seeds(plan, name, seeds, gpus, threads, log, replays=True)
    elif unfinished := [folder for folder in folders if not runs.is_finished(folder)]:
        for folder in unfinished:
            for probe in plan.paired_probes.get(str(folder), []):
                Path(probe).unlink(missing_ok=True)
        _train_seeds(plan, name, group["seeds"], gpus, threads, log)
    write_json(GROUPS / name / f"{group_name}.json", group["inputs"])


def _train_seeds(
    plan: SavedPlan,
    name: str,
    seeds: list[int],
    gpus: int,
    threads: int,
    log: str,
    replays: bool = False,
) -> None:
    from horseshoe.plan.identity.settings import weights_hash
    from horseshoe.plan.specs import ExperimentSpec
    from horseshoe.training.forks import ForkTrainer
    from horseshoe.training.job import Trainer
    from horseshoe.training.replay import ForkStepReplayer, StepReplayer
    from horseshoe.training.runs import seed_folder

    spec = ExperimentSpec.model_validate(plan.experiments[name])
    data = DATASETS / spec.dataset.name
    same_code = spec.user_code == spec.settings.user_code()
    _expect_unchanged(name, same_code and name.endswith(spec.results_hash()))
    spec.expect_option_files()
    if start := spec.settings.model.weights:
        _expect_unchanged(name, weights_hash(start) == spec.weights_hash)
    for file in spec.tests.values():  # so that a bad test file fails before the training does
        from horseshoe.data.files.test_sets import read_test

        for warning in read_test(data, Path(file))[1]:
            print(f"Warning: {warning}")
    if not spec.results("train").recorded and not spec.settings.why_plain():
        from horseshoe.training.agreement import check_engines  # imports torch

        check_engines(spec.settings, data)
    # A job that was planned for a GPU fails without one, even if its request got lost on the way.
    gpus = gpus or int(name in plan.gpu_experiments)
    # Snakemake may grant fewer cores than were asked for.
    settings = spec.settings.with_training(threads=min(threads, spec.settings.training.threads))
    job = (settings, data, RUNS / name, seeds, gpus, log)
    # A replay trains the whole of its group, even any seeds that the config no longer has.
    for starts in filter(None, [spec.pretrained, spec.fork.parents if spec.fork else {}]):
        others = Path(next(iter(starts.values()))).parent
        starts.update({s: str(seed_folder(others, s)) for s in seeds if s not in starts})
    if spec.fork:
        kind = ForkStepReplayer if replays else ForkTrainer
        kind(*job, fork=spec.fork, publishes=False).run()
    elif replays:
        StepReplayer(*job, pretrained=spec.pretrained).run()
    else:
        Trainer(*job, spec.state_steps, spec.pretrained, spec.shorter, publishes=False).run()


def score(plan: SavedPlan, name: str, seed: str, gpus: int = 0) -> None:
    from horseshoe.evaluation.predictions import score_run
    from horseshoe.plan.identity.settings import test_key
    from horseshoe.plan.probes import kept_steps_in
    from horseshoe.plan.specs import ExperimentSpec
    from horseshoe.plan.stamps import write_stamp
    from horseshoe.training import runs

    spec = ExperimentSpec.model_validate(plan.experiments[name])
    folder, scoring = runs.seed_folder(RUNS / name, int(seed)), spec.results("score").name
    _expect_unchanged(name, all(key == test_key(file, scoring) for key, file in spec.tests.items()))
    spec.expect_option_files()
    data = DATASETS / runs.read_record(folder)["dataset"]
    on_gpu = (gpus or plan.scores_on_gpu) and spec.settings.training.device != "cpu"
    score_run(folder, data, spec.tests, int(on_gpu))
    for probe in spec.probes.get(int(seed), []):
        if not (path := Path(probe.path(str(folder)))).exists():
            from horseshoe.evaluation.probes.run import write_probe  # imports torch

            partner = Path(probe.partner) if probe.partner else None
            steps = kept_steps_in(probe.steps, runs.read_record(folder)["steps"])
            write_probe(probe.name, folder, data, partner, path, steps)
    write_stamp(folder / runs.PREDICTIONS, scoring)


def start_study(plan: SavedPlan, name: str) -> None:
    from horseshoe.stages import outdated

    if name in plan.stale_studies and (RESULTS / name).exists():
        outdated.set_aside(plan.studies[name])


def tables(plan: SavedPlan, name: str) -> None:
    from horseshoe.analysis.settings import Study
    from horseshoe.analysis.study import write_study
    from horseshoe.plan.stamps import read_stamp, tables_stamp, write_stamp
    from horseshoe.stages import outdated
    from horseshoe.training import runs

    study = Study.model_validate(plan.studies[name])
    records: list[dict[str, Any]] = []
    for run in study.every_run:
        records.append({})
        with suppress(HorseshoeError):  # the tables will say that this record is damaged
            records[-1] = runs.read_record(Path(run.folder))
    scorings = [read_stamp(Path(run.folder, runs.PREDICTIONS)) for run in study.every_run]
    write_study(study, RESULTS / name)
    write_stamp(RESULTS / name / "runs.parquet", tables_stamp(study, records, scorings))
    outdated.discard_if_replaced(RESULTS / name)


def figures(plan: SavedPlan, name: str, into: str) -> None:
    """Draws all of a study's figures in one process, since its imports cost more than a figure."""
    from horseshoe.figures.study import draw_figure
    from horseshoe.plan.stamps import figures_stamp, read_stamp, write_stamp

    own = plan.studies[name]["own_figures"]
    stamp = figures_stamp(read_stamp(RESULTS / name / "runs.parquet"), own)
    for figure in plan.studies[name]["figures"]:
        draw_figure(RESULTS / name, figure, STYLE if STYLE.exists() else None, into=Path(into))
        write_stamp(Path(into, f"{figure}.png"), stamp)


def summary_page(plan: SavedPlan, name: str) -> None:
    from horseshoe.figures.page import write_summary
    from horseshoe.plan.stamps import figures_stamp, read_stamp, write_stamp
    from horseshoe.stages import outdated

    folder = RESULTS / name
    stamp = figures_stamp(read_stamp(folder / "runs.parquet"), plan.studies[name]["own_figures"])
    write_summary(folder, STYLE if STYLE.exists() else None)
    write_stamp(folder / "summary.html", stamp)
    outdated.discard_if_replaced(folder)


def _expect_unchanged(name: str, unchanged: bool) -> None:
    if not unchanged:
        raise HorseshoeError(
            f"{name}: the code, a grammar or a data file has changed since this job was "
            "planned, so its result would be filed under the wrong name. Run snakemake again."
        )


def run_stage(
    plan_name: str, stage: str, wildcards: list[str], gpus: int, threads: int, log: str
) -> None:
    """Runs one job, and records why if it fails."""
    options: dict[str, list[Any]] = {"train": [gpus, threads, log], "score": [gpus]}
    try:
        plan = SavedPlan.read(plan_name)
        record_start(plan)
        failure_file(log).unlink(missing_ok=True)
        globals()[stage](plan, *wildcards, *options.get(stage, []))
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        record_failure(log, f"{stage} {' '.join(wildcards)}: {error} (log: {log})")
        if isinstance(error, HorseshoeError):
            sys.exit(f"horseshoe: {error}")
        raise
