"""From finished runs to tables, statistics and verdicts on the papers' claims."""
