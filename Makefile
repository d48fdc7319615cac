PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint interfaces lock

setup: .venv/installed

.venv/installed: setup.py requirements/dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --require-hashes -r requirements/dev.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --use-pep517 -e .
	touch $@

demo: RUN := runs/$(shell date +%Y%m%d-%H%M%S)
demo: setup
	$(BIN)/svmrl run --controller krls_q --episodes 20 --out $(RUN)-krls_q
	$(BIN)/svmrl run --controller krls_ff --episodes 5 --out $(RUN)-krls_ff
	$(BIN)/svmrl report $(RUN)-krls_q $(RUN)-krls_ff --out $(RUN)-both

test: setup
	$(MAKE) --jobs 2 --output-sync lint interfaces
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m compileall -q svmrl_ros

# They get a prefix of their own, which only the tests use, since a real driver's may differ.
interfaces: .venv/interfaces/control_msgs.built .venv/interfaces/controller_manager_msgs.built

.venv/interfaces/%.built: export AMENT_PREFIX_PATH := $(CURDIR)/.venv
.venv/interfaces/%.built: .venv/installed $(shell find test/interfaces -type f)
	$(BIN)/cmake -S test/interfaces/$* -B .venv/interfaces/build/$* --log-level WARNING \
		-DCMAKE_PREFIX_PATH="$(CURDIR)/.venv" -DCMAKE_INSTALL_PREFIX="$(CURDIR)/.venv/interfaces" \
		-DPython3_EXECUTABLE="$(CURDIR)/$(BIN)/python" -DBUILD_TESTING=OFF
	$(BIN)/cmake --build .venv/interfaces/build/$* --target install > .venv/interfaces/$*.log
	touch $@

# Needs uv. The extra `deep` is left out, because it brings PyTorch.
lock:
	uv pip compile setup.py requirements/build.in --extra standalone --extra dask --extra mujoco \
		--extra interfaces --extra test --universal --python-version 3.10 \
		--generate-hashes --no-header --no-annotate --quiet -o requirements/dev.txt
