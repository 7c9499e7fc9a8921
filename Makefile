PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
BUILD_INPUTS := pyproject.toml setup.py $(wildcard cpp/*)

.PHONY: demo test lint docs check-builds test-tools clean

demo: $(VENV)/.installed
	$(BIN)/fxnn demo

test: $(VENV)/.dev test-tools
	$(BIN)/pytest -n 2

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python tools/typecheck.py

docs: $(VENV)/.dev
	$(BIN)/sphinx-build -q -W docs build/docs

# The wheel, the sanitizers and Arm.
check-builds: $(VENV)/.dev test-tools
	sh tools/check-wheel.sh $(BIN)/python
	sh tools/sanitize.sh $(BIN)/python
	sh tools/check-arm.sh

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
