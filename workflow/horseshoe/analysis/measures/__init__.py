"""From one run's curves and predictions to its columns in the table `runs`.

`run.py` reads a run's files. It gets the columns that every run has from `outcomes.py`, and the
rest from a `Summariser` (`summariser.py`). There is one for each kind of dataset:

- `answers.py` for tasks and files, helped by `distance.py`;
- `translation.py` for translators;
- `acceptance.py` for acceptors, helped by `shortcuts.py`.

`stability.py` comes last, because total variation is measured on the steps that all runs share.
"""
