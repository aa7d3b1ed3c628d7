"""Which rule does a Transformer learn from a grammar, how often across seeds, and how stably?"""

__version__ = "0.1.0"
