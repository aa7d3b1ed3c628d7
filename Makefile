PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: run test setup lint test-slurm test-hub test-wheel test-sanitized test-aarch64 test-oldest-torch \
	test-oldest-libraries docs

run: setup
	$(BIN)/snakemake --cores 8

test: setup
	$(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

test-slurm: setup
	tests/workflow/cluster.sh $(BIN)/pytest -q -m slurm

test-hub: setup
	$(BIN)/pytest -q -m hub

test-wheel: setup
	$(BIN)/pytest -q -m wheel

KERNEL_TESTS := $(BIN)/pytest -q tests/engines/test_engines.py tests/engines/test_inference.py

test-sanitized: setup
	KERNELS=sanitized $(KERNEL_TESTS) -k native

# Needs qemu-user and g++-aarch64-linux-gnu. Emulation is slow, so it takes one norm of the two.
test-aarch64: setup
	KERNELS=aarch64 $(KERNEL_TESTS) -k 'native and not post and not fifty and not threads and not long_rows'

# Rehearses the GPU check on the oldest PyTorch that we support, with only the libraries that it
# says it needs. Needs micromamba.
test-oldest-torch: .venv/oldest-torch/.ready
	rm -rf .venv/oldest-torch/gpu_check
	PYTHONPATH=workflow OMP_NUM_THREADS=1 .venv/oldest-torch/bin/python -m horseshoe.gpu_check \
		--device cpu --out .venv/oldest-torch/gpu_check

.venv/oldest-torch/.ready: | setup
	micromamba create --quiet --yes --prefix $(CURDIR)/$(@D) --channel conda-forge python=3.11 \
		'pytorch=2.10.*=cpu_generic*' numpy pandas pyarrow-core libparquet safetensors \
		pydantic pyyaml ruamel.yaml charset-normalizer filelock platformdirs
	touch $@

# Tests what uses the other libraries most, with each at its lower bound in pyproject.toml.
test-oldest-libraries: .venv/oldest-libraries/.ready
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 .venv/oldest-libraries/bin/python -m pytest -q \
		-p no:cacheprovider tests/analysis tests/cli tests/data/test_file_dataset.py tests/readers \
		tests/plan/test_config.py tests/rounds/test_tune.py

# PyTorch and pytest come from the main environment.
.venv/oldest-libraries/.ready: pyproject.toml | setup
	$(BIN)/python -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --no-compile $$($(BIN)/python .ci/lower_bounds.py)
	$(@D)/bin/pip install --quiet --no-deps --editable .
	realpath .venv/lib/python*/site-packages > "$$(echo $(@D)/lib/python*/site-packages)/main.pth"
	touch $@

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
