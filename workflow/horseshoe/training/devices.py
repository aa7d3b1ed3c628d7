"""Choosing where a job computes, and recording it."""

import os
import platform
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from time import sleep
from typing import Any

import numpy as np
import torch
from filelock import FileLock, Timeout

from horseshoe import __version__
from horseshoe.errors import HorseshoeError
from horseshoe.fast.native.build import NoKernelsError
from horseshoe.fast.native.engine import Engine, NativeEngine
from horseshoe.fast.stacked.engine import TorchEngine
from horseshoe.training.objective import Objective
from horseshoe.training.settings import TrainingSettings


@contextmanager
def claim_device(settings: TrainingSettings, granted_gpus: int) -> Iterator[torch.device]:
    if settings.device == "cpu" or (settings.device == "auto" and not granted_gpus):
        yield torch.device("cpu")
        return
    if not torch.cuda.is_available():
        cause = "no GPU is visible" if torch.version.cuda else "this PyTorch is a CPU-only build"
        raise HorseshoeError(
            f"This job asked for a GPU, but on {platform.node()} {cause}. Install PyTorch for CUDA "
            "and check the profile's partition, or set `training.device: cpu`."
        )
    with _free_gpu(torch.cuda.device_count()) as index:
        torch.cuda.set_device(index)
        yield torch.device("cuda", index)


@contextmanager
def _free_gpu(count: int) -> Iterator[int]:
    """Snakemake assigns no devices, so local jobs queue for them through lock files.

    A lock is named after the card itself, since each SLURM job calls its own card number 0.
    """
    folder = Path(tempfile.gettempdir()) / f"horseshoe-gpus-{os.getuid()}"
    folder.mkdir(exist_ok=True)
    cards = [torch.cuda.get_device_properties(index).uuid for index in range(count)]
    while True:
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
        sleep(1)


def make_engine(objective: Objective, states: list[np.ndarray], device: torch.device) -> Engine:
    settings = objective.settings.training
    arguments = (objective.architecture, settings, objective.train, states)
    if device.type == "cpu" and settings.backend == "auto" and settings.precision != "bf16":
        try:
            return NativeEngine(*arguments)
        except NoKernelsError as reason:
            print(
                f"Warning: {reason}, so training uses plain PyTorch and is several times slower. "
                "Install g++ or clang++, or name one in CXX.",
                file=sys.stderr,
            )
    return TorchEngine(*arguments, device)


def describe_machine(engine: Engine, device: torch.device) -> dict[str, Any]:
    """What identical bits depend on, besides the settings."""
    libraries = {name: version(name) for name in ("torch", "numpy")}
    return {
        "backend": engine.name,
        "threads": torch.get_num_threads(),
        "hardware": torch.cuda.get_device_name(device) if device.type == "cuda" else processor(),
        "platform": platform.platform(),
        "versions": {"horseshoe": __version__, "python": platform.python_version(), **libraries},
    }


def processor() -> str:
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor() or platform.machine()
