PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Two workers fill two cores, and threads of their own would only wait for each other.
PYTEST := OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal
BUILD_INPUTS := pyproject.toml setup.py $(wildcard cpp/*.cpp cpp/*/*)

.PHONY: demo test test-long lint docs check-builds check-wheel check-sanitizers check-arm check-emulated check-windows test-tools clean

demo: $(VENV)/.installed
	$(BIN)/fxnn demo

test: $(VENV)/.dev test-tools
	$(PYTEST) -m "not long"

test-long: $(VENV)/.dev test-tools
	$(PYTEST) -m long

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python tools/typecheck.py

docs: $(VENV)/.dev
	$(BIN)/sphinx-build -q -W docs build/docs

check-builds: check-wheel check-arm

check-wheel: $(VENV)/.dev test-tools
	sh tools/check-wheel.sh $(BIN)/python

check-sanitizers: $(VENV)/.dev
	sh tools/sanitize.sh $(BIN)/python

check-arm: $(VENV)/.dev test-tools
	sh tools/check-arm.sh $(BIN)/python

check-emulated: $(VENV)/.dev test-tools
	sh tools/check-emulated.sh $(BIN)/python

check-windows: $(VENV)/.dev
	sh tools/check-windows.sh $(BIN)/python

test-tools:
	@sh tools/install-test-tools.sh

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	@touch $@

$(VENV)/.dev: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e '.[dev]'
	@touch $@ $(VENV)/.installed

clean:
	rm -rf $(VENV) build fxnn-demo fxnn/*.so *.egg-info
