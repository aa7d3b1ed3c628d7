"""Checks and times the GPU path on the machine at hand: `python -m horseshoe.gpu_check`."""
