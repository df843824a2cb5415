PYTHON ?= python3
BIN := .venv/bin
# NumPy's idle threads spin, and would take the cores from the other tests.
PYTEST := OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= PYTHONPATH=$(CURDIR)/tests/support/startup \
	$(BIN)/pytest --numprocesses 2 --dist loadfile
SCRIPT := PYTHONPATH=$(CURDIR)/tests/support:$(CURDIR)/tests/support/startup $(BIN)/python -u

.PHONY: setup sweep test test-quick lint test-cluster test-slurm test-upload test-studies soak digests

setup: .venv/installed

# The bundled studies and results are copied on installation, so a change to one installs again.
.venv/installed: pyproject.toml constraints.txt $(wildcard search_spaces/*.yaml) $(wildcard reports/results/results/*.parquet)
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

sweep: setup
	$(BIN)/platform sweep act3 $(ARGS)

test: lint
	$(PYTEST) --no-loadscope-reorder $(ARGS)

test-quick: setup
	$(PYTEST) -m "not slow" $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test-cluster: setup
	$(SCRIPT) tests/scripts/lab.py

test-slurm: setup
	$(SCRIPT) tests/scripts/slurm.py

test-upload: setup
	$(SCRIPT) benchmarks/upload_memory.py $(ARGS)

test-studies: setup
	$(SCRIPT) tests/scripts/bundled.py $(ARGS)

soak: setup
	$(SCRIPT) tests/scripts/soak.py $(ARGS)

digests: setup
	$(SCRIPT) tests/scripts/digests.py
