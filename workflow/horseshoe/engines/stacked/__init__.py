"""The stacked engine, for GPUs and for CPUs without a compiler.

A small model at a small batch size leaves a GPU idle. So this engine puts several seeds (a *stack*)
on a leading axis of every tensor, removes padding, and replays each step as a CUDA graph.

    engine.py      the `Engine`, which chooses the fastest mode that works
    stack.py       one stack, and the queue of its steps
    state.py       its weights and Adam's moments
    eager.py       a step in ordinary PyTorch
    operations.py  the Transformer's operations for that step
    packing.py     its batches, with their rows laid end to end
    fused/         the same step in Triton kernels, for GPUs
    predictor.py   evaluating a whole stack at once, on those kernels
    shapes.py      the few fixed tensor shapes that batches are packed into
    capture.py     CUDA graphs
    self_check.py  comparing a fused or captured step with the eager one
"""
