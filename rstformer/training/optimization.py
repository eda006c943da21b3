"""The paper's recipe: NoisyTune, then Adafactor under a cosine schedule."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

EPSILON, DECAY_RATE = 1e-30, -0.8  # Shazeer and Stern's (2018), as in transformers
CPU_STACK, GPU_STACK = 1, 2**26  # elements updated at once, but at least one weight; a CPU gains more from its cache


@torch.no_grad()
def noisy_tune(model: nn.Module, strength: float, seed: int) -> None:
    """W += U(-strength / 2, strength / 2) * std(W) per weight, seeded alike on every rank."""
    generator = torch.Generator().manual_seed(seed)
    for weight in model.parameters():
        if strength and weight.numel() > 1:
            noise = torch.rand(weight.shape, generator=generator).sub_(0.5).to(weight)
            weight.add_(noise, alpha=strength * weight.std().item())


def weight_groups(model: nn.Module, weight_decay: float) -> list[dict[str, Any]]:
    """One group per weight: DeepSpeed flattens each group, and Adafactor needs every matrix's own shape."""
    return [{"params": [w], "weight_decay": weight_decay if w.ndim > 1 else 0.0} for w in model.parameters()]


class Adafactor(torch.optim.Optimizer):
    """The update and the state of transformers' Adafactor with `scale_parameter=False, relative_step=False`.

    The library allocates several copies of each weight, and launches some twenty kernels for it.
    Here there is one copy, and a GPU updates the weights of one shape together.
    """

    def __init__(self, groups: list[dict[str, Any]], learning_rate: float, beta1: float | None = None) -> None:
        super().__init__(groups, {"lr": learning_rate, "beta1": beta1, "weight_decay": 0.0})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        alike: dict[tuple[Any, ...], list[Tensor]] = defaultdict(list)
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    step = self.state[weight]["step"] = self.state[weight].get("step", 0) + 1
                    alike[weight.shape, step, group["lr"], group["weight_decay"], group["beta1"]].append(weight)
        for (shape, *settings), weights in alike.items():
            size = max(1, (CPU_STACK if weights[0].is_cpu else GPU_STACK) // shape.numel())
            for start in range(0, len(weights), size):
                self._update(weights[start : start + size], *settings)
        return loss

    @torch.no_grad()
    def _update(self, weights: list[Any], step: int, rate: float, weight_decay: float, beta1: float | None) -> None:
        gradients = _stacked([weight.grad for weight in weights]).float()
        squares, share = gradients.square(), step**DECAY_RATE
        if gradients.ndim > 2:
            rows = self._averaged(weights, "exp_avg_sq_row", squares.mean(-1) + EPSILON, share)
            columns = self._averaged(weights, "exp_avg_sq_col", squares.mean(-2) + EPSILON, share)
            by_row = (rows / rows.mean(-1, keepdim=True)).rsqrt_()[..., None]
            update = torch.mul(gradients, by_row, out=squares).mul_(columns.rsqrt()[..., None, :])
        else:
            update = self._averaged(weights, "exp_avg_sq", squares + EPSILON, share).rsqrt().mul_(gradients)
        # Each update is clipped to a root mean square of 1.
        norms = torch.linalg.vector_norm(update, dim=tuple(range(1, update.ndim)), keepdim=True)
        update.mul_(rate / (norms / weights[0].numel() ** 0.5).clamp_(min=1))
        if beta1 is not None:
            update = self._averaged(weights, "exp_avg", update, 1 - beta1)
        if weight_decay:
            torch._foreach_add_(weights, weights, alpha=-weight_decay * rate)
        torch._foreach_sub_(weights, update.unbind())

    def _averaged(self, weights: list[Tensor], name: str, values: Tensor, share: float) -> Tensor:
        """Move each weight's running average of that name towards its row of `values`; return them all."""
        states = [self.state[weight] for weight in weights]
        if name in states[0]:
            averages = _stacked([state[name] for state in states]).to(values).lerp_(values, share)
        else:
            averages = values * share
        for state, average in zip(states, averages.unbind(), strict=True):
            state[name] = average
        return averages


def _stacked(tensors: list[Tensor]) -> Tensor:
    return torch.stack(tensors) if len(tensors) > 1 else tensors[0][None]
