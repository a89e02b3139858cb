PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL ?= $(BIN)/pip install

.PHONY: demo test lint notebooks gpu-check

demo: .venv/installed
	$(BIN)/workbench demo

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

notebooks: .venv/installed-notebooks
	$(BIN)/jupyter lab notebooks

gpu-check: .venv/installed
	$(BIN)/python -m benchmarks.gpu

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --quiet -c constraints.txt -e .
	touch $@

.venv/installed-%: .venv/installed
	$(INSTALL) --quiet -c constraints.txt -e '.[$*]'
	touch $@
