"""Checks and times GPU training on this machine: `python -m horseshoe.gpu_check`.

`__main__.py` runs the checks in `checks.py` and the timings in `timing.py`, on the random data of
`dataset.py`. With `--device cpu` it rehearses them without a GPU. It needs only the few libraries
that docs/performance.md lists, so take care when you add an import.
"""
