"""The parts of the model that work token by token."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.utils.checkpoint import checkpoint
from transformers.models.led.modeling_led import LEDDecoderLayer, LEDEncoderLayer

CPU_CHUNK = 1024  # tokens; larger intermediates leave the cache, and the allocator maps fresh pages for each
LOSS_CHUNK = 64  # the same for rows of logits
FEW_ROWS = 64


class DecodingLinear(torch.nn.Linear):
    """For a beam step's few rows, the CPU's BLAS computes W @ x.T up to three times faster than x @ W.T."""

    def forward(self, states: Tensor) -> Tensor:
        rows = states.reshape(-1, self.in_features)
        if not states.is_cpu or len(rows) > FEW_ROWS or torch.is_grad_enabled():
            return super().forward(states)
        product = (self.weight @ rows.contiguous().T).T.contiguous()
        return (product if self.bias is None else product.add_(self.bias)).view(*states.shape[:-1], -1)


def dropout(states: Tensor, probability: float, training: bool) -> Tensor:
    if not training or not probability:
        return states
    if not states.is_cpu:
        return torch.nn.functional.dropout(states, probability)
    # The CPU's own dropout draws one number per element on one thread, and keeps a float mask for backward.
    # Here one draw decides four elements, and the mask is boolean.
    bits = torch.empty(-(-states.numel() // 4), dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
    keep = bits[: states.numel()].view(states.shape) >= round(probability * 2**16) - 2**15
    return torch.where(keep, states, 0).mul_(1 / (1 - probability))


def token_losses(logits: Tensor, labels: Tensor) -> Tensor:
    """[B, L] cross-entropy; 0 where the label is -100."""
    size = LOSS_CHUNK if logits.is_cpu else labels.numel()
    chunks = zip(logits.flatten(0, 1).split(size), labels.flatten().split(size), strict=True)
    return torch.cat([cross_entropy(*chunk, reduction="none") for chunk in chunks]).view_as(labels)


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
