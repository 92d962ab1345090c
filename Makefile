# `make demo` and `make test` set up .venv on first use.
PYTHON ?= python3
BIN := .venv/bin
export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/ternedge demo

test: .venv/installed
	$(BIN)/pytest -n auto --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Installing builds the kernel library, so a change to its generator installs again.
.venv/installed: pyproject.toml requirements-dev.txt $(shell find ternedge/kernels ternedge/format -name '*.py')
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements-dev.txt
	touch $@
