PYTHON ?= python$(shell cat .python-version)
VENV := .venv
BIN := $(VENV)/bin
# Settings for `make run`, such as ARGS="dataset=zinc encoding=lpca", or arguments for pytest.
ARGS ?=

.PHONY: run test lint

run: $(VENV)/.installed
	$(BIN)/lpcaenc encode $(ARGS)

# PyTorch's idle threads would otherwise spin, and take the cores from the other test processes.
test: $(VENV)/.installed-dev
	OMP_WAIT_POLICY=PASSIVE $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable ".[dev]"
	touch $@ $(VENV)/.installed
