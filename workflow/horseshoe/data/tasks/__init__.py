"""Datasets drawn from a task's grammar. The YAML files here are the built-in tasks."""
