PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= $(shell for name in python$(PYTHON_VERSION) python3 python; do \
	$$name -V 2>/dev/null | grep -qF ' $(PYTHON_VERSION).' && echo $$name && break; done)
BIN := .venv/bin
# --compile writes bytecode even with PYTHONDONTWRITEBYTECODE, without which imports are slow.
INSTALL := $(BIN)/pip install --quiet --compile --only-binary :all: --constraint constraints.txt
# lm-eval needs these, which are plain Python and have no wheels.
SOURCE_ONLY := rouge-score,sqlitedict,word2number

# The HTTP client of huggingface_hub overflows on a timeout above 2^31 milliseconds.
ifeq ($(shell [ "$${HF_HUB_ETAG_TIMEOUT:-0}" -gt 2147483 ] 2>/dev/null && echo large),large)
export HF_HUB_ETAG_TIMEOUT := 60
endif

.PHONY: demo test lint constraints

demo: .venv/local-installed
	@$(BIN)/cseval run hf:HuggingFaceTB/SmolLM2-1.7B-Instruct --data foundation --language en --type single --limit 42 --method logprob

# Each worker runs one shard of tests/support/sharding.py. Many tests wait for a server or a
# browser, so two cores have room for four workers.
# OMP_NUM_THREADS stops the workers' torch threads from competing for the same cores.
# Without bytecode, each command that a test starts would compile the source again.
test: .venv/dev-installed
	$(BIN)/python -m compileall -q src
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -p tests.support.sharding \
	  --dist each --numprocesses 4 --max-worker-restart 0

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

constraints:
	@test -x $(BIN)/pip || { echo "There is no $(BIN)/pip. Run make test first." >&2; exit 1; }
	{ echo '# The versions that development and CI use. Written by `make constraints`.'; \
	  $(BIN)/pip list --format freeze --exclude cseval --exclude pip | sed 's/+.*//'; } > constraints.txt

# An existing .venv is replaced only if it has another Python version.
.venv/python-$(PYTHON_VERSION):
	@test -n "$(PYTHON)" || { echo "Python $(PYTHON_VERSION) is not on the PATH." \
	  "Install it, or pass its path: make PYTHON=/path/to/python$(PYTHON_VERSION)" >&2; exit 1; }
	@[ "$$($(BIN)/python -V 2>/dev/null)" = "$$($(PYTHON) -V)" ] || $(PYTHON) -m venv --clear .venv
	@touch $@

.venv/local-installed: .venv/python-$(PYTHON_VERSION) pyproject.toml constraints.txt
	@echo 'Installing cseval[local] into .venv'
	@$(INSTALL) --editable ".[local]"
	@touch $@

.venv/dev-installed: .venv/python-$(PYTHON_VERSION) pyproject.toml constraints.txt
	$(INSTALL) --no-binary $(SOURCE_ONLY) --editable ".[agent,inspect,lm-eval,local,mlflow,parquet,png,ray,tensorboard,wandb,web,dev]"
	@touch $@ .venv/local-installed
