"""What the rules run, and what they ask.

`run` has a function for each stage. `start` and `outdated` keep the records and the study folders
that those functions share. `workflow/` is all that talks to Snakemake.
"""
