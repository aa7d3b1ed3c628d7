"""Commands that call the workflow in rounds, and choose each round's runs from the last one's.

    workflow.py  calls Snakemake with the user's own flags
    settle.py    adds seeds until a study's claims are decided
    tune.py      searches a study's `tune.space`, and writes what it found
    trials.py    the runs of one setting, and how they are scored

Their choices follow from finished runs alone, so after a kill they make the same ones again.
"""
