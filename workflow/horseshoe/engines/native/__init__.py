"""The CPU backend: the model recorded as a tape, which compiled kernels replay."""
