"""Compiles the kernels for this processor, once, into a cache that all jobs share."""

import ctypes
import hashlib
import os
import platform
import shlex
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from filelock import FileLock

from horseshoe.files import atomic

SOURCES = Path(__file__).parent
FLAGS = ["-std=c++17", "-O3", "-fPIC", "-fno-math-errno", "-ffp-contract=fast"]


class NoKernelsError(Exception):
    """Why the kernels cannot be used on this machine."""


@cache
def load_kernels(dtype: str) -> ctypes.CDLL:
    """The kernels for `float32` or `float64`."""
    on_x86 = platform.machine() in ("x86_64", "AMD64")
    tuning = ["-march=native", "-mprefer-vector-width=512"] if on_x86 else []
    real = {"float32": "float", "float64": "double"}[dtype]
    command = [*shlex.split(os.environ.get("CXX", "c++")), *FLAGS, *tuning, f"-DREAL={real}"]
    # The predefined macros name the compiler and the processor's features, so the unlike nodes
    # of a cluster never load each other's library.
    digest = hashlib.sha256(_run([*command, "-dM", "-E", "-x", "c++", os.devnull]).encode())
    for path in sorted([*SOURCES.glob("*.h"), *SOURCES.glob("*.cpp")]):
        digest.update(path.read_bytes())
    digest.update(repr(command).encode())
    library = cache_folder() / f"kernels-{digest.hexdigest()[:16]}.so"
    with FileLock(library.with_suffix(".lock")):
        if not library.exists():
            with atomic(library) as scratch:
                _run([*command, "-shared", str(SOURCES / "replay.cpp"), "-o", str(scratch)])
    try:
        return ctypes.CDLL(str(library))
    except OSError as error:
        raise NoKernelsError(f"the compiled kernels do not load ({error})") from None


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
