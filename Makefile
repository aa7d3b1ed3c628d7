PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: run test setup lint test-slurm test-wheel docs

run: setup
	$(BIN)/snakemake --cores 8

test: setup
	$(BIN)/pytest -q -n 2

test-slurm: setup
	tests/workflow/cluster.sh $(BIN)/pytest -q -m slurm

test-wheel: setup
	$(BIN)/pytest -q -m wheel

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow/rules
	$(BIN)/snakemake --lint

docs: setup
	$(BIN)/python docs/generate.py

setup: .venv/.ready

.venv/.ready: pyproject.toml envs/constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"horseshoe needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint envs/constraints.txt --editable '.[dev]'
	touch $@
