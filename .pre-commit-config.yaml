# `pre-commit install` runs these on each commit, with the versions that `make setup` installs.
repos:
  - repo: local
    hooks:
      - {id: ruff, name: ruff, entry: .venv/bin/ruff check --fix, language: system, types: [python]}
      - {id: format, name: ruff format, entry: .venv/bin/ruff format, language: system, types: [python]}
      - {id: mypy, name: mypy, entry: .venv/bin/mypy, language: system, files: ^workflow/.*\.py$, pass_filenames: false}
      - {id: snakefmt, name: snakefmt, entry: .venv/bin/snakefmt, language: system, files: (^Snakefile|\.smk)$}
