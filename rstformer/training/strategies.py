"""Which distributed strategy a setting stands for."""

import os
from importlib.util import find_spec
from typing import Any

import torch
from lightning.pytorch.strategies import DeepSpeedStrategy, FSDPStrategy, ModelParallelStrategy

from rstformer.errors import InputError

_ZERO_STAGES = {"deepspeed": 2, "deepspeed_stage_1": 1, "deepspeed_stage_2": 2, "deepspeed_stage_3": 3}


def with_strategy(options: dict[str, Any], training: bool) -> dict[str, Any]:
    """Trainer options in which DeepSpeed's names mean our strategy. Lightning's own would not train with Adafactor."""
    strategy = options["strategy"]
    if isinstance(strategy, str) and strategy in _ZERO_STAGES:
        if not training:
            return options | {"strategy": "auto"}  # checkpoints are whole, and inference has nothing to shard
        if find_spec("deepspeed") is None:
            raise InputError(f"trainer.strategy {strategy} needs DeepSpeed: run `make install-deepspeed`, or use ddp")
        if options["accelerator"] == "cpu" or not torch.cuda.is_available():
            os.environ["DS_ACCELERATOR"] = "cpu"  # read when deepspeed is imported
        from rstformer.training.zero import ZeroStrategy

        return options | {
            "strategy": ZeroStrategy(_ZERO_STAGES[strategy], str(options["precision"])),
            "precision": None,
        }
    is_sharded = isinstance(strategy, DeepSpeedStrategy | FSDPStrategy | ModelParallelStrategy)
    if is_sharded or str(strategy).startswith(("deepspeed", "fsdp", "ddp_spawn", "ddp_fork", "ddp_notebook")):
        raise InputError(f"trainer.strategy {strategy} is not supported; use auto, ddp, {', '.join(_ZERO_STAGES)}")
    return options
