"""Compiles the kernels for this processor, once, into a cache folder that all jobs share."""

import ctypes
import hashlib
import os
import platform
import shlex
import subprocess
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from horseshoe.cache import cache_folder, cpu_kind, taking_turns
from horseshoe.files import atomic, write_text

SOURCES = Path(__file__).parent
# GCC, Clang and Apple's Clang all take these. On aarch64, NEON needs no flag.
FLAGS = ["-std=c++17", "-O3", "-fPIC", "-pthread", "-fno-math-errno", "-ffp-contract=fast"]
X86_FLAGS = ["-march=native", "-mprefer-vector-width=512"]
REALS = {"float32": "-DREAL=float", "float64": "-DREAL=double"}
PATIENCE_SECONDS = 120  # how long a job waits for another that is compiling

# One 8-byte field of a call's struct: an array (passed by address) or an int.
Field = np.ndarray | int
# Calls a function of replay.cpp by name, with the fields of its struct.
Kernels = Callable[[str, list[Field]], None]


class NoKernelsError(Exception):
    """The kernels cannot be used on this machine. The message says why."""


@cache
def load_kernels(dtype: str) -> Kernels:
    """Returns a function that calls the kernels for this dtype, compiling them if needed."""
    try:
        library = ctypes.CDLL(str(build_library(dtype)))
    except OSError as error:
        raise NoKernelsError(f"the compiled kernels do not load ({error})") from None

    def call(name: str, fields: list[Field]) -> None:
        words = [f.ctypes.data if isinstance(f, np.ndarray) else f for f in fields]
        if library[name]((ctypes.c_int64 * len(words))(*words)):
            raise MemoryError

    return call


def build_library(dtype: str) -> Path:
    """Returns the path of the compiled library, which is built unless the cache has it intact."""
    tuning = X86_FLAGS if platform.machine() in ("x86_64", "AMD64") else []
    command = [*shlex.split(os.environ.get("CXX", "c++")), *FLAGS, *tuning, REALS[dtype]]
    # The name leaves out the compiler, so that a node without one finds the library too.
    digest = hashlib.sha256(repr([cpu_kind(), *command[1:]]).encode())
    for path in sorted([*SOURCES.glob("*.h"), *SOURCES.glob("*.cpp")]):
        digest.update(path.read_bytes())
    library = cache_folder() / f"kernels-{digest.hexdigest()[:16]}.so"
    # Loading a truncated library would crash the process, so its checksum is verified first.
    record = library.with_suffix(".sha256")
    with taking_turns(library.with_suffix(".lock"), PATIENCE_SECONDS):
        built = library.exists() and record.exists()
        if not built or record.read_bytes() != _checksum(library).encode():
            with atomic(library) as scratch:
                _run([*command, "-shared", str(SOURCES / "replay.cpp"), "-o", str(scratch)])
            write_text(record, _checksum(library))
    return library


def _run(command: list[str]) -> str:
    """Runs the compiler, and returns its standard output."""
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout
    except OSError:
        raise NoKernelsError(f"no C++ compiler was found as '{command[0]}'") from None
    except subprocess.CalledProcessError as error:
        reason = error.stderr.strip()[:300] or f"exit status {error.returncode}"
        raise NoKernelsError(f"the C++ compiler '{command[0]}' failed ({reason})") from None


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
