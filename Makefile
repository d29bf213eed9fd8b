PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: run test test-slow test-gpu starter lint format install compiled

run: install  ## Train, evaluate and register a filter. ARGS="--set KEY=VALUE" changes params.yaml.
	$(BIN)/codefilter run $(ARGS)

test: compiled  ## Every test that needs no download, the whole flow on a tiny model among them.
	$(BIN)/pytest -n 2 -m "not slow" $(ARGS)

test-slow: compiled  ## Installs from a wheel and from git, a pretrained model, crashes, servers and clusters.
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev,deepspeed,ray,s3]"
	$(BIN)/pytest -n 2 -m slow $(ARGS)

test-gpu: install  ## On a machine with a GPU: the tests that need one, then scoring and decoding speed.
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev,deepspeed]"
	$(BIN)/pytest -m gpu $(ARGS)
	$(BIN)/python benchmarks/gpu.py

starter: install  ## Train the filter that ships in the package again. It needs npm.
	$(BIN)/codefilter init build/starter $(if $(wildcard build/starter),,--profile starter)
	cd build/starter && $(abspath $(BIN))/dvc repro calibrate
	rm -rf src/codefilter/starter && cp -r build/starter/models/filter src/codefilter/starter

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

install: $(INSTALLED)

# The tests start hundreds of processes. Under PYTHONDONTWRITEBYTECODE, each would compile the source again.
compiled: install
	@$(BIN)/python -m compileall -q src

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	@echo "Installing into $(VENV): a few minutes, once."
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable ".[dev]"
	$(BIN)/codefilter init . >/dev/null
	@touch $@
