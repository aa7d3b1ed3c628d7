"""Building, checking and storing datasets.

A dataset comes from one of three sources, and all three are stored in one schema:

    tasks/   rows sampled from a task: a grammar for the right rule, and one for each rival rule
    files/   rows read from a user's files
    pairs/   sentence pairs sampled from one grammar, for a translator or an acceptor

The modules beside them are shared:

    store.py     the schema, and how a dataset is written and read; start here
    settings.py  the `data` section of the config, which is called a dataset's *recipe*
    dataset.py   `build`, which makes the dataset of a recipe from a task, from files or from both
    rows.py      the `Row` type, and helpers for tables of rows
    audit.py     checks that stop a dataset whose scores would mislead
    leaks.py     removes held-out rows that also occur in training
    parquet.py   Parquet files with checksums
    export.py    a stored dataset as text files

A *rival* is a shortcut rule that fits the training data as well as the right rule does. The
*out-of-distribution* (OOD) rows are those on which the two give different answers. A *foil* is the
wrong token that the right one must beat in a minimal pair.
"""
