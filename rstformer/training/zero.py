"""DeepSpeed ZeRO that trains exactly as one process does, and writes the same single-file checkpoints."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

import deepspeed
import torch
import torch.distributed as dist
from lightning.pytorch.plugins import DeepSpeedPrecision
from lightning.pytorch.strategies import DDPStrategy, DeepSpeedStrategy
from torch import Tensor, nn
from torch.optim import Optimizer

from rstformer.errors import InputError
from rstformer.model.decoder import DecoderLayer
from rstformer.model.encoder import EncoderLayer
from rstformer.model.modeling import RSTformer


class WholeTensorSteps(Optimizer):
    """Runs an optimiser on whole tensors, one at a time, although ZeRO hands it flat shards.

    Given shards, Adafactor silently stops factoring and takes steps about four times too large.
    Its state is a row and a column per matrix, so every rank can hold all of it.
    """

    def __init__(self, inner: Optimizer) -> None:
        """`inner` has one weight per group."""
        weights = [group["params"][0] for group in inner.param_groups]
        super().__init__([{"params": [weight], "index": index} for index, weight in enumerate(weights)], {"lr": 0.0})
        self.inner, self._shapes = inner, [weight.shape for weight in weights]
        for group, weight in zip(inner.param_groups, weights, strict=True):
            group["params"] = [nn.Parameter(weight.new_empty(0))]

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        every_group = self.inner.param_groups
        for group in self.param_groups:
            for shard in group["params"]:
                if shard.grad is None:
                    continue
                shape, own = self._shapes[group["index"]], every_group[group["index"]]
                values, gradients = _gathered(shard), _gathered(shard.grad)
                (whole,) = own["params"]
                whole.data = values[: shape.numel()].view(shape)
                whole.grad = gradients[: shape.numel()].view(shape)
                self.inner.param_groups = [own]
                self.inner.step()
                self.inner.param_groups = every_group
                shard.copy_(values.view(-1, len(shard))[dist.get_rank()])
                whole.grad, whole.data = None, values.new_empty(0)


def _gathered(shard: Tensor) -> Tensor:
    whole = shard.new_empty(dist.get_world_size(), len(shard))
    dist.all_gather(list(whole), shard.detach())
    return whole.flatten()


class _Float32Masters(DeepSpeedPrecision):
    """Under Lightning's plugin bf16-mixed casts the weights too. Here they stay float32, under autocast."""

    def __init__(self, precision: str) -> None:
        super().__init__("32-true")
        self.mixed = precision == "bf16-mixed"

    def forward_context(self) -> AbstractContextManager[Any]:
        return torch.autocast(deepspeed.get_accelerator().device_name(), torch.bfloat16, enabled=self.mixed)

    def backward(self, tensor: Tensor, model: Any, optimizer: Any, *args: Any, **kwargs: Any) -> None:
        # Lightning has already divided the loss by the accumulation count.
        super().backward(tensor, model, optimizer, scale_wrt_gas=False)


class ZeroStrategy(DeepSpeedStrategy):
    def __init__(self, stage: int, precision: str) -> None:
        if precision not in ("bf16-mixed", "32-true", "32"):
            raise InputError(f"trainer.precision is {precision}; under DeepSpeed it must be bf16-mixed or 32-true")
        plugin = _Float32Masters(precision)
        config = {
            "zero_allow_untested_optimizer": True,
            "train_micro_batch_size_per_gpu": 1,  # only for DeepSpeed's throughput reports
            "zero_optimization": {"stage": stage, "reduce_bucket_size": 50_000_000},
            # The engine switches off any autocast that it was not told of.
            "torch_autocast": {"enabled": plugin.mixed, "dtype": "bfloat16", "lower_precision_safe_modules": []},
        }
        super().__init__(config=config, precision_plugin=plugin)
        self.whole_model: RSTformer | None = None

    @property
    def gradient_norm(self) -> float:
        return float(self.deepspeed_engine.get_global_grad_norm())

    # Lightning refuses the CPU, on which the tests run. DeepSpeed would compile a shared-memory library there.

    @property
    def root_device(self) -> torch.device:
        device = super().root_device
        return torch.device("cpu", self.local_rank) if device.type == "cpu" else device  # DeepSpeed needs an index

    def setup_environment(self) -> None:
        deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
        DDPStrategy.setup_environment(self)

    def setup_distributed(self) -> None:
        if self.root_device.type == "cpu":
            self.set_world_ranks()
            self._init_deepspeed_distributed()
        else:
            super().setup_distributed()

    # Training

    def _init_optimizers(self) -> tuple[Optimizer, Any]:
        optimizer, schedule = super()._init_optimizers()
        self._optimizer = optimizer
        # A layer is gathered whole: it reads some weights directly, and calls others once per chunk of a document.
        if self.zero_stage_3:
            deepspeed.utils.set_z3_leaf_modules(self.lightning_module, [EncoderLayer, DecoderLayer])
        assert self.lightning_module is not None
        self.lightning_module.to(self.root_device)
        return WholeTensorSteps(optimizer), schedule

    # Validation needs no engine. Ranks decode independently, so none can hang on another's longer summary.

    def on_validation_start(self) -> None:
        if self.zero_stage_3:
            model: Any = self.lightning_module.model  # type: ignore[union-attr]
            whole = RSTformer.from_weights(model.config, self._whole_state(model), model.generation_config)
            self.whole_model = whole.to(self.root_device)

    def validation_step(self, *args: Any, **kwargs: Any) -> Any:
        assert self.lightning_module is not None
        with self.precision_plugin.val_step_context():
            return self.lightning_module.validation_step(*args, **kwargs)

    def on_validation_end(self) -> None:
        self.whole_model = None

    # Checkpoints are those of plain DDP. DeepSpeed's own are folders of pickles, tied to one number of ranks.

    restore_checkpoint_after_setup = False
    lightning_restore_optimizer = True
    save_checkpoint = DDPStrategy.save_checkpoint
    load_checkpoint = DDPStrategy.load_checkpoint
    load_model_state_dict = DDPStrategy.load_model_state_dict

    def lightning_module_state_dict(self) -> dict[str, Any]:
        assert self.lightning_module is not None
        return self._whole_state(self.lightning_module)

    def optimizer_state(self, optimizer: Optimizer) -> dict[str, Any]:
        return self._optimizer.state_dict()

    def load_optimizer_state_dict(self, checkpoint: Mapping[str, Any]) -> None:
        self._optimizer.load_state_dict(checkpoint["optimizer_states"][0])

    def _whole_state(self, module: nn.Module) -> dict[str, Tensor]:
        copies: dict[int, Tensor] = {}  # tied weights stay tied
        state = module.state_dict(keep_vars=True)
        for weight in state.values():
            if id(weight) not in copies:
                with deepspeed.zero.GatheredParameters([weight], enabled=self.zero_stage_3):
                    copies[id(weight)] = weight.detach().to("cpu", copy=True)
        return {name: copies[id(weight)] for name, weight in state.items()}
