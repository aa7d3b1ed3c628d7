"""The folder for what can be made again, such as compiled code, which a user's jobs share."""

import hashlib
import os
import platform
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

CPU_FIELDS = ("model name", "flags", "Features", "CPU part")  # of /proc/cpuinfo, on x86 and on ARM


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


@cache
def cpu_kind() -> str:
    """Returns a short name that nodes share only if they can run each other's compiled code."""
    listing = Path("/proc/cpuinfo")
    described = [platform.machine(), *platform.libc_ver()]
    if listing.exists():
        lines = listing.read_text().splitlines()
        described += sorted({line for line in lines if line.startswith(CPU_FIELDS)})
    else:
        described.append(platform.node())
    return hashlib.sha256(repr(described).encode()).hexdigest()[:8]


@contextmanager
def taking_turns(lock: Path, seconds: float) -> Iterator[None]:
    """Lets one job fill a cache entry while the others wait for it.

    After `seconds`, a job goes ahead without the lock, since its holder may hang. So the entry must
    be written atomically.
    """
    with ExitStack() as held:
        with suppress(Timeout):
            held.enter_context(FileLock(lock, timeout=seconds))
        yield
