PYTHON ?= python3
VENV := .venv
# DVC runs each stage with whichever python is first on PATH.
RUN := PATH="$$PWD/$(VENV)/bin:$$PATH"

.PHONY: study install lint quick test benchmark tabarena

study: install .git
	$(RUN) dvc repro

install: $(VENV)/.installed

lint: $(VENV)/.test-installed
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) codespell
	$(RUN) lint-imports
	$(RUN) mypy

quick: lint
	$(RUN) pytest -n 2 --dist loadfile -m "not slow"

# Its last lines name each test that was skipped, and why.
test: lint
	$(RUN) pytest -n 2 --dist loadfile

# One part at a time: make benchmark PARTS=taiwan. docs/benchmarks.md lists them.
benchmark: install benchmarks/.peers/.installed benchmarks/.related-peers/.installed benchmarks/.peers/mlflow/.installed
	$(RUN) python -m benchmarks.run $(if $(DATA),--data "$(DATA)") $(PARTS) $(OPTIONS)

tabarena: install
	$(RUN) python -m benchmarks.tabarena "$(DATA)" $(OPTIONS)

# DVC needs a git repository, which an unpacked archive is not.
.git:
	git init -q

$(VENV)/.installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install -q -r requirements.txt
	$(VENV)/bin/python -m pip install -q --no-deps -e .
	$(VENV)/bin/python -m compileall -q scoreline
	touch $@

$(VENV)/.test-installed: requirements-test.txt $(VENV)/.installed
	$(VENV)/bin/python -m pip install -q -r requirements-test.txt
	touch $@

benchmarks/.%/.installed: benchmarks/requirements-%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -q -r $<
	touch $@

benchmarks/.peers/mlflow/.installed: benchmarks/requirements-mlflow.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -q -r $<
	touch $@
