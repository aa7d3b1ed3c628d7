"""Runs each check in a process of its own, since a CUDA error leaves a process unusable."""

import argparse
import hashlib
import os
import signal
import sys
import time
import traceback
from contextlib import suppress
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from horseshoe.errors import HorseshoeError
from horseshoe.files import read_json, write_json

FORMAT = 1
SECONDS_TO_END = 5  # reserved from the time limit, for cleaning up


def main(arguments: list[str] | None = None) -> int:
    """Returns 0 if all checks passed, 1 if one failed, and 2 if some have yet to run."""
    began = time.monotonic()
    parser = argparse.ArgumentParser(
        "python -m horseshoe.gpu_check",
        description="Check GPU training against the CPU, and time it. Run it again to continue.",
    )
    parser.add_argument(
        "--device", choices=["cuda", "cpu"], default="cuda", help="cpu rehearses without a GPU"
    )
    parser.add_argument(
        "--out", type=Path, default=Path("results/gpu_check"), help="the folder for the results"
    )
    parser.add_argument("--minutes", type=float, default=9, help="the time limit")
    options = parser.parse_args(arguments)
    deadline = began + 60 * options.minutes - SECONDS_TO_END

    # This process never touches the GPU or starts a thread, so it is safe to fork. The forks
    # inherit these imports, which saves each of them several seconds.
    from horseshoe.gpu_check import checks, timing

    setup = checks.Setup(options.device, options.out / f"work-{options.device}")
    machine = _in_process(checks.prepare, setup, deadline)
    if machine.pop("status") != "passed":
        raise HorseshoeError(machine.get("error", "There was no time to start. Raise --minutes."))
    del machine["seconds"]
    path = options.out / f"{options.device}.json"
    head = {"format": FORMAT, "machine": machine, "source": _source_hash()}
    earlier = read_json(path) if path.exists() else {}
    results = earlier["results"] if head.items() <= earlier.items() else {}

    everything = checks.CHECKS | timing.timings(options.device)
    # Checks that have never run come first, so that one that fails or hangs blocks no other.
    for name in sorted(everything, key=lambda name: name in results):
        if results.get(name, {}).get("status") != "passed":
            if time.monotonic() >= deadline:
                continue
            results[name] = _in_process(everything[name], setup, deadline)
            write_json(path, head | {"results": results})
        details = "".join(f"\n    {k}: {v}" for k, v in results[name].items() if k != "status")
        print(f"{results[name]['status']}: {name}{details}", flush=True)

    statuses = [results.get(name, {}).get("status") for name in everything]
    passed, failed = statuses.count("passed"), statuses.count("failed")
    left = len(statuses) - passed - failed
    rest = f" Run it again for the other {left}." if left else ""
    print(f"{passed} passed and {failed} failed on {machine['hardware']}; see {path}.{rest}")
    return 1 if failed else 2 if left else 0


def _in_process(check: Any, setup: Any, deadline: float) -> dict[str, Any]:
    """Runs a check in a forked process, which is killed at the deadline. Returns its result."""
    context, began = get_context("fork"), time.monotonic()
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(check, setup, sender))
    process.start()
    sender.close()
    pid = process.pid
    assert pid is not None
    try:
        result: dict[str, Any] = {"status": "unfinished"}
        if receiver.poll(max(deadline - began, 0)):
            result = receiver.recv()
    except EOFError:
        process.join()
        result = {"status": "failed", "error": f"its process ended with {process.exitcode}"}
    finally:
        with suppress(ProcessLookupError):
            # Kill the whole process group, which includes any jobs that the check started.
            os.killpg(pid, signal.SIGKILL)
        process.kill()
        process.join()
    return result | {"seconds": round(time.monotonic() - began, 1)}


def _serve(check: Any, setup: Any, sender: Connection) -> None:
    """Runs a check in the child process, and sends its result to the parent."""
    os.setsid()
    try:
        sender.send({"status": "passed", **check(setup)})
    except Exception as error:
        if not isinstance(error, HorseshoeError):
            traceback.print_exc()
        sender.send({"status": "failed", "error": str(error).strip() or type(error).__name__})


def _source_hash() -> str:
    """Returns a hash of the package's source. Results from other source are discarded."""
    paths = sorted(Path(__file__).parents[1].rglob("*"))
    sources = (path.read_bytes() for path in paths if path.suffix in (".py", ".h", ".cpp"))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:16]


if __name__ == "__main__":
    try:
        sys.exit(main())
    except HorseshoeError as refusal:
        sys.exit(f"Error: {refusal}")
