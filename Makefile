PYTHON ?= python3
BIN := .venv/bin
PIP := PIP_CONSTRAINT=constraints.txt
DEMO := runs/demo

.PHONY: setup test lint demo

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) $(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.everything: .venv/.core
	$(PIP) $(BIN)/python -m pip install --quiet --editable '.[dev]'
	$(PIP) $(BIN)/nmmo-lab install nmmo
	touch $@

setup: .venv/.everything

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

demo: .venv/.core
	$(BIN)/python train.py --config demo.yaml -n demo
	$(BIN)/python evaluate.py $(DEMO) pvp -n 32 --yardstick random
	$(BIN)/python analysis/proc_eval_result.py $(DEMO)
