PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lock

setup: .venv/installed

.venv/installed: setup.py requirements/dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --require-hashes -r requirements/dev.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --use-pep517 -e .
	touch $@

demo: setup
	$(BIN)/svmrl run --controller krls_q --episodes 20

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m compileall -q svmrl_ros
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# Needs uv. The extra `deep` is left out, because it brings PyTorch.
lock:
	uv pip compile setup.py requirements/build.in --extra standalone --extra dask --extra mujoco --extra test \
		--universal --python-version 3.10 \
		--generate-hashes --no-header --no-annotate --quiet -o requirements/dev.txt
