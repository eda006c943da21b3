"""Sliding-window attention as three Triton kernels: the path on CUDA. No score ever reaches memory."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from rstformer.model import kernels
from rstformer.model.window import Factor, Window

GROUP = 128  # queries whose factors cover the same keys; every block size divides it
_ALIGNMENT = kernels.ALIGNMENT.value


class Blocks(NamedTuple):
    own: int
    """A program's tokens."""
    step: int
    """The other side's tokens in each turn of its loop."""
    warps: int
    stages: int


BLOCKS = {
    kernels.forward: Blocks(128, 64, 8, 2),
    kernels.backward_queries: Blocks(128, 64, 8, 2),
    kernels.backward_keys: Blocks(128, 64, 8, 2),
}
SMALL_BLOCKS = Blocks(32, 32, 4, 1)  # for float32, whose tiles would not fit in shared memory


class FusedAttention:
    """Built once per document and shared by the layers."""

    def __init__(self, window: Window) -> None:
        self.window, self.length = window, len(window.is_token)
        self._is_local = pad(window.is_token & ~window.is_global, (0, -self.length % GROUP)).int()
        self._factors: tuple[Tensor, Tensor] | None = None

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """All [T, H, K]. Rows of global tokens are the caller's to replace."""
        return _Attend.apply(query.contiguous(), key.contiguous(), value.contiguous(), self)

    def _spread(self, factor: Factor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """The factor as [C, runs, keys], and where each query's row would hold key 0.

        A run is the queries of one EDU within one group. With a value per key, the kernels load whole vectors.
        """
        margin = -(-self.window.reach // GROUP) * GROUP
        queries = torch.arange(len(self._is_local), device=factor.row.device)
        row, first_key = factor.row[queries.clamp(max=self.length - 1)], queries // GROUP * GROUP - margin
        opens = (row != row.roll(1)) | (queries % GROUP == 0)
        leaders, width = queries[opens][:, None], GROUP + 2 * margin
        keys = (first_key[leaders] + torch.arange(width, device=row.device)).clamp(0, self.length - 1)
        classes = torch.arange(len(factor.class_start), device=row.device)[:, None, None]
        starts = ((opens.cumsum(0) - 1) * width - first_key) // _ALIGNMENT
        return factor(classes, leaders, keys).to(dtype), starts.int()

    def blocks(self, kernel: Any, query: Tensor) -> Blocks:
        return BLOCKS[kernel] if query.itemsize == 2 else SMALL_BLOCKS

    def launch(self, kernel: Any, query: Tensor, *tensors: Tensor) -> None:
        window, factor, (_, heads, size) = self.window, self.window.factor, query.shape
        factors, starts, mode = query[:1], self._is_local, kernels.PLAIN  # stand-ins that are never read
        if factor is not None:
            if self._factors is None:
                # In bfloat16, 1 + LDD would lose every probability below 0.004.
                self._factors = self._spread(factor, torch.float32 if query.itemsize == 4 else torch.float16)
            (factors, starts), mode = self._factors, kernels.REPLACED if factor.replaces_scores else kernels.SCALED
        blocks = self.blocks(kernel, query)
        with torch.cuda.device_of(query):
            kernel[-(-self.length // blocks.own), heads](
                *(query, *tensors, self._is_local, window.global_positions, factors, starts),
                *(self.length, len(window.global_positions), factors.stride(0) // _ALIGNMENT),
                *(len(factors), heads, size, window.reach, mode.value, blocks.own, blocks.step),
                num_warps=blocks.warps,
                num_stages=blocks.stages,
            )


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, value: Tensor, attention: FusedAttention) -> Tensor:
        out, log_totals = torch.empty_like(query), query.new_empty(query.shape[1], len(query), dtype=torch.float32)
        attention.launch(kernels.forward, query, key, value, out, log_totals)
        ctx.save_for_backward(query, key, value, out, log_totals)
        ctx.attention = attention
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        query, key, value, out, log_totals = ctx.saved_tensors
        attention: FusedAttention = ctx.attention
        positions, d_out = attention.window.global_positions, d_out.contiguous()
        d_query, d_both = torch.empty_like(query), query.new_empty(2, *query.shape)
        blocks = -(-len(query) // attention.blocks(kernels.backward_queries, query).own)
        d_globals = log_totals.new_empty(blocks, 2, len(positions), *query.shape[1:])
        shared = (log_totals, d_out, torch.empty_like(log_totals))
        attention.launch(kernels.backward_queries, query, key, value, out, *shared, d_query, d_globals)
        attention.launch(kernels.backward_keys, query, key, value, *shared, *d_both)
        d_key, d_value = d_both.index_copy_(1, positions, d_globals.sum(0).to(query.dtype))
        return d_query, d_key, d_value, None
