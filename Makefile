PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-all lint

demo: .venv/.core
	$(BIN)/normlang sample examples/demo.norm --scene stopped-car --out out/demo

test: .venv/.dev
	$(BIN)/pytest -n auto --maxprocesses 8 -m "not slow"

test-all: .venv/.dev
	$(BIN)/pytest -n auto --maxprocesses 8

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[dev]"
	$(INSTALL) --no-deps nuscenes-devkit  # a test oracle that asks for numpy 1 but runs on 2
	touch $@ .venv/.core
