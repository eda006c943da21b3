"""The paper's recipe: NoisyTune, then Adafactor under a cosine schedule."""

import torch
from torch import nn
from transformers import Adafactor


@torch.no_grad()
def noisy_tune(model: nn.Module, strength: float, seed: int) -> None:
    """W += U(-strength / 2, strength / 2) * std(W) per weight, seeded alike on every rank."""
    generator = torch.Generator().manual_seed(seed)
    for weight in model.parameters():
        if strength and weight.numel() > 1:
            noise = torch.rand(weight.shape, generator=generator).sub_(0.5).to(weight)
            weight.add_(noise, alpha=strength * weight.std().item())


def adafactor(model: nn.Module, learning_rate: float, weight_decay: float, beta1: float | None) -> Adafactor:
    """One group per weight: DeepSpeed flattens each group, and Adafactor needs every matrix's own shape."""
    groups = [{"params": [w], "weight_decay": weight_decay if w.ndim > 1 else 0.0} for w in model.parameters()]
    # By default the library would multiply the rate by each weight's size, or choose a rate of its own.
    return Adafactor(groups, lr=learning_rate, beta1=beta1, scale_parameter=False, relative_step=False)
