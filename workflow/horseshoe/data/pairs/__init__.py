"""Datasets of a grammar's sentence pairs, for translators and acceptors."""
