"""Looking after a study: its progress, the console, and what can be deleted."""
