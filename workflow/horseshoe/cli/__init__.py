"""The `horseshoe` command line. `docs/api.md` lists the commands.

- `main` is the entry point, and gathers the commands of the other modules.
- `project` has `init`.
- `studies` has `estimate`, `status`, `partial`, `clean` and `retrain`, which rely on `monitor`.
- `rounds` has `tune` and `settle`.
- `grammars` has `sample`, `generate`, `parse` and `check`.
- `data` has `export` and `curves`.
- `record` and `bench` have the commands of those names.
- `printing` has the terminal output that several commands share.

A command's docstring is its `--help` text. Commands import heavy libraries inside their functions,
so that the others start quickly.
"""
