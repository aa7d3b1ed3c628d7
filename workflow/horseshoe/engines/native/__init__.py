"""The native engine, for CPUs. It trains with C++ kernels, and does not import torch.

`tape.py` records a model's forward pass as a list of operations, called a tape. The kernels
replay that tape, forwards and backwards, for many steps in one call. `build.py` compiles them on
first use, and `engine.py` is the `Engine`. `speed.py` predicts and measures its speed. In
the C++, start with `replay.cpp`.
"""
