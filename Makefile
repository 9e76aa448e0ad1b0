PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# Ray tracing needs LLVM or CUDA, so its tests run only with: make test EXTRAS=cluster,dev,onnx,rt,torch
# The tests run PyTorch on the CPU. To skip its CUDA libraries, name its index of CPU builds in PIP_EXTRA_INDEX_URL.
EXTRAS ?= cluster,dev,onnx,torch

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/csilink run quickstart

test: .venv/installed-$(EXTRAS)
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/installed-$(EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-$(EXTRAS): pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[$(EXTRAS)]"
	touch $@ .venv/installed
