"""The plain engine, which takes every run."""
