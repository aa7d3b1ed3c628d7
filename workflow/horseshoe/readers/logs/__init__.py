"""Reading accuracy curves that another program logged, for `horseshoe curves`.

`read_curves` returns one row for each evaluation, with its run, step and accuracy. It is in
`curves`, and takes each file through these steps:

1. `readers.tables` reads the file as columns of text.
2. `layouts` finds the cells that hold runs, steps and accuracies. It relies on `names`, which
   guesses what a column holds from its name.
3. `values` converts those cells to numbers, and percentages to fractions.
4. `repeats` sorts each run by step, and tells a resumed run from several runs under one name.
"""

from horseshoe.readers.logs.curves import read_curves
from horseshoe.readers.logs.layouts import Options

__all__ = ["Options", "read_curves"]
