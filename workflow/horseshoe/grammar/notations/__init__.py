"""Readers for the file formats in which a grammar can be written.

`read.py` detects the notation and calls its reader: `native.py` (horseshoe's own, and plain BNF),
`nltk.py`, `weighted.py` (.gr files) or `hiero.py`. Each reader turns lines into *drafts*, which are
rules as they were written. `draft.py` then links their symbols and builds the final rules.
"""
