"""A study in words: its summary, its methods paragraph and its LaTeX tables."""
