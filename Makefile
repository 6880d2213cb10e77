PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PYTEST_ARGS ?=
RELEASES ?= floors 0.56.1 0.57.1 0.63.0 0.69.0 newest newest-python
WITH_TOOLS := .[test,lint]

# With this set, every process that a test starts would compile its modules again.
unexport PYTHONDONTWRITEBYTECODE

# Compiled ahead, as pip does for an ordinary install: the commands start twice as fast.
INSTALL = $(BIN)/pip install --quiet --disable-pip-version-check --editable '$(1)' \
	&& $(BIN)/python -m compileall -q repro passes && touch $@

.PHONY: demo install install-releases test test-slow test-releases lint benchmark

demo: export PATH := $(BIN):$(PATH)
demo: $(VENV)/.base
	@mkdir -p build && printf '\n== A real xDSL pass crashes, and leaves a reproducer\n'
	repro-opt examples/select.mlir -p canonicalize,cse,convert-arith-to-riscv \
		--crash-reproducer=build/crash.mlir; test $$? = 1
	@printf '\n== The file alone makes it happen again\n'
	repro replay build/crash.mlir; test $$? = 1
	@printf '\n== Shrunk to a test\n'
	repro reduce build/crash.mlir -o build/reduced.mlir --as-test
	@cat build/reduced.mlir

install: $(VENV)/.development

test: $(VENV)/.development
	$(BIN)/pytest -q -n auto --maxprocesses 8 -m 'not slow' $(PYTEST_ARGS)

test-slow: $(VENV)/.development
	$(BIN)/pytest -q -n auto --maxprocesses 8 -m slow $(PYTEST_ARGS)

install-releases test-releases: export PATH := $(BIN):$(PATH)
install-releases: $(VENV)/.development
	.ci/test-releases --install-only $(RELEASES)

test-releases: $(VENV)/.development
	.ci/test-releases $(RELEASES) -- $(PYTEST_ARGS)

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/.development
	$(BIN)/python benchmarks/capture.py
	$(BIN)/python benchmarks/weights.py
	$(BIN)/python benchmarks/loading.py
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/patterns.py
	$(BIN)/python benchmarks/dumper.py
	$(BIN)/python benchmarks/any_program.py
	$(BIN)/python benchmarks/start_up.py
	$(BIN)/python benchmarks/bindings.py
	$(BIN)/python benchmarks/reduction.py
	$(BIN)/python benchmarks/rewrites.py
	$(BIN)/python benchmarks/miscompiles.py
	$(BIN)/python benchmarks/native.py
	$(BIN)/python benchmarks/decision_log.py

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(call INSTALL,.)

$(VENV)/.development: $(VENV)/.base
	$(call INSTALL,$(WITH_TOOLS))
