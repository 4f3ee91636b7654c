PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
LOCK := requirements/lock.txt
INSTALLED := $(VENV)/.installed
NATIVE_SOURCES := $(shell find custom_ops benchmarks tests -name '*.cc' -o -name '*.h' -o -name '*.cu' -o -name '*.cuh')

.PHONY: setup demo test test-slow test-all lint format lock
setup: $(INSTALLED)

demo: $(INSTALLED)
	$(BIN)/tfpointseg demo --output demo

test: $(INSTALLED)
	$(BIN)/pytest -m "not slow" --numprocesses auto --maxprocesses 4 --dist loadfile

test-slow: $(INSTALLED)
	$(BIN)/pytest -m slow

test-all: test test-slow

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(NATIVE_SOURCES)

format: $(INSTALLED)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(NATIVE_SOURCES)

lock: $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --extra dev --extra dask --python-version 3.11 --universal \
		--no-header --no-annotate --quiet --output-file $(LOCK)

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv

# The ops are compiled in a step of their own, which shows its progress and redoes only what changed.
$(INSTALLED): $(LOCK) pyproject.toml setup.py custom_ops/toolchain.py $(NATIVE_SOURCES) | $(BIN)/uv
	$(BIN)/uv pip install --python $(VENV) --compile-bytecode --requirements $(LOCK)
	CXX=none $(BIN)/uv pip install --quiet --python $(VENV) --no-deps --no-build-isolation --reinstall --editable .
	$(BIN)/python setup.py build_ext --inplace
	touch $@

include pipelines/validate.mk
