PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# The run that `make eval` scores: by default the one that wrote a checkpoint last.
RUN ?= $(patsubst %/checkpoints/,%,$(dir $(firstword $(shell ls -t runs/*/checkpoints/* 2>/dev/null))))
PARSER ?= runs/parser

.PHONY: install install-deepspeed demo test test-slow test-cluster test-gpu lint eval tensorboard bench parser

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@

install-deepspeed: $(INSTALLED)
	$(BIN)/pip install --quiet -c constraints.txt -e '.[deepspeed]'

demo: $(INSTALLED)
	$(BIN)/rstformer prepare --config experiments/demo.yaml
	$(BIN)/rstformer fit --config experiments/demo.yaml
	$(BIN)/rstformer test --config experiments/demo.yaml --show 3

test: $(INSTALLED)
	$(BIN)/pytest

test-slow: $(INSTALLED)
	$(BIN)/pytest -m slow

test-cluster: install-deepspeed
	$(BIN)/pytest -m cluster

test-gpu: $(INSTALLED)
	$(BIN)/python -c 'import sys, torch; torch.cuda.is_available() or sys.exit("make test-gpu needs a CUDA device")'
	$(BIN)/python -m pytest --noconftest tests/model/test_gpu.py
	$(BIN)/python -m benchmarks.model --size large --rounds 3

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

eval: $(INSTALLED)
	$(if $(RUN),,$(error no run under runs/ has a checkpoint; give one with RUN=dir))
	$(BIN)/rstformer test --run_dir '$(RUN)' $(ARGS)

tensorboard: $(INSTALLED)
	$(BIN)/tensorboard --logdir runs

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.model $(ARGS)
	$(if $(ARGS),,$(BIN)/python -m benchmarks.commands)
	$(if $(ARGS),,$(BIN)/python -m benchmarks.real_data)

parser: $(INSTALLED)
	$(if $(TREES),,$(error give a folder of .rs3 or .rs4 trees with TREES=dir))
	$(BIN)/python -m rstformer.discourse.builtin.train '$(TREES)' '$(PARSER)' $(ARGS)
