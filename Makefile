PYTHON ?= python3
SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
BIN := .venv/$(SCRIPTS)
# A process for each core runs whole files of tests, and the libraries' own threads would only compete with them.
PARALLEL := --numprocesses auto --dist loadfile
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
# Python compiles only the modules that are used, and keeps the result for the many processes that the tests start.
INSTALL := -m pip install --quiet --no-compile
# Any warning fails the build: a broken link or anchor, a page that is not in the navigation, a faulty docstring.
BUILD_MANUAL := $(BIN)/mkdocs build --strict
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo docs pictures test lint strict-docs pytest oldest bench browser

demo: .venv/installed
	$(BIN)/structsim generate asce -o demo/asce.h5 --force
	$(BIN)/damageml train demo/asce.h5 -o demo/detector --force

docs: .venv/installed-docs
	$(BUILD_MANUAL)
	@echo "Open site/index.html"

# The tutorials' pictures, from the tutorials' own code.
pictures: .venv/installed
	$(BIN)/python -m manual.tutorials

test: lint strict-docs pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

strict-docs: .venv/installed-dev
	$(BUILD_MANUAL)

pytest: .venv/installed-dev browser
	$(ONE_THREAD) $(BIN)/pytest $(PARALLEL)

# The tests, on the oldest version of each library that pyproject.toml allows.
oldest: .venv-oldest/installed
	$(ONE_THREAD) .venv-oldest/$(SCRIPTS)/python -m pytest $(PARALLEL) $(ONLY)

bench: .venv/installed-bench .venv-aeon/installed .venv-pyoma/installed .venv-xara/installed
	XARA_PYTHON=.venv-xara/bin/python $(BIN)/python -m benchmarks $(ONLY)

# One test opens the reports in Chromium, and skips without it. It is installed only where we are root, as in CI.
browser:
	@command -v chromium >/dev/null || [ "$$(id -u)" != 0 ] || ! command -v apt-get >/dev/null || \
		(apt-get update -qq && apt-get install -qq --no-install-recommends chromium) >/dev/null

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet -e .
	touch $@

# The manual needs no PyTorch. ruff lays out the signatures in its reference.
.venv/installed-docs: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python $(INSTALL) -e ".[docs]"
	touch $@ .venv/installed

# The tests and benchmarks were run with this release of PyTorch.
.venv/installed-%: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python $(INSTALL) torch==2.13.0 -e ".[$*]"
	touch $@ .venv/installed

# aeon caps numba's version, so it gets an environment of its own.
.venv-aeon/installed:
	$(PYTHON) -m venv .venv-aeon
	.venv-aeon/bin/python -m pip install --quiet aeon
	touch $@

# PyTorch stays at the tested release, since an older one brings gigabytes of CUDA with it.
.venv-oldest/installed: pyproject.toml
	$(PYTHON) -m venv --clear .venv-oldest
	sed -n '/^dependencies/,/^dev =/p' pyproject.toml | grep -oE '[A-Za-z0-9_-]+>=[0-9.]+' | grep -v torch | \
		sed 's/>=/==/' > .venv-oldest/pins.txt
	.venv-oldest/$(SCRIPTS)/python -m pip install --quiet -c .venv-oldest/pins.txt torch==2.13.0 -e ".[test]"
	touch $@

.venv-pyoma/installed:
	$(PYTHON) -m venv .venv-pyoma
	.venv-pyoma/bin/python -m pip install --quiet pyoma-2==1.4.3
	touch $@

# xara's module has the name of OpenSeesPy's.
.venv-xara/installed:
	$(PYTHON) -m venv .venv-xara
	.venv-xara/bin/python -m pip install --quiet xara==0.0.46 numpy
	touch $@
