PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
SOURCES := cli.py featurestore heads pipelines data

.PHONY: install demo test lint benchmark

install: .venv/installed

# A strict editable install links file by file, so it is repeated when a folder gains or loses one.
.venv/installed: pyproject.toml $(shell find $(SOURCES) -type d -not -name __pycache__)
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -e '.[dev]' --config-settings editable_mode=strict
	touch $@

demo: install
	$(BIN)/photoviews demo

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd .venv && bin/mypy --config-file ../pyproject.toml -p photoviews
	$(BIN)/lint-imports

benchmark: install
	$(BIN)/python benchmarks/run.py $(ARGS)
