"""Where the plan meets Snakemake. Start with `rules`, which has the object `jobs`."""
