PYTHON ?= python3
BIN := .venv/bin
PIP := PIP_CONSTRAINT=constraints.txt
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
MKDOCS := NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs
DEMO := runs/demo

.PHONY: setup test test-engine test-all test-combinations test-gpu test-cluster lint docs demo system-tools

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) $(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.everything: .venv/.core
	$(PIP) $(BIN)/python -m pip install --quiet --editable '.[dev,cuda,curriculum,rllib,sweeps,sync,tracking]'
	$(PIP) $(BIN)/nmmo-lab install nmmo
	$(PIP) $(BIN)/nmmo-lab install pufferlib
	touch $@

setup: .venv/.everything

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/shellcheck --external-sources scripts/*.sh .ci/run
	$(MKDOCS) build --strict

# Writes config.yaml and the generated pages of docs/reference/, and builds the site in build/site/.
docs: setup
	$(BIN)/python scripts/write_reference.py
	$(MKDOCS) build --strict

# Tests that need one of these are skipped without it, and say so.
system-tools:
	@scripts/install_test_tools.sh

# Starting pytest compiles the engine into the tests' cache. That takes one core, so `make test` lints meanwhile.
test-engine: setup
	$(BIN)/pytest --collect-only --quiet tests/nmmo_sim/test_rng.py >/dev/null

test: setup
	$(MAKE) --jobs 2 lint test-engine
	$(PYTEST) -m 'not slow and not loopback and not cluster'

# The tests that `make test` leaves out: those that are slow by nature, and those that start servers.
test-all: setup system-tools
	$(PYTEST) -m 'slow and not loopback and not cluster'
	scripts/on_loopback.sh $(PYTEST) -m 'loopback and not cluster'

# Random combinations of agent, learner, game, sizes and pool. `make test` tries a few of them.
test-combinations: setup
	COMBINATIONS=0-299 $(PYTEST) -rP tests/e2e/test_random_combinations.py

# These tests spend most of their time on the host, compiling and comparing, so more of them run at once.
test-gpu: setup
	@$(BIN)/python -c 'import sys, torch; sys.exit(None if torch.cuda.is_available() else "torch finds no CUDA GPU.")'
	$(PYTEST) --maxprocesses 12 tests/gpu/test_on_hardware.py
	$(BIN)/python benchmarks/gpu.py

test-cluster: setup system-tools
	scripts/on_loopback.sh $(BIN)/pytest -m cluster

demo: .venv/.core
	$(BIN)/python train.py --config demo.yaml -n demo
	$(BIN)/python evaluate.py $(DEMO) pvp -n 8 --deal-tasks --yardstick random --yardstick forager
	$(BIN)/python analysis/proc_eval_result.py $(DEMO)
