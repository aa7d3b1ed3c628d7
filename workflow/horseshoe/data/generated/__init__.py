"""Datasets whose rows come from a function: `data.generator`.

dataset.py   calls the function, and reads its rows as those of files
brackets.py  the built-in task `brackets`
"""
