"""Chooses the device on which a job computes, and describes the machine for the run's record."""

import os
import platform
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from time import sleep
from typing import Any

from filelock import FileLock, Timeout

from horseshoe import __version__
from horseshoe.errors import HorseshoeError
from horseshoe.training.settings import TrainingSettings

REMINDER_SECONDS = 600  # how often a job says that it is still waiting for a GPU
PATIENCE_SECONDS = 12 * 3600  # how long it waits before it fails


def takes_gpu(settings: TrainingSettings, granted: bool) -> bool:
    """Returns whether a job uses a GPU. `granted` says whether the scheduler offers it one.

    Resource requests, cost estimates and the job itself all call this, so that they agree.
    """
    return settings.device == "cuda" or (settings.device == "auto" and granted)


@contextmanager
def claim_device(settings: TrainingSettings, granted_gpus: int) -> Iterator[str]:
    """Yields `cpu`, or a GPU such as `cuda:0` that no other job of this user may take meanwhile.

    Raises `HorseshoeError` if the job should use a GPU and none is visible.
    """
    if not takes_gpu(settings, granted_gpus > 0):
        yield "cpu"
        return
    import torch

    if cause := why_no_gpu():
        raise HorseshoeError(
            f"This job asked for a GPU, but on {platform.node()} {cause} To do without one, set "
            "`training.device: cpu`."
        )
    count = torch.cuda.device_count()
    with _free_gpu([str(torch.cuda.get_device_properties(n).uuid) for n in range(count)]) as index:
        torch.cuda.set_device(index)
        yield f"cuda:{index}"


def why_no_gpu() -> str | None:
    """Returns why PyTorch cannot use a GPU and what to do about it, or None if it can."""
    import torch

    if torch.cuda.is_available():
        return None
    if not torch.version.cuda:
        return "this PyTorch is a CPU-only build. Install PyTorch for CUDA."
    try:
        torch.cuda.init()
    except RuntimeError as error:
        return (
            f"CUDA {torch.version.cuda} does not start: {str(error).strip().rstrip('.')}. If the "
            "driver is too old, install PyTorch's build for CUDA 12.6 (`+cu126`). If there is no "
            "GPU, check the profile's partition."
        )
    return "no GPU is visible. Check the profile's partition."


@contextmanager
def _free_gpu(cards: list[str]) -> Iterator[int]:
    """Waits for one of these GPUs to be free, locks it, and yields its index.

    Snakemake does not assign devices, so local jobs queue for them through lock files. A lock is
    named after the GPU's UUID, because every SLURM job sees its own GPU as number 0.
    """
    folder = Path(tempfile.gettempdir()) / f"horseshoe-gpus-{os.getuid()}"
    folder.mkdir(exist_ok=True)
    for waited in range(PATIENCE_SECONDS):
        for index, card in enumerate(cards):
            lock = FileLock(folder / f"{card}.lock")
            try:
                lock.acquire(timeout=0)
            except Timeout:
                continue
            try:
                yield index
            finally:
                lock.release()
            return
        if waited % REMINDER_SECONDS == 0:
            message = (
                f"Waiting for a GPU, {waited // 60} min so far: other jobs hold all {len(cards)}."
            )
            print(message, file=sys.stderr, flush=True)
        sleep(1)
    raise HorseshoeError(
        f"No GPU on {platform.node()} came free in {PATIENCE_SECONDS // 3600} hours: other jobs "
        f"hold the locks in {folder}. Run fewer GPU jobs at a time, or cancel those."
    )


def describe_machine(backend: str, device: str) -> dict[str, Any]:
    """Returns what must be equal, besides the settings, for a run to repeat bit for bit.

    `threads` are PyTorch's. Those of the native engine change no bit, and are left out.
    """
    torch = sys.modules.get("torch")  # the native engine does not import it
    on_gpu = torch and device != "cpu"
    libraries = {name: _version(name) for name in ("torch", "numpy")}
    return {
        "backend": backend,
        "threads": torch.get_num_threads() if torch else 1,
        "hardware": torch.cuda.get_device_name(device) if torch and on_gpu else processor(),
        "platform": _platform(),
        "versions": {"horseshoe": __version__, "python": platform.python_version(), **libraries},
    }


# A job describes its machine at every checkpoint, and these look-ups read large files.
_version, _platform = cache(version), cache(platform.platform)


@cache
def processor() -> str:
    """Returns the CPU's model name."""
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor() or platform.machine()
