"""Decides whether a GPU job should compile its step. The planner uses this for its estimates."""

# The CPU time that Inductor needs to generate the step's kernels, when they are not in its cache.
SECONDS_TO_START, SECONDS_PER_LAYER = 30, 50
# Speeds that no GPU is expected to beat, so that training time is never overestimated.
LAUNCH_SECONDS_PER_LAYER = 1e-4
FLOAT32_RATE, ROUNDED_RATE = 6e13, 3e14  # FLOP/s in float32, and in TF32 or bf16


def compile_seconds(layers: int, operations: float, steps: int, precision: str) -> float:
    """Returns the estimated compile time, or 0 if training could finish sooner than that.

    A job for which this is 0 does not compile. `layers` counts both the encoder's and the
    decoder's. `operations` is the FLOPs in one step of the whole group: 6 x parameters x tokens in
    a batch x seeds.
    """
    rate = ROUNDED_RATE if precision in ("tf32", "bf16") else FLOAT32_RATE
    training = steps * max(layers * LAUNCH_SECONDS_PER_LAYER, operations / rate)
    compiling = SECONDS_TO_START + SECONDS_PER_LAYER * layers
    return compiling if training >= compiling else 0
