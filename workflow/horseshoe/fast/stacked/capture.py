"""Compiles a GPU step and replays it as a CUDA graph, one for each padded shape."""

import hashlib
import os
import sys
from collections.abc import Callable

import torch
from filelock import FileLock

from horseshoe.fast.native.build import cache_folder

Step = Callable[[tuple[int, ...]], None]


class CapturedStep:
    """A shape's first step runs as usual, which warms it up; its second is captured."""

    def __init__(self, step: Step, identity: str) -> None:
        """`identity` is the same for jobs that would compile the same graphs."""
        self._identity = identity
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(cache_folder() / "inductor"))
        torch.compiler.reset()  # an earlier group's graphs would count against the limit
        self._plain = step
        # Timing-based tuning could pick kernels that round differently after a restart.
        self._step: Step = torch.compile(
            step, fullgraph=True, dynamic=False, options={"deterministic": True}
        )
        self._warm: set[tuple[int, ...]] = set()
        self._graphs: dict[tuple[int, ...], torch.cuda.CUDAGraph] = {}
        self._capturing = True

    @property
    def mode(self) -> str:
        compiled = "eager" if self._step is self._plain else "compiled"
        return f"{compiled}, {'captured' if self._capturing else 'uncaptured'}"

    def __call__(self, widths: tuple[int, ...]) -> None:
        if widths not in self._warm:
            self._first_step(widths)
            self._warm.add(widths)
            return
        if self._capturing and widths not in self._graphs:
            self._capture(widths)
        if self._capturing:
            self._graphs[widths].replay()
        else:
            self._step(widths)

    def _first_step(self, widths: tuple[int, ...]) -> None:
        graph = hashlib.sha256(repr((self._identity, widths)).encode()).hexdigest()[:16]
        try:
            # One job compiles a graph while its twins wait, and then find it in the cache.
            with FileLock(cache_folder() / f"graph-{graph}.lock"):
                self._step(widths)
        except torch._dynamo.exc.TorchDynamoException as error:  # raised before anything ran
            _warn("compiled", error)
            self._step = self._plain
            self._step(widths)

    def _capture(self, widths: tuple[int, ...]) -> None:
        """Capturing records the step without taking it."""
        try:
            graph = torch.cuda.CUDAGraph()
            # No tensor made in a step outlives it, so all shapes can share one memory pool.
            pool = next((other.pool() for other in self._graphs.values()), None)
            with torch.cuda.graph(graph, pool=pool):
                self._step(widths)
            self._graphs[widths] = graph
        except RuntimeError as error:
            _warn("captured as a CUDA graph", error)
            self._capturing = False
            self._graphs.clear()


def _warn(what: str, error: Exception) -> None:
    reason = str(error).strip().partition("\n")[0]
    print(f"Warning: the step could not be {what} ({reason}), so it is slower.", file=sys.stderr)
