"""Datasets: sampled from a grammar, filtered by parsing, stored as Parquet."""
