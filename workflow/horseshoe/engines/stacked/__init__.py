"""The stacked engine, for GPUs and for CPUs without a compiler.

A small model at a small batch size leaves a GPU idle. So this engine puts several seeds (a *stack*)
on a leading axis of every tensor, removes padding, and replays each step as a CUDA graph.

    engine.py      the `Engine`, which chooses the fastest mode that works
    stack.py       one stack's state, and its optimiser step
    operations.py  the Transformer's operations
    packing.py     building a batch on the device, with its rows laid end to end
    shapes.py      the few fixed tensor shapes that batches are packed into
    capture.py     `torch.compile` and CUDA graphs
    self_check.py  comparing a compiled or captured step with the eager one
"""
