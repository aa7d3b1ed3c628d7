"""A study's tables as text for people to read.

`summary.py` formats the conditions, forks and claims as short tables, which `latex.py` turns into
LaTeX. `methods.py` writes the methods paragraph. `labels.py` gives the display names that these and
the figures use. The HTML page embeds a figure, so it is in `horseshoe.figures.page`.
"""
