"""Accuracy curves that were logged elsewhere: in tables, JSON or TensorBoard's events."""

from horseshoe.readers.logs.curves import read_curves
from horseshoe.readers.logs.layouts import Options

__all__ = ["Options", "read_curves"]
