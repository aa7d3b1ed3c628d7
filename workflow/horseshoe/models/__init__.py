"""The Transformer, written once, and the two backends that run it."""
