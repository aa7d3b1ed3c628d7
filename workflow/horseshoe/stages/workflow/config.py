"""The config of one call of Snakemake.

Snakemake's `config` has every value inside `--config` as text, and two files' grids crossed. So
the files and the command line are read again here, and the Snakefile's own edits are laid on top.
"""

from functools import reduce
from pathlib import Path
from typing import Any

from snakemake.cli import parse_config

from horseshoe.plan.command_line import CommandLine
from horseshoe.plan.config import Overrides, merge, read_config

ABSENT = object()


def read_workflow_config(workflow: Any, config: Overrides) -> tuple[CommandLine, Overrides, bool]:
    """Returns the command line, the config's values, and whether the Snakefile has edited them."""
    settings = workflow.config_settings
    named = list(map(Path, settings.configfiles))
    own = list(map(Path, workflow.configfiles[len(named) :]))  # from `configfile:` lines
    line = CommandLine((*own, *named), tuple(settings.config_args or ()))
    ours = line.read()
    later = reduce(merge, [*map(read_config, named), parse_config(line.entries)], Overrides())
    unedited = reduce(merge, [*map(read_config, own), later], Overrides())
    return line, _with_edits(ours, unedited, config), config != unedited


def _with_edits(ours: Any, before: Any, after: Any) -> Any:
    """`ours`, with whatever changed from `before` to `after`. Any of them may be `ABSENT`."""
    if before == after:
        return ours
    if not all(isinstance(each, dict) for each in (ours, before, after)):
        return after
    keys = after if list(ours) == list(before) else ours | after  # a grid's order names its runs
    values = {
        key: _with_edits(*(each.get(key, ABSENT) for each in (ours, before, after))) for key in keys
    }
    return {key: value for key, value in values.items() if value is not ABSENT}
