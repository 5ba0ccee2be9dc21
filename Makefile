PYTHON ?= python3
BIN := .venv/bin
COMPAT := $(patsubst tests/compat/%.txt,.venv/compat/%/installed,$(wildcard tests/compat/*.txt))

.PHONY: run test test-compat test-hub lint benchmark sample-trace

run: .venv/installed
	$(BIN)/wall-e $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadgroup --no-loadscope-reorder $(ARGS)

test-compat: .venv/installed-dev $(COMPAT)
	$(BIN)/pytest tests/compat/*.py $(ARGS)

# Needs a network, so CI leaves it out. It only reads.
test-hub: .venv/installed-dev
	$(BIN)/pytest tests/real_hub/*.py $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

# The sample names its tokenizer on the Hub, rather than carrying it.
sample-trace: .venv/installed
	$(BIN)/wall-e trace --out wall_e_core/sources/samples/trace -- $(BIN)/python docs/train_sample.py || test $$? = 1
	rm -r wall_e_core/sources/samples/trace/tokenizer

.venv/installed: requirements.txt pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -r requirements.txt -e .
	$(BIN)/python -m compileall -q wall_e_core
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/python -m pip install -r requirements-dev.txt
	touch $@

.venv/compat/%/installed: tests/compat/%.txt
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install -r $<
# Only text is tested, and these do not load beside a torch without CUDA.
	$(@D)/bin/python -m pip uninstall -y torchvision torchaudio
	touch $@

# Axolotl itself needs Python 3.12 and CUDA's libraries. Its schema loads beside Wall-E.
.venv/compat/axolotl/installed: tests/compat/axolotl.txt .venv/installed-dev
	rm -rf $(@D)
	$(BIN)/python -m pip install --no-deps --ignore-requires-python --target $(@D) -r $<
	touch $@
