PYTHON ?= python3
BIN := .venv/bin
LINKED := .venv/linked
PACKAGES := conf datamodules envs experiments lightning_modules networks reachability rollouts solvers

.PHONY: train test test-extras test-lowest lint types links

train: .venv/installed
	$(BIN)/python train.py $(ARGS)

test: lint types
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist loadfile

# The three named loggers, the published suites and ProcGen, with their real packages.
test-extras: .venv/installed-dev
	$(BIN)/python -m pip install -e ".[atari,doom,fetch,procgen]" comet_ml mlflow wandb
	$(BIN)/python -m pip install --no-deps gameworld  # It pins old releases that it does not need.
	$(BIN)/python -m pytest -m extras
	$(BIN)/python -m pytest tests/envs/test_other_games.py

# The tests on the lowest version that pyproject.toml allows of each dependency.
test-lowest:
	$(PYTHON) -m venv .venv/lowest
	$(PYTHON) tests/lowest_versions.py > .venv/lowest/constraints.txt
	.venv/lowest/bin/python -m pip install -c .venv/lowest/constraints.txt -e ".[dev]"
	OMP_NUM_THREADS=1 .venv/lowest/bin/python -m pytest -n 2 --dist loadfile

lint: links
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd $(LINKED) && ../bin/lint-imports --no-cache

types: links
	cd $(LINKED) && ../bin/mypy wayfox benchmarks examples *.py

# mypy and import-linter read files, so they need the tree as the wheel lays it out.
links: .venv/installed-dev
	@rm -rf $(LINKED)/wayfox && mkdir -p $(LINKED)/wayfox
	@for path in $(PACKAGES) wayfox/*.py; do ln -s ../../../$$path $(LINKED)/wayfox/; done
	@for path in benchmarks examples pyproject.toml *.py; do ln -sfn ../../$$path $(LINKED)/$$path; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[dev]"
	touch $@ .venv/installed
