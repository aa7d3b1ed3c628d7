"""Compiles the kernels for this processor, once, into a cache that all jobs share."""

import ctypes
import hashlib
import os
import platform
import shlex
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from filelock import FileLock

from horseshoe.files import atomic, write_text

SOURCES = Path(__file__).parent
# GCC, Clang and Apple's Clang all take these. On aarch64, NEON needs no flag.
FLAGS = ["-std=c++17", "-O3", "-fPIC", "-fno-math-errno", "-ffp-contract=fast"]
X86_FLAGS = ["-march=native", "-mprefer-vector-width=512"]
REALS = {"float32": "-DREAL=float", "float64": "-DREAL=double"}

Field = np.ndarray | int  # eight bytes of a call: an array's address, or a number
Kernels = Callable[[str, list[Field]], None]  # calls an entry point of replay.cpp


class NoKernelsError(Exception):
    """Why the kernels cannot be used on this machine."""


@cache
def load_kernels(dtype: str) -> Kernels:
    """The kernels for `float32` or `float64`."""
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
    tuning = X86_FLAGS if platform.machine() in ("x86_64", "AMD64") else []
    command = [*shlex.split(os.environ.get("CXX", "c++")), *FLAGS, *tuning, REALS[dtype]]
    # The predefined macros name the compiler and the processor's features, so the unlike nodes
    # of a cluster never load each other's library.
    digest = hashlib.sha256(_run([*command, "-dM", "-E", "-x", "c++", os.devnull]).encode())
    for path in sorted([*SOURCES.glob("*.h"), *SOURCES.glob("*.cpp")]):
        digest.update(path.read_bytes())
    digest.update(repr(command).encode())
    library = cache_folder() / f"kernels-{digest.hexdigest()[:16]}.so"
    # Loading a cut-off library would kill the process, so its checksum is compared first.
    record = library.with_suffix(".sha256")
    with FileLock(library.with_suffix(".lock")):
        built = library.exists() and record.exists()
        if not built or record.read_bytes() != _checksum(library).encode():
            with atomic(library) as scratch:
                _run([*command, "-shared", str(SOURCES / "replay.cpp"), "-o", str(scratch)])
            write_text(record, _checksum(library))
    return library


def cache_folder() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "horseshoe"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    except OSError:
        pass
    return Path(tempfile.mkdtemp(prefix="horseshoe-"))  # compute nodes may mount home read-only


def _run(command: list[str]) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout
    except OSError:
        raise NoKernelsError(f"no C++ compiler was found as '{command[0]}'") from None
    except subprocess.CalledProcessError as error:
        reason = error.stderr.strip()[:300] or f"exit status {error.returncode}"
        raise NoKernelsError(f"the C++ compiler '{command[0]}' failed ({reason})") from None


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
