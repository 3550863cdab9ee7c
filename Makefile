PYTHON ?= python3
VENV ?= .venv
OLDEST ?= .venv-oldest
BIN := $(VENV)/bin

.PHONY: install demo test test-oldest lint stub

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: install
	test -e demo/table.tsv || $(BIN)/dcolbm simulate -o demo/table.tsv
	$(BIN)/dcolbm fit demo/table.tsv -o demo/result --overwrite
	head -n 5 demo/result/samples.tsv

test: install
	$(BIN)/python -m pytest --numprocesses 2

# After a change to a dependency: the tests, with each at its lower bound. It needs Python 3.11.
test-oldest:
	$(PYTHON) -m venv --clear $(OLDEST)
	$(PYTHON) tools/lower_bounds.py > $(OLDEST)/bounds.txt
	PIP_CONSTRAINT=$(abspath $(OLDEST))/bounds.txt $(OLDEST)/bin/python -m pip install --quiet --editable ".[dev]"
	$(OLDEST)/bin/lint-imports
	$(OLDEST)/bin/python -m pytest --numprocesses 2

# After a change to an option or to a public docstring.
stub: install
	$(BIN)/python tools/write_stub.py > dcolbm/__init__.pyi
	$(BIN)/ruff check --quiet --fix-only dcolbm/__init__.pyi
	$(BIN)/ruff format --quiet dcolbm/__init__.pyi

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
