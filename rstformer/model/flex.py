"""Sliding-window attention as one fused FlexAttention kernel: the path on CUDA."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import torch
from torch import Tensor
from torch.nn.attention.flex_attention import BlockMask, flex_attention
from torch.nn.functional import pad

from rstformer.model.window import Window

BLOCK = 128  # FlexAttention's unit of sparsity
MIN_BLOCKS = 2  # the compiler gives a size of 1, and fewer than 128 queries, kernels of their own


@cache
def compiled_flex_attention() -> Callable[..., Tensor]:
    # Everything that differs between documents reaches the kernel as a tensor, so one compilation serves all.
    return torch.compile(flex_attention, dynamic=True)


def _padded(tensor: Tensor, length: int, value: int = 0) -> Tensor:
    return pad(tensor, (0, length - len(tensor)), value=value)


class FlexAttention:
    """Built once per document and shared by the layers."""

    def __init__(self, window: Window, heads: int) -> None:
        device, blocks = window.is_token.device, max(MIN_BLOCKS, -(-len(window.is_token) // BLOCK))
        self.length = length = blocks * BLOCK
        is_token, is_global = _padded(window.is_token, length), _padded(window.is_global, length)
        reach = torch.tensor(window.reach, device=device)

        def visible(_batch: Tensor, _head: Tensor, query: Tensor, key: Tensor) -> Tensor:
            return is_token[key] & (((query - key).abs() <= reach) | is_global[key])

        # Which blocks to visit follows from block positions; the library's builder would test every token pair.
        block = torch.arange(blocks, device=device)
        gap = (block[:, None] - block).abs() * BLOCK
        whole = (gap + BLOCK - 1 <= reach) & is_token.view(blocks, BLOCK).all(1)
        partial = ((gap - BLOCK + 1 <= reach) | is_global.view(blocks, BLOCK).any(1)) & ~whole
        self.block_mask = BlockMask.from_kv_blocks(*_listed(partial), *_listed(whole), BLOCK, visible)

        self.score_mod = None
        if window.factor is not None:
            factor = replace(
                window.factor,
                class_start=window.factor.class_start.repeat_interleave(heads // len(window.factor.class_start)),
                row=_padded(window.factor.row, length, -1),
                column=_padded(window.factor.column, length, -1),
                is_global=is_global,
            )

            def scaled(score: Tensor, _batch: Tensor, head: Tensor, query: Tensor, key: Tensor) -> Tensor:
                if factor.replaces_scores:
                    return torch.where(is_global[key], score, factor(head, query, key))
                return score * factor(head, query, key)

            self.score_mod = scaled

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """All [T, H, K]. Rows of global tokens are the caller's to replace."""
        padded = [pad(x, (0, 0, 0, 0, 0, self.length - len(x))).transpose(0, 1)[None] for x in (query, key, value)]
        out = compiled_flex_attention()(*padded, score_mod=self.score_mod, block_mask=self.block_mask)
        return out[0].transpose(0, 1)[: len(query)]


def _listed(chosen: Tensor) -> tuple[Tensor, Tensor]:
    """For each block of queries, how many key blocks are chosen, and their indices first."""
    order = chosen.int().argsort(dim=1, descending=True, stable=True)
    return chosen.sum(1).int()[None, None], order.int()[None, None]
