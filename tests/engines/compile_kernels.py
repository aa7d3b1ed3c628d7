"""Compiles the kernels of a fused step for an H100, without running them or needing a GPU."""

from functools import partial
from types import SimpleNamespace

import torch
import triton
from conftest import Case
from triton.backends.compiler import GPUTarget

from horseshoe.engines.stacked.engine import Mode

triton.runtime.driver.set_active(
    SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
    )
)
triton.JITFunction.__getitem__ = lambda kernel, grid: partial(kernel.warmup, grid=grid)
torch.Tensor.new_empty = torch.Tensor.new_zeros  # no kernel writes the indices that PyTorch reads
training = {"precision": "float32", "weight_decay": 0.1}
case = Case("decoder", training, layers=1, positions="alibi", norm="pre")
engine = case.engine("cpu", [0])
engine._launches = engine._prepare(Mode(fused=True, captured=False))
engine.advance(case.schedule.block([0], 0, 1))
