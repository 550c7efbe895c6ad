PYTHON ?= python3
VENV ?= .venv
PORT ?= 8000

.PHONY: demo test lint check-wheel bench constraints

demo: $(VENV)/run.installed
	$(VENV)/bin/whyrec demo --port $(PORT)

test: $(VENV)/dev.installed
	$(VENV)/bin/pytest -n auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/dev.installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

check-wheel: $(VENV)/dev.installed
	$(VENV)/bin/python -m tests.installed wheel

# The peers get an environment of their own. DATA is a folder of public logs: see docs/performance.md.
bench:
	$(MAKE) VENV=.venv-bench .venv-bench/bench.installed
	.venv-bench/bin/python -m tests.benchmarks --write $(if $(DATA),--data $(DATA)) $(AREAS)

constraints: $(VENV)/bin/uv
	$(VENV)/bin/uv pip compile pyproject.toml --extra cluster --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt

$(VENV)/bin/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "whyrec needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --disable-pip-version-check uv

EXTRAS_dev = [cluster,dev]
EXTRAS_bench = [cluster,dev,bench]
# The install links each source file into one package, whyrec. A new file changes its folder, and so renews the links.
FOLDERS := $(shell find app miners migrations -type d -not -name __pycache__ -not -path '*/__pycache__/*')
$(VENV)/%.installed: pyproject.toml constraints.txt $(FOLDERS) | $(VENV)/bin/uv
	$(VENV)/bin/uv pip install --quiet --compile-bytecode --python $(VENV)/bin/python --constraint constraints.txt \
		--reinstall-package whyrec --config-settings-package whyrec:editable_mode=strict --editable '.$(EXTRAS_$*)'
	$(VENV)/bin/python -m compileall -q build
	touch $@
