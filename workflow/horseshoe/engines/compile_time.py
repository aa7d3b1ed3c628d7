"""Whether a GPU job compiles its step, and how long that takes. The planner asks this too."""

# Processor time for Inductor to write the step's kernels, before its cache has them.
SECONDS_TO_START, SECONDS_PER_LAYER = 30, 50
# Bounds that no GPU is expected to beat, so that training is never taken for longer than it is.
LAUNCH_SECONDS_PER_LAYER = 1e-4
FLOAT32_RATE, ROUNDED_RATE = 6e13, 3e14  # operations a second


def compile_seconds(layers: int, operations: float, steps: int, precision: str) -> float:
    """0 for a job that could finish sooner than the compiler, and so does without it.

    `layers` counts the encoder's and the decoder's. `operations` is for one step of the whole
    group: 6 x parameters x tokens in a batch x seeds.
    """
    rate = ROUNDED_RATE if precision in ("tf32", "bf16") else FLOAT32_RATE
    training = steps * max(layers * LAUNCH_SECONDS_PER_LAYER, operations / rate)
    compiling = SECONDS_TO_START + SECONDS_PER_LAYER * layers
    return compiling if training >= compiling else 0
