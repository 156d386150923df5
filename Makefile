# Each target sets up what it needs in .venv. Pass options on with ARGS: make run ARGS="--port 9000"

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# Hundreds of processes start, so cached bytecode matters even where the shell turns it off.
PYTEST := OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest -n logical --dist loadfile
PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$python && break; done)

.PHONY: run demo test test-slow test-install faults bench bench-quick lint constraints

run: .venv/.product
	$(BIN)/raptor-service $(ARGS)

demo: .venv/.product
	$(BIN)/raptor-service --demo $(ARGS)

test: .venv/.tools
	$(PYTEST) -m "not slow and not installs" $(ARGS)

test-slow: .venv/.tools
	$(PYTEST) -m "slow and not installs" $(ARGS)

# Builds and installs the project several times, so it needs the package registries.
test-install: .venv/.tools
	$(PYTEST) -m installs tests/system $(ARGS)

faults: .venv/.tools
	$(BIN)/python -m tests.system.faults $(ARGS)

bench: .venv/.peers
	$(BIN)/python -m benchmarks $(ARGS)

bench-quick: .venv/.peers
	$(BIN)/python -m benchmarks --quick

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Keeps the present pins where it can; ARGS=--upgrade moves them all.
constraints: .venv/.created
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make constraints" --output-file constraints.txt $(ARGS)

.venv/.created:
	@test -n "$(PYTHON)" || { echo "Python 3.11 or later is needed: install it, or pass PYTHON=/its/path" >&2; exit 1; }
	$(PYTHON) -m venv .venv
	@touch $@

.venv/.product: .venv/.created pyproject.toml constraints.txt
	@echo "Installing the libraries in .venv; the first time takes a minute or so."
	$(INSTALL) --editable .
	@touch $@

.venv/.tools: .venv/.created pyproject.toml constraints.txt
	@echo "Installing the libraries and the test tools in .venv."
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/.product

.venv/.peers: .venv/.tools
	@echo "Installing the benchmarks' peers in .venv."
	$(INSTALL) --editable '.[bench]'
	@touch $@
