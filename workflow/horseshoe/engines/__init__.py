"""Fast engines for the Transformer. Each takes the runs that it can, and declines the rest."""
