"""Datasets that are sampled from a task. The YAML files here describe the built-in tasks.

A task has a grammar for the right rule, a grammar for each rival (a shortcut rule), and a
description that says how sentences are labelled, mixed and scored. Training rows are *ambiguous*:
every rival gives the same target as the right rule. OOD rows are *disambiguating*: some rival gives
a different token at the scored position.

    task.py          the description's schema, and `load_task`; start here
    mix.py           turns the recipe's percentages into a row count for each kind of sentence
    drawing.py       fills templates with words, and filters the rows by the rivals' answers
    rule_splits.py   samples the splits of a task with rivals
    shape_splits.py  samples the splits of a task without rivals, such as `dyck`
    labelling.py     labels a user's own rows by parsing them with the task's grammar
    fronting.py      classifies a model's mistakes in question formation
    check.py         the report that `horseshoe check --task` prints
"""
