"""Everything that is done with a finished run's weights.

    loading.py      turns a weights file into a `Predictor`
    predictions.py  the `score` job, which stores the model's answer to each held-out row
    greedy.py       checks of the greedy output that need no token-by-token decoding
    trained.py      `load_model`, the public API for notebooks
    probes/         measurements of a model's internals

What makes an answer correct is defined in `training/scores.py`, since training curves need it too.
"""
