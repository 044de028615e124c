PYTHON ?= python3
BIN := .venv/bin

SEED ?= 0

.PHONY: demo test bench figures reference

demo: .venv/.installed
	$(BIN)/entromix entropy examples/mixture.json
	$(BIN)/entromix smooth examples/spiral.csv --sigma 0.1 --alphabet

test: .venv/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2

bench: .venv/.installed-bench
	$(BIN)/python benchmarks/run.py --seed $(SEED)

figures: .venv/.installed-figures
	$(BIN)/python figures/make.py $(if $(LONG),--long)

reference: .venv/.installed-reference
	$(BIN)/pdoc --docformat numpy --output-directory build/reference entromix \
		$(addprefix entromix.,baselines channel nn plot smoothed theory)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[$*]'
	touch $@
