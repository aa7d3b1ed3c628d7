"""Captures training steps as CUDA graphs."""

import gc
from collections.abc import Callable
from functools import partial

import torch

Launch = Callable[[], None]  # a function that takes one training step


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
    return [partial(_replay, *both, stream) for both in zip(graphs, steps, strict=True)]


def _replay(graph: torch.cuda.CUDAGraph, step: Launch, stream: torch.cuda.Stream) -> None:
    """Holds on to `step`, since the graph uses tensors that only that function keeps alive."""
    with torch.cuda.stream(stream):
        graph.replay()
