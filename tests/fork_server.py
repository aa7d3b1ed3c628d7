"""Runs `snakemake` and `horseshoe` commands for the tests, without importing their libraries anew.

It imports the libraries once, but never horseshoe, since each test has its own copy of that. For
each request on its input it forks a process that runs the command, and replies with its status.
"""

import json
import os
import runpy
import sys
from importlib import import_module

LIBRARIES = [
    "snakemake.cli",
    "pyarrow.parquet",
    "pydantic.main",
    "rich.live",
    "ruamel.yaml",
    "typer",
]

for name in LIBRARIES:
    import_module(name)

for line in sys.stdin:
    request = json.loads(line)
    if child := os.fork():
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        continue
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["variables"])
    output = os.open(request["output"], os.O_WRONLY | os.O_APPEND)
    for source, stream in [(os.open(os.devnull, os.O_RDONLY), 0), (output, 1), (output, 2)]:
        os.dup2(source, stream)
    sys.path[0] = os.environ["PYTHONPATH"]
    sys.argv = request["command"]
    runpy.run_path(sys.argv[0], run_name="__main__")
    sys.exit()
