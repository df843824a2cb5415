PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup sweep test lint test-cluster test-studies soak digests

setup: .venv/installed

# The bundled studies and results are copied on installation, so a change to one installs again.
.venv/installed: pyproject.toml constraints.txt $(wildcard search_spaces/*.yaml) reports/results/results/runs
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

sweep: setup
	$(BIN)/platform sweep act3 $(ARGS)

# In the order of their names the slow files come first, and the quick ones fill the end.
test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test-cluster: setup
	$(BIN)/python tests/lab.py

test-studies: setup
	$(BIN)/python tests/bundled.py $(ARGS)

soak: setup
	$(BIN)/python -u tests/soak.py $(ARGS)

digests: setup
	$(BIN)/python tests/digests.py
