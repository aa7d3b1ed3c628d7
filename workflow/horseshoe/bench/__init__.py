"""The benchmarks behind `horseshoe bench`. Each times our code beside a baseline.

`train.py` times a training step against `baseline.py` (ordinary PyTorch) and `jax_rival.py`.
`parse.py` times the grammar recogniser against `textbook.py`.
"""
