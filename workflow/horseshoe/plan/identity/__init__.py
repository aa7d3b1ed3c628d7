"""What identifies a dataset or a run: the two hashes in the name of its folder.

The first is a hash of its settings (`settings`). The second stands for what the code computes:
`hashes` hashes the source, and `known` maps every source that gives the same results to one name,
so that an upgrade keeps finished runs. `references` checks that a new source gives those results.
"""
