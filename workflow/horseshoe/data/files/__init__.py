"""Datasets and test sets that are read from a user's files.

    columns.py    interprets a file's extra columns: rivals' answers, foils, `scored` and labels
    dataset.py    builds a dataset from files alone, with no task
    test_sets.py  reads an extra test file (`data.tests`) for a dataset that is already stored

Parsing the file formats themselves is the job of `horseshoe.readers`.
"""
