"""Where the plan meets Snakemake: what the rules ask, and what their jobs run."""
