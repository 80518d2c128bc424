# Each target makes the environments that it needs, inside the checkout.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
VENV ?= .venv
BIN := $(VENV)/bin
NODE_TESTS := tests/stack/dashboards/node
ISOLATED := scripts/loopback-only
export RL_VERL_PYTHON ?= $(abspath .venv-verl)/bin/python
export RL_VERL_09_PYTHON ?= $(abspath .venv-verl-0.9)/bin/python
export RL_TRL_PYTHON ?= $(abspath .venv-trl)/bin/python

.PHONY: demo test test-extended test-dashboards lint benchmark generate programs trainers

demo: $(VENV)/installed
	-@scripts/system-packages prometheus prometheus-alertmanager
	$(BIN)/rlmonitor up --demo

test: lint programs trainers
	$(ISOLATED) $(BIN)/pytest -n 3 --dist loadfile -m "not extended" --durations 15

# verl's other trainers and releases, its 120-step collapse, and the long fault tests.
test-extended: $(VENV)/installed-dev programs trainers
	$(ISOLATED) $(BIN)/pytest -m extended --ignore $(NODE_TESTS)

# Checks the dashboards with Grafana's own libraries, which it fetches with npm.
test-dashboards: $(VENV)/installed-dev programs
	$(BIN)/pytest $(NODE_TESTS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/installed-dev
	$(ISOLATED) $(BIN)/python -m benchmarks

# Rewrites grafana/, configs/ and the package's dashboards and rules from their source.
generate: $(VENV)/installed-dev
	$(BIN)/python -m rlmonitor.stack.dashboards
	$(BIN)/python -m rlmonitor.stack.rules
	$(BIN)/python -m rlmonitor.stack.generate

programs:
	@scripts/system-packages prometheus prometheus-alertmanager chromium iproute2 gcc systemd

trainers: export PATH := $(abspath $(BIN)):$(PATH)
trainers: $(VENV)/installed-dev
	scripts/trainer-env verl $(RL_VERL_PYTHON:/bin/python=)
	scripts/trainer-env verl-0.9 $(RL_VERL_09_PYTHON:/bin/python=)
	scripts/trainer-env trl $(RL_TRL_PYTHON:/bin/python=)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ $(VENV)/installed
