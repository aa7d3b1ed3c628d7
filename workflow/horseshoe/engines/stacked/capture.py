"""Compiles a step, and captures it as CUDA graphs."""

import gc
import hashlib
import os
import tempfile
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from filelock import FileLock
from torch import Tensor

from horseshoe.engines.native.build import cache_folder
from horseshoe.engines.stacked.packing import Batch
from horseshoe.engines.stacked.stack import AdamState, Update

Launch = Callable[[], None]  # takes one step


def place_caches() -> None:
    """Jobs share Inductor's cache, which bundles the finished kernels. Triton's own stays on this
    machine: on a network file system, jobs that write to it together get stale handles."""
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(cache_folder() / "inductor"))
    os.environ.setdefault("TRITON_CACHE_DIR", _scratch().name)


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="horseshoe-triton-", ignore_cleanup_errors=True)


def compile_update(update: Update, device: torch.device, identity: str) -> Update:
    """One graph for any number of tokens. `identity` is the same for jobs with the same graph."""
    torch.compiler.reset()  # an earlier group's graphs would count against the limit
    if device.type == "cuda":
        # Timing-based tuning could pick kernels that round differently after a restart.
        options: dict[str, Any] = {"deterministic": True}
        compiled = torch.compile(update, fullgraph=True, dynamic=False, options=options)
    else:  # only traced: Inductor's C++ leaves the dropout hash's overflow undefined
        compiled = torch.compile(update, fullgraph=True, dynamic=False, backend="aot_eager")
    lock = cache_folder() / f"graph-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.lock"
    started = False

    def compiled_update(state: AdamState, batch: Batch, keys: Tensor, factors: Tensor) -> Tensor:
        nonlocal started
        for tensor in batch.sized_by_tokens():
            torch._dynamo.maybe_mark_dynamic(tensor, 1)
        if started:
            return compiled(state, batch, keys, factors)
        started = True
        with FileLock(lock):  # one job compiles while its twins wait, and then read the cache
            return compiled(state, batch, keys, factors)

    return compiled_update


def capture(steps: list[Launch]) -> list[Launch]:
    """Graphs of one stack's steps. It takes each step once, to warm it up.

    The graphs get a stream of their own, so that stacks run side by side. cuBLAS keeps a
    workspace for each stream and frees it with any graph of that stream, so these graphs must be
    dropped together.
    """
    gc.collect()  # a dead graph that is collected during a capture spoils the capture
    torch.cuda.synchronize()
    stream = torch.cuda.Stream()
    graphs: list[torch.cuda.CUDAGraph] = []
    with torch.cuda.stream(stream):  # this restores the stream where a failed capture does not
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
