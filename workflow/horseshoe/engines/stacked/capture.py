"""Compiles a training step with `torch.compile`, and captures it as CUDA graphs."""

import gc
import hashlib
import os
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from horseshoe.cache import cache_folder, taking_turns
from horseshoe.engines.stacked.packing import Batch
from horseshoe.engines.stacked.stack import AdamState, Update

Launch = Callable[[], None]  # a function that takes one training step
PATIENCE_SECONDS = 1800  # how long a job waits for another that is compiling the same graph


@cache
def place_caches() -> Path:
    """Sets the cache folders of Inductor and Triton, unless the user has, and returns Inductor's.

    Jobs share Inductor's cache, which includes the finished kernels. Triton's cache stays on this
    machine, because jobs that write to it together on a network file system get stale handles.
    """
    os.environ.setdefault("TRITON_CACHE_DIR", _scratch().name)
    return Path(os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(cache_folder() / "inductor")))


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="horseshoe-triton-", ignore_cleanup_errors=True)


def compile_update(update: Update, device: torch.device, identity: str) -> Update:
    """Returns `update`, compiled as one graph that accepts any number of tokens.

    Jobs that would compile the same graph must pass the same `identity`, so that only one does.
    """
    # Inductor tunes its kernels to the first sizes that it sees, but leaves those out of its keys.
    # In a shared folder, another dataset's job could supply kernels that round differently.
    folder = place_caches() / hashlib.sha256(identity.encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder)
    torch.compiler.reset()  # an earlier group's graphs would count against the limit
    if device.type == "cuda":
        # Timing-based tuning could pick kernels that round differently after a restart.
        options: dict[str, Any] = {"deterministic": True}
        compiled = torch.compile(update, fullgraph=True, dynamic=False, options=options)
    else:
        # Only trace. In Inductor's C++, the dropout hash's integer overflow would be undefined.
        compiled = torch.compile(update, fullgraph=True, dynamic=False, backend="aot_eager")
    started = False

    def compiled_update(state: AdamState, batch: Batch, keys: Tensor, factors: Tensor) -> Tensor:
        nonlocal started
        for tensor in batch.sized_by_tokens():
            torch._dynamo.maybe_mark_dynamic(tensor, 1)
        if started:
            return compiled(state, batch, keys, factors)
        started = True
        with taking_turns(folder / "compiling.lock", PATIENCE_SECONDS):
            return compiled(state, batch, keys, factors)

    return compiled_update


def capture(steps: list[Launch]) -> list[Launch]:
    """Captures each of a stack's step functions as a CUDA graph, and returns their replays.

    Each step is first run once to warm it up, so the caller must restore the stack's state.

    The graphs get a stream of their own, so that several stacks can run concurrently. cuBLAS keeps
    a workspace for each stream and frees it with any graph of that stream, so the caller must drop
    these graphs together.
    """
    # If an old graph were garbage-collected during a capture, the capture would fail.
    gc.collect()
    torch.cuda.synchronize()
    stream = torch.cuda.Stream()
    graphs: list[torch.cuda.CUDAGraph] = []
    # This block restores the current stream, which a failed capture does not.
    with torch.cuda.stream(stream):
        for step in steps:
            step()
        for step in steps:
            graph = torch.cuda.CUDAGraph()
            # No tensor made in a step outlives it, so all shapes can share one memory pool.
            with torch.cuda.graph(graph, pool=graphs[0].pool() if graphs else None, stream=stream):
                step()
            graphs.append(graph)
    torch.cuda.synchronize()
    return [partial(_replay, graph, stream) for graph in graphs]


def _replay(graph: torch.cuda.CUDAGraph, stream: torch.cuda.Stream) -> None:
    with torch.cuda.stream(stream):
        graph.replay()
