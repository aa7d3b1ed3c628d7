"""Engines take optimiser steps for a group of seeds. All three compute the same training run.

    plain/    an `nn.Module` with `torch.optim`; trains any model with any optimiser
    native/   C++ kernels for CPUs; the Transformer or a recurrent decoder, with Adam
    stacked/  PyTorch with the seeds on a leading axis, for GPUs; only the Transformer with Adam

The last two are the *fast* engines. `training/engines.py` chooses the engine for a run.

    engine.py        the interface that every engine implements
    settings.py      the training settings that an engine reads
    state.py         one seed's weights and optimiser state, as arrays
    graph.py         the Transformer, written in operations that each fast engine provides
    predictor.py     inference with the weights of a fast engine
"""
