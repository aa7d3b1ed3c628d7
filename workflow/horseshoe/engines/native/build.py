"""Compiles the kernels for this processor, once, into a cache folder that all jobs share."""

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
from platformdirs import user_cache_path

from horseshoe.files import atomic, write_text

SOURCES = Path(__file__).parent
# GCC, Clang and Apple's Clang all take these. On aarch64, NEON needs no flag.
FLAGS = ["-std=c++17", "-O3", "-fPIC", "-fno-math-errno", "-ffp-contract=fast"]
X86_FLAGS = ["-march=native", "-mprefer-vector-width=512"]
REALS = {"float32": "-DREAL=float", "float64": "-DREAL=double"}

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
    # The predefined macros identify the compiler and the processor's features. Hashing them keeps
    # the different nodes of a cluster from loading each other's library.
    digest = hashlib.sha256(_run([*command, "-dM", "-E", "-x", "c++", os.devnull]).encode())
    for path in sorted([*SOURCES.glob("*.h"), *SOURCES.glob("*.cpp")]):
        digest.update(path.read_bytes())
    digest.update(repr(command).encode())
    library = cache_folder() / f"kernels-{digest.hexdigest()[:16]}.so"
    # Loading a truncated library would crash the process, so its checksum is verified first.
    record = library.with_suffix(".sha256")
    with FileLock(library.with_suffix(".lock")):
        built = library.exists() and record.exists()
        if not built or record.read_bytes() != _checksum(library).encode():
            with atomic(library) as scratch:
                _run([*command, "-shared", str(SOURCES / "replay.cpp"), "-o", str(scratch)])
            write_text(record, _checksum(library))
    return library


def cache_folder() -> Path:
    """Returns a writable folder for what can be made again, such as compiled kernels.

    It is `horseshoe` under `XDG_CACHE_HOME` if that is set, and otherwise under the platform's
    usual cache folder. If that cannot be written, as on a compute node with a read-only home, it is
    a temporary folder.
    """
    # Not every release of platformdirs reads this variable on macOS.
    base = os.environ.get("XDG_CACHE_HOME")
    folder = Path(base, "horseshoe") if base else user_cache_path("horseshoe")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    except OSError:
        pass
    return _temporary_folder()


@cache
def _temporary_folder() -> Path:
    return Path(tempfile.mkdtemp(prefix="horseshoe-"))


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
