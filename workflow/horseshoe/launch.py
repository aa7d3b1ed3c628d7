"""Runs a job with the package in this very folder, whether or not it is installed.

So a job always runs the code that its plan hashed, in a copied checkout or a conda environment too.
"""

import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    spec = importlib.util.spec_from_file_location(
        "horseshoe", Path(__file__).parent / "__init__.py"
    )
    assert spec is not None and spec.loader is not None
    sys.modules["horseshoe"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["horseshoe"])
    importlib.import_module("horseshoe.stages.run").main(*sys.argv[1:])
