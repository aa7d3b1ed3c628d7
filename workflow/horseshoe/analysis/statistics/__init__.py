"""Statistics over runs. docs/statistics.md explains the methods.

`selection.py` decides which runs count, and `estimates.py` has the intervals and tests. With those,
`conditions.py` summarises and compares conditions, and `claims.py` gives each claim its verdict.
"""
