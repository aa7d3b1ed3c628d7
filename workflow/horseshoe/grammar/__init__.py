"""Synchronous context-free grammars: reading, sampling and parsing."""
