"""The stacked engine's step in Triton kernels, with a backward pass of its own.

The eager step launches hundreds of kernels for each layer, most of them for dropout and Adam. This
one launches about twenty, and leaves only the matrix products to PyTorch.

    step.py        a training step, and a forward pass for evaluation
    operations.py  the Transformer's operations, each with its gradient
    packing.py     building a batch
    epilogue.py    all that follows a product: bias, activation, dropout, residual and layer norm
    attention.py   attention on packed rows
    loss.py        the cross-entropy and its gradient
    adam.py        clipping and Adam
    dropout.py     the hash behind the dropout masks

No kernel uses atomic additions or is tuned by timing, so a step always gives the same bits.
Arguments in capitals are constants, for which a kernel is compiled. Shapes: S seeds, N packed
tokens, B rows, D width.
"""
