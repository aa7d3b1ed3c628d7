import os
from pathlib import Path

import pytest

# One thread, as in a job: tests run side by side, and some of them fork.
os.environ["OMP_NUM_THREADS"] = "1"
# The workflow's tests start hundreds of processes, and each would compile its imports again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

SHARED = Path(__file__).parents[2] / "shared" / "data"


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch  # after the threads are set, above

        if not torch.cuda.is_available():
            pytest.skip("no GPU")


@pytest.fixture(scope="session")
def published():
    """The folder of other people's published data, which is read in place and never copied."""
    if not SHARED.is_dir():
        pytest.skip("the published data is not in ../shared/data")
    return SHARED
