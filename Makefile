PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench browser

demo: .venv/installed
	$(BIN)/structsim generate asce -o demo/asce.h5 --force
	$(BIN)/damageml train demo/asce.h5 -o demo/detector --force

test: .venv/installed-dev browser
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

bench: .venv/installed-bench .venv-aeon/installed
	$(BIN)/python -m benchmarks $(ONLY)

# One test opens the reports in Chromium, and skips without it. It is installed only where we are root, as in CI.
browser:
	@command -v chromium >/dev/null || [ "$$(id -u)" != 0 ] || ! command -v apt-get >/dev/null || \
		(apt-get update -qq && apt-get install -qq --no-install-recommends chromium) >/dev/null

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

# The tests and benchmarks were run with this release of PyTorch.
.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet torch==2.13.0 -e ".[$*]"
	touch $@ .venv/installed

# aeon caps numba's version, so it gets an environment of its own.
.venv-aeon/installed:
	$(PYTHON) -m venv .venv-aeon
	.venv-aeon/bin/python -m pip install --quiet aeon
	touch $@
