# VENV may also name an environment that exists, such as one with a compiled mmcv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.teabud-installed
DEV_INSTALLED := $(VENV)/.teabud-dev-installed
PEERS := $(VENV)/teabud-peers
BENCH := PYTHONPATH=$(PEERS) $(BIN)/python -m benchmarks
NEXT_TOOLKIT := $(VENV)/teabud-next-toolkit

# A compiled mmcv shares its folder with mmcv-lite, and is tied to its torch and numpy.
# Beside one, all three are left as they are.
PRESENT = $(shell $(BIN)/python -m pip list --format=freeze)
AROUND_COMPILED = -e ".[mm,deploy,serve,heatmap,pretrained]" $(filter numpy==% torch==% torchvision==%,$(PRESENT))
DEFAULT_STACK = -e ".[lite,deploy,serve,heatmap,pretrained]" -c requirements/constraints.txt
STACK = $(if $(filter mmcv==%,$(PRESENT)),$(AROUND_COMPILED),$(DEFAULT_STACK))

# OneDL's forks own the same folders as mmcv, mmengine and mmdet, and pip would overwrite them.
FORKS = $(filter onedl-% onedl_%,$(PRESENT))
FORK_ERROR = $(VENV) has $(FORKS), which our MM packages would overwrite. Name a new VENV

.PHONY: install demo test lint bench bench-gpu

install: $(INSTALLED)

demo: $(INSTALLED)
	$(BIN)/teabud demo

test: $(DEV_INSTALLED) $(NEXT_TOOLKIT)
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist worksteal

lint: $(DEV_INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(DEV_INSTALLED) $(PEERS)
	$(BENCH).commands
	$(BENCH).loader
	$(BENCH).assigner
	$(BENCH).operators
	$(BENCH).scoring $(VISDRONE)
	$(BENCH).datasets
ifdef DATA
	$(BENCH).training $(DATA)
ifdef CHECKPOINT
	$(BENCH).predict $(CHECKPOINT) $(DATA)
endif
endif

bench-gpu: $(DEV_INSTALLED) $(PEERS)
	$(BENCH).operators
	$(BENCH).training $(DATA)
	$(BENCH).training $(DATA) --configs yolo11n --enlarge

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(INSTALLED): setup.py pyproject.toml $(wildcard requirements/*.txt) | $(BIN)/python
	$(if $(FORKS),$(error $(FORK_ERROR)))
	$(BIN)/python -m pip install $(STACK)
	$(BIN)/python -m pip install --no-deps -r requirements/no-deps.txt
	touch $@

$(DEV_INSTALLED): $(INSTALLED)
	$(BIN)/python -m pip install $(STACK) -r requirements/dev.txt
	touch $@

$(PEERS): requirements/bench.txt
$(NEXT_TOOLKIT): requirements/next-toolkit.txt
$(PEERS) $(NEXT_TOOLKIT): | $(BIN)/python
	$(BIN)/python -m pip install --no-deps --upgrade --target $@ -r $^
	mkdir -p $@ && touch $@
