"""The parts that encoder and decoder layers share."""

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint
from transformers.models.led.modeling_led import LEDDecoderLayer, LEDEncoderLayer

CPU_CHUNK = 1024  # tokens; larger intermediates leave the cache, and the allocator maps fresh pages for each


def dropout(states: Tensor, probability: float, training: bool) -> Tensor:
    # On the CPU, F.dropout keeps a float mask for the backward pass; this keeps a boolean one.
    return torch.native_dropout(states, probability, True)[0] if training and probability else states


def feed_forward(layer: LEDEncoderLayer | LEDDecoderLayer, states: Tensor) -> Tensor:
    """The feed-forward sublayer with its residual and norm. states: [..., D]."""

    def narrow(wide: Tensor) -> Tensor:
        return layer.fc2(dropout(layer.activation_fn(wide), layer.activation_dropout, layer.training))

    def sublayer(chunk: Tensor) -> Tensor:
        wide = layer.fc1(chunk)
        # Recomputing the activation spares a layer's largest saved tensor. The product after it is not redone.
        update = checkpoint(narrow, wide, use_reentrant=False) if wide.requires_grad else narrow(wide)
        return layer.final_layer_norm(chunk + dropout(update, layer.dropout, layer.training))

    if states.is_cpu and len(states) > CPU_CHUNK:
        return torch.cat([sublayer(chunk) for chunk in states.split(CPU_CHUNK)])
    return sublayer(states)
