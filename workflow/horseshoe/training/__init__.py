"""Training: from a dataset and settings to a folder of weights and curves for each seed.

settings.py      the `training` and `evaluation` sections of a config
job.py           the `train` job, which locks, resumes, saves and finishes a group of seeds
loop.py          the training loop
data.py          a dataset as one run sees it: training examples and evaluation samples
schedule.py      each step's batch, dropout key and learning rate
engines.py       the choice of an engine; `agreement.py` checks the fast ones after an edit
scores.py        what makes an answer correct; `samples.py` sizes the evaluation samples
devices.py       the choice of a CPU or GPU
forks.py         runs that continue from a step of another run
runs.py          the files in a run's folder, which `checkpoint.py`, `weights_file.py`,
                 `outputs.py` and `events.py` write
option_files.py  the files that a user's options name, which are part of a run's identity
"""
