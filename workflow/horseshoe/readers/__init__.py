"""Users' tables, pairs and logs, read into frames."""
