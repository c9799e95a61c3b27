PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint infra/constraints.txt

.PHONY: install demo test lint test-cluster test-package benchmark

install: .venv/.installed

demo: .venv/.installed
	$(BIN)/plat demo

test: .venv/.installed-dev
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-cluster: .venv/.installed-dev
	tests/cluster/run.sh

test-package: $(BIN)/python
	tests/package.sh $(PYTHON)

benchmark: .venv/.installed-dev
	$(BIN)/python tests/benchmarks/commands.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

# pip compiles the libraries it installs, but not an editable project.
.venv/.installed: pyproject.toml infra/constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	$(BIN)/python -m compileall -q platform
	touch $@

.venv/.installed-dev: pyproject.toml infra/constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev,cluster,bm3d]'
	$(BIN)/python -m compileall -q platform
	touch $@ .venv/.installed
