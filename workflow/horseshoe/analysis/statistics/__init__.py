"""Estimates over runs, comparisons of conditions, and verdicts on claims."""
