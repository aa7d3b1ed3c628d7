"""Datasets made from a user's files."""
