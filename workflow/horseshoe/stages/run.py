"""What each rule runs. A stage imports what it needs when called, so small jobs start quickly."""

import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from horseshoe.errors import HorseshoeError
from horseshoe.files import write_text
from horseshoe.training import runs


def grammar(name: str) -> None:
    from horseshoe.grammar.check import check_grammar
    from horseshoe.grammar.write import notation
    from horseshoe.plan.specs import GrammarSpec

    spec = GrammarSpec.read(name)
    rules = spec.load()
    _expect_unchanged(name, rules.fingerprint == spec.fingerprint)
    write_text(spec.path, notation(rules))
    description, faults = check_grammar(spec.origin if isinstance(spec.origin, str) else spec.path)
    lines = [*description, f"Faults: {len(faults) or 'none'}.", *faults]
    write_text(spec.path.with_suffix(".txt"), "\n".join(lines) + "\n")


def dataset(name: str) -> None:
    from horseshoe.data.store import read_description
    from horseshoe.plan.specs import DATASETS, DatasetSpec

    spec = DatasetSpec.read(name)
    same = DatasetSpec.of(spec.recipe).settings_hash == spec.settings_hash
    _expect_unchanged(name, same and name.endswith(spec.results.name))
    builder = import_module(f"horseshoe.data.{'' if spec.data else 'pairs.'}dataset")
    builder.build(spec.recipe, DATASETS / name)
    for warning in read_description(DATASETS / name)["warnings"]:
        print(f"Warning: {warning}")


def train(name: str, seed: str, gpus: str, log: str) -> None:
    from horseshoe.plan.specs import DATASETS, GROUP, RUNS, ExperimentSpec

    group = runs.seed_folder(RUNS / name, int(seed)) / GROUP
    seeds = list(map(int, group.read_text().split() if group.exists() else [seed]))
    folders = [runs.seed_folder(RUNS / name, each) for each in seeds]
    for folder in folders:
        runs.resume(folder)
    if all(map(runs.is_finished, folders)):
        return

    from horseshoe.training.forks import ForkTrainer
    from horseshoe.training.job import Trainer

    spec = ExperimentSpec.read(name)
    same = spec.user_code == spec.settings.user_code()
    _expect_unchanged(name, same and name.endswith(spec.results_hash()))
    spec.expect_option_files()
    for file in spec.tests.values():  # so that a fault in one is told before the training
        from horseshoe.data.files.test_sets import read_test

        for warning in read_test(DATASETS / spec.dataset.name, Path(file))[1]:
            print(f"Warning: {warning}")
    if not spec.results("train").recorded and not spec.settings.why_plain():
        from horseshoe.training.agreement import check_engines  # imports torch

        check_engines(spec.settings, DATASETS / spec.dataset.name)
    job = (spec.settings, DATASETS / spec.dataset.name, RUNS / name, seeds, int(gpus), log)
    (ForkTrainer(*job, fork=spec.fork) if spec.fork else Trainer(*job, spec.state_steps)).run()


def collect_seed(record: str) -> None:
    runs.restore(Path(record).parent)


def score(name: str, seed: str, gpus: str) -> None:
    from horseshoe.evaluation.predictions import score_run
    from horseshoe.plan.identity.settings import test_key
    from horseshoe.plan.specs import DATASETS, RUNS, ExperimentSpec
    from horseshoe.plan.stamps import write_stamp

    spec, folder = ExperimentSpec.read(name), runs.seed_folder(RUNS / name, int(seed))
    scoring = spec.results("score").name
    _expect_unchanged(name, all(key == test_key(file, scoring) for key, file in spec.tests.items()))
    spec.expect_option_files()
    data = DATASETS / runs.read_record(folder)["dataset"]
    score_run(folder, data, spec.tests, int(gpus))
    for probe in spec.probes.get(int(seed), []):
        if not (path := Path(probe.path(str(folder)))).exists():
            from horseshoe.evaluation.probes.run import write_probe  # imports torch

            write_probe(
                probe.name, folder, data, Path(probe.partner) if probe.partner else None, path
            )
    write_stamp(folder / runs.PREDICTIONS, scoring)


def tables(name: str) -> None:
    from horseshoe.analysis.study import write_study
    from horseshoe.plan.specs import RESULTS, read_study
    from horseshoe.plan.stamps import read_stamp, tables_stamp, write_stamp

    study, records = read_study(name), list[dict[str, Any]]()
    for run in study.every_run:
        records.append({})
        with suppress(HorseshoeError):  # the tables name a damaged record
            records[-1] = runs.read_record(Path(run.folder))
    scorings = [read_stamp(Path(run.folder, runs.PREDICTIONS)) for run in study.every_run]
    write_study(study, RESULTS / name)
    write_stamp(RESULTS / name / "runs.parquet", tables_stamp(study, records, scorings))


def figures(picture: str) -> None:
    from horseshoe.figures.study import draw_figure
    from horseshoe.plan.stamps import STYLE, figures_stamp, read_stamp, write_stamp

    path = Path(picture)
    draw_figure(path.parents[1], path.stem, STYLE if STYLE.exists() else None)
    write_stamp(path, figures_stamp(read_stamp(path.parents[1] / "runs.parquet")))


def summary_page(page: str) -> None:
    from horseshoe.figures.page import write_summary
    from horseshoe.plan.stamps import figures_stamp, read_stamp, write_stamp

    path = Path(page)
    write_summary(path.parent)
    write_stamp(path, figures_stamp(read_stamp(path.with_name("runs.parquet"))))


def _expect_unchanged(name: str, unchanged: bool) -> None:
    if not unchanged:
        raise HorseshoeError(
            f"{name}: the code, a grammar or a data file has changed since this job was "
            "planned, so its result would be filed under the wrong name. Run snakemake again."
        )


def main(stage: str, *arguments: str) -> None:
    try:
        globals()[stage](*arguments)
    except KeyboardInterrupt:
        sys.exit(130)
    except HorseshoeError as error:
        sys.exit(f"horseshoe: {error}")
