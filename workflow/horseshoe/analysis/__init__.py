"""From a study's finished runs to its tables, its statistics and the verdicts on its claims.

Start at `study.py`, which calls everything else. Nothing here loads a model: the analysis reads the
curves, predictions and probe readings that earlier stages stored.

- `measures/`: one run's files become its rows in the table `runs`, one row per evaluation set.
- `statistics/`: many runs become estimates, comparisons and verdicts.
- `report/`: the tables become text and LaTeX.
- `forks.py`, `probes.py` and `provenance.py` make the tables of those names.
- `predictions.py` puts a run's answers beside their rows, and samples the wrong ones.
- `tables.py` writes and reads tables, and `logged_curves.py` makes them from other people's logs.
  `several_studies.py` lets the figures treat several studies as one.
- `settings.py`, `columns.py` and `figure_registry.py` describe a study. The planner imports them,
  so they import nothing heavy.

A *column* is a quantity in a table, such as `final_accuracy`. A *reading* is a number that a probe
returns. The key `measure` names a column in a claim, and a reading in the table `probes`.
"""
