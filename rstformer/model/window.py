"""What one document's tokens may attend to, and the discourse factor on each score."""

from dataclasses import dataclass

import torch
from torch import Tensor

from rstformer.errors import InputError
from rstformer.model.config import RSTformerConfig


@dataclass
class Factor:
    """offset + LDD for any pair of tokens, read from the EDU table. No token-level table is ever built."""

    table: Tensor
    """[C * E * (2R + 1)], flat. C is 1 where all heads share one matrix."""
    class_start: Tensor
    """[C]: where each class begins in `table`."""
    row: Tensor
    """[T]: where in its class the query's row would hold EDU 0; negative for a token outside every EDU."""
    column: Tensor
    """[T]: the key's EDU; negative for a token outside every EDU, and for a global one."""
    is_global: Tensor
    offset: Tensor
    replaces_scores: bool
    """The `ldd_only` variant: the factor is the score."""

    def __call__(self, relation_class: Tensor, query: Tensor, key: Tensor) -> Tensor:
        """Indices broadcast. Outside the window the value is arbitrary but finite."""
        row, column = self.row[query], self.column[key]
        index = (self.class_start[relation_class] + row + column).clamp(0, self.table.shape[0] - 1)
        ldd = torch.where((row >= 0) & (column >= 0), self.table[index], 0)
        return torch.where(self.is_global[key], 1, self.offset + ldd)


@dataclass(eq=False)
class Window:
    reach: int
    """Tokens on each side."""
    is_token: Tensor
    """[T]: False where the attention mask hides a position."""
    is_global: Tensor
    """[T]: such a token attends to every token, and every token to it."""
    global_positions: Tensor
    """[G]"""
    factor: Factor | None
    """None for plain LED scores."""


def discourse_factor(config: RSTformerConfig, edu_ids: Tensor, ldd: Tensor, is_global: Tensor) -> Factor | None:
    """edu_ids: [T], -1 outside every EDU. ldd: [C, E, 2R + 1], with p(i, j) at [:, i, R + j - i]."""
    if config.discourse == "none" or not (edu_ids >= 0).any():
        return None  # a document without a parse is read as plain LED, in every variant
    ldd = ldd.float()
    if config.discourse == "untyped":
        ldd = ldd.sum(0, keepdim=True)
    elif config.discourse == "random":
        ldd = _fixed_noise(ldd)
    classes, edus, band = ldd.shape
    if config.encoder_attention_heads % classes:
        raise InputError(f"{config.encoder_attention_heads} heads do not split evenly into {classes} relation classes")
    replaces = config.discourse == "ldd_only"
    return Factor(
        table=ldd.flatten(),
        class_start=torch.arange(classes, device=ldd.device) * edus * band,
        row=torch.where(edu_ids >= 0, edu_ids * (band - 1) + band // 2, -1),
        column=edu_ids.masked_fill(is_global, -1),
        is_global=is_global,
        offset=ldd.new_tensor(0.0 if replaces else config.discourse_offset),
        replaces_scores=replaces,
    )


def _fixed_noise(like: Tensor) -> Tensor:
    """Uniform values with a zero diagonal, hashed from (class, EDU, distance).

    A generator's values would depend on the table's shape, and so on the other documents of a batch.
    """
    relation_class, edu, distance = (torch.arange(size, device=like.device) for size in like.shape)
    distance = distance - len(distance) // 2
    state = (relation_class[:, None, None] * 65_537 + edu[:, None]) * 4_099 + distance + 2_023
    for _ in range(3):
        state = ((state ^ (state >> 16)) * 0x45D9F3B) & 0xFFFFFFFF
    return (state >> 8) / 2**24 * (distance != 0)
