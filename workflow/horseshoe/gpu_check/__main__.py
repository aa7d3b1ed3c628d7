"""Runs each check in a process of its own, since one CUDA error spoils a process for good."""

import argparse
import hashlib
import os
import signal
import sys
import time
import traceback
from contextlib import suppress
from importlib import import_module
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from horseshoe.errors import HorseshoeError
from horseshoe.files import read_json, write_json

FORMAT = 1
SECONDS_TO_END = 5  # kept back from the time limit


def main(arguments: list[str] | None = None) -> int:
    """0 if every check has passed, 1 if one has failed, and 2 if some are still to run."""
    began = time.monotonic()
    parser = argparse.ArgumentParser(
        "python -m horseshoe.gpu_check",
        description="Check the GPU path against the CPU, and time it. Run it again to go on.",
    )
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="cpu rehearses")
    parser.add_argument("--out", type=Path, default=Path("results/gpu_check"), help="a folder")
    parser.add_argument("--minutes", type=float, default=9, help="it ends within so many")
    options = parser.parse_args(arguments)
    deadline = began + 60 * options.minutes - SECONDS_TO_END

    # This process never touches the GPU or starts a thread, so its forks are sound and need no
    # imports of their own.
    from horseshoe.engines.stacked.capture import place_caches
    from horseshoe.gpu_check import checks, timing

    place_caches()
    import_module("torch._dynamo")  # every check needs it, and it reads where the caches are
    site = checks.Site(options.device, options.out / f"work-{options.device}")
    machine = _in_process(checks.prepare, site, deadline)
    if machine.pop("status") != "passed":
        raise HorseshoeError(machine.get("error", "There was no time to start. Raise --minutes."))
    del machine["seconds"]
    path = options.out / f"{options.device}.json"
    head = {"format": FORMAT, "machine": machine, "source": _source_hash()}
    earlier = read_json(path) if path.exists() else {}
    results = earlier["results"] if head.items() <= earlier.items() else {}

    everything = checks.CHECKS | timing.timings(options.device)
    # What has never run comes first, so that a check that fails or hangs holds up no other.
    for name in sorted(everything, key=lambda name: name in results):
        if results.get(name, {}).get("status") != "passed":
            if time.monotonic() >= deadline:
                continue
            results[name] = _in_process(everything[name], site, deadline)
            write_json(path, head | {"results": results})
        facts = "".join(f"\n    {k}: {v}" for k, v in results[name].items() if k != "status")
        print(f"{results[name]['status']}: {name}{facts}", flush=True)

    statuses = [results.get(name, {}).get("status") for name in everything]
    passed, failed = statuses.count("passed"), statuses.count("failed")
    left = len(statuses) - passed - failed
    rest = f" Run it again for the other {left}." if left else ""
    print(f"{passed} passed and {failed} failed on {machine['hardware']}; see {path}.{rest}")
    return 1 if failed else 2 if left else 0


def _in_process(check: Any, site: Any, deadline: float) -> dict[str, Any]:
    context, began = get_context("fork"), time.monotonic()
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(check, site, sender))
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
            os.killpg(pid, signal.SIGKILL)  # with the compiler's workers
        process.kill()
        process.join()
    return result | {"seconds": round(time.monotonic() - began, 1)}


def _serve(check: Any, site: Any, sender: Connection) -> None:
    os.setsid()
    try:
        sender.send({"status": "passed", **check(site)})
    except Exception as error:
        if not isinstance(error, HorseshoeError):
            traceback.print_exc()
        sender.send({"status": "failed", "error": str(error).strip() or type(error).__name__})


def _source_hash() -> str:
    """Results from other code are not kept."""
    paths = sorted(Path(__file__).parents[1].rglob("*"))
    sources = (path.read_bytes() for path in paths if path.suffix in (".py", ".h", ".cpp"))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:16]


if __name__ == "__main__":
    try:
        sys.exit(main())
    except HorseshoeError as refusal:
        sys.exit(f"Error: {refusal}")
