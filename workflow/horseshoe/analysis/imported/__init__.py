"""Someone else's accuracy curves, from long or wide tables and Weights & Biases exports."""

from horseshoe.analysis.imported.curves import read_curves

__all__ = ["read_curves"]
