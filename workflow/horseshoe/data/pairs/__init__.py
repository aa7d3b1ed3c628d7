"""Datasets of sentence pairs from one grammar, for translators and acceptors.

A translator trains on *positives*, which are pairs that the grammar accepts. An acceptor also needs
as many *negatives*, which it rejects. These are random strings, pairs of a second grammar (the
*anti-grammar*), or *near misses*: positives with two adjacent target words swapped.

    settings.py  the `pairs` section of the config
    dataset.py   `build`, which assembles and writes the splits
    sampling.py  draws distinct positives and negatives, spread evenly over the lengths
    warnings.py  explains why a grammar may reject a file's pairs, for `horseshoe parse`
"""
