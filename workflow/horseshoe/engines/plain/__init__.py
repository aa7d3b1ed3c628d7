"""The plain engine, which trains any model with any optimiser in ordinary PyTorch.

`engine.py` has the training step, and `optimizers.py` builds, saves and restores optimisers.
"""
