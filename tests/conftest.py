import os
from pathlib import Path

import pytest

# One thread, as in a job: tests run side by side, and some of them fork.
os.environ["OMP_NUM_THREADS"] = "1"
# The workflow's tests start hundreds of processes, and each would compile its imports again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

SHARED = Path(__file__).parents[2] / "shared" / "data"


def pytest_collection_modifyitems(items):
    """The workflow's files take longest, so they start first."""
    items.sort(key=lambda item: item.path.parent.name != "workflow")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch  # after the threads are set, above

        if not torch.cuda.is_available():
            pytest.skip("no GPU")


@pytest.fixture(scope="session")
def run_stages():
    """Does a plan's jobs in this process and folder, which is far quicker than Snakemake."""
    from horseshoe.plan.plan import Plan
    from horseshoe.stages import run as stages

    def is_current(run):
        """Released predictions have no stamp, and are made again."""
        own = [f"{run.folder}/predictions.parquet", f"{run.folder}/.predictions.parquet.stamp"]
        paths = [*own, *run.tests.values(), *run.probes.values()]
        return all(Path(path).exists() for path in paths)

    def run(values, tables=True, figures=False):
        plan = Plan(values)
        plan.write_specs()
        for name in plan.grammars:
            stages.grammar(name)
        for name in plan.datasets:
            if not Path("results/datasets", name, "dataset.json").exists():
                stages.dataset(name)
        for study in plan.studies.values():
            for each in study.every_run:
                experiment = plan.experiment_of(each.folder).name
                stages.train(experiment, str(each.seed), "0", "")
                if not is_current(each):
                    stages.score(experiment, str(each.seed), "0")
            if tables:
                stages.tables(study.name)
            for name in study.figures if figures else []:
                stages.figures(f"results/{study.name}/figures/{name}.png")
        return plan

    return run


@pytest.fixture(scope="session")
def published():
    """The folder of other people's published data, which is read in place and never copied."""
    if not SHARED.is_dir():
        pytest.skip("the published data is not in ../shared/data")
    return SHARED
