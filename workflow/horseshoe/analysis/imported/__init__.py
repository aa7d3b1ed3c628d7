"""Accuracy curves that were logged elsewhere: in tables, JSON or TensorBoard's events."""

from horseshoe.analysis.imported.curves import read_curves
from horseshoe.analysis.imported.layouts import Options

__all__ = ["Options", "read_curves"]
