"""Sliding-window attention in tiles of queries, for any device. Backward recomputes each tile.

A tile's scores are [H, queries, G + band]: the global keys, then the keys within reach of any of its queries.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from rstformer.model.window import Window

CPU_TILE = 80  # queries, at most; a tile's scores stay in the processor's cache
GPU_TILE = 512  # fewer, larger kernels


class _Tile(NamedTuple):
    queries: slice
    keys: slice
    """In key arrays that begin with G spare slots."""
    factor_rows: Tensor | None
    """[C, runs, G + band]: one row for each run of queries that share an EDU."""
    run_of_query: Tensor | None


class TiledAttention:
    """Built once per document and shared by the layers."""

    def __init__(self, window: Window) -> None:
        self.window = window
        self.globals = len(window.global_positions)
        device, length, reach = window.is_token.device, len(window.is_token), window.reach
        size = CPU_TILE if device.type == "cpu" else GPU_TILE
        size -= (size + 2 * reach + self.globals) % 16  # products are a third faster where rows of scores are aligned
        distance = torch.arange(size + 2 * reach, device=device) - torch.arange(size, device=device)[:, None] - reach
        lowest = torch.finfo(torch.float32).min  # not -inf: a row with no visible key must stay finite
        self._band_mask = (distance.abs() > reach) * lowest
        self._key_mask = (~window.is_token | window.is_global) * lowest
        self._by_head: Tensor | None = None  # scratch space for keys and values; fresh pages cost more than the copy
        self.tiles = [self._tile(start, min(start + size, length)) for start in range(0, length, size)]

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """All [T, H, K]. Rows of global tokens are the caller's to replace."""
        return _Attend.apply(query, key, value, self)

    def _tile(self, start: int, end: int) -> _Tile:
        window, factor = self.window, self.window.factor
        first, last = max(0, start - window.reach), min(len(window.is_token), end + window.reach)
        queries, keys = slice(start, end), slice(first, last + self.globals)
        if factor is None:
            return _Tile(queries, keys, None, None)
        _, run_of_query, sizes = factor.row[queries].unique_consecutive(return_inverse=True, return_counts=True)
        positions = torch.cat([window.global_positions, torch.arange(first, last, device=sizes.device)])
        classes = torch.arange(len(factor.class_start), device=sizes.device)
        rows = factor(classes[:, None, None], (start + sizes.cumsum(0) - 1)[:, None], positions)
        return _Tile(queries, keys, rows, run_of_query)

    def probabilities(
        self, query: Tensor, key: Tensor, value: Tensor
    ) -> Iterator[tuple[_Tile, Tensor, Tensor, Tensor, Tensor, Tensor | None]]:
        """Per tile: its queries, keys and values, softmax(S * factor), and d(scores)/dS as [C, 1, queries, keys]."""
        spare, factor = self.globals, self.window.factor
        dtype = torch.promote_types(query.dtype, torch.float32)
        heads, scale = query.shape[1], query.shape[2] ** -0.5
        if self._by_head is None:
            self._by_head = query.new_empty(2, heads, spare + len(key), key.shape[2], dtype=dtype)
        both = self._by_head
        both[0, :, spare:], both[1, :, spare:] = key.transpose(0, 1), value.transpose(0, 1)
        of_globals = both[:, :, spare + self.window.global_positions]
        for tile in self.tiles:
            # The slots just before the band are spent, so the global keys move there and no band is copied.
            both[:, :, tile.keys.start : tile.keys.start + spare] = of_globals
            keys, values = both[:, :, tile.keys]
            queries = query[tile.queries].transpose(0, 1).to(dtype) * scale
            scores = queries @ keys.mT
            mask, gain = self._mask(tile).to(dtype), None
            if factor is None or tile.factor_rows is None or tile.run_of_query is None:
                scores += mask
            else:
                gain = tile.factor_rows.index_select(1, tile.run_of_query)[:, None].to(dtype)
                if factor.replaces_scores:
                    mask, gain = mask + pad(gain[..., spare:], (spare, 0)), gain.clone()
                    gain[..., spare:] = 0
                by_class = scores.unflatten(0, (len(gain), -1))
                torch.addcmul(mask, by_class, gain, out=by_class)  # S * (offset + LDD), then the masks
            yield tile, queries, keys, values, torch.softmax(scores, -1, out=scores), gain

    def _mask(self, tile: _Tile) -> Tensor:
        first, width = tile.keys.start, tile.keys.stop - tile.keys.start - self.globals
        cut = self.window.reach - (tile.queries.start - first)
        band = self._band_mask[: tile.queries.stop - tile.queries.start, cut : cut + width]
        return pad(torch.minimum(band, self._key_mask[first : first + width]), (self.globals, 0))


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, value: Tensor, attention: TiledAttention) -> Tensor:
        ctx.save_for_backward(query, key, value)
        ctx.attention = attention
        out = torch.empty_like(query)
        with torch.autocast(query.device.type, enabled=False):
            for tile, _, _, values, probabilities, _ in attention.probabilities(query, key, value):
                out[tile.queries] = (probabilities @ values).transpose(0, 1)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        query, key, value = ctx.saved_tensors
        attention: TiledAttention = ctx.attention
        spare, (length, heads, size) = attention.globals, query.shape
        dtype = torch.promote_types(query.dtype, torch.float32)
        d_query = torch.empty_like(query)
        d_both = query.new_zeros(2, spare + length, heads, size, dtype=dtype).transpose(1, 2)
        d_globals = torch.zeros_like(d_both[:, :, :spare])
        with torch.autocast(query.device.type, enabled=False):
            for tile, queries, keys, values, probabilities, gain in attention.probabilities(query, key, value):
                d_tile = d_out[tile.queries].transpose(0, 1).to(dtype)
                d_scores = torch.ops.aten._softmax_backward_data(d_tile @ values.mT, probabilities, -1, dtype)
                if gain is not None:
                    d_scores.unflatten(0, (len(gain), -1)).mul_(gain)
                d_query[tile.queries] = (d_scores @ keys).transpose(0, 1) * size**-0.5
                # The global keys borrow their slots here too; what the slots held is put back.
                d_band = d_both[:, :, tile.keys]
                finished = d_band[:, :, :spare].clone()
                d_band[:, :, :spare] = d_globals
                d_band[0].baddbmm_(d_scores.mT, queries)
                d_band[1].baddbmm_(probabilities.mT, d_tile)
                d_globals = d_band[:, :, :spare].clone()
                d_band[:, :, :spare] = finished
        d_both[:, :, spare + attention.window.global_positions] += d_globals
        d_key, d_value = d_both[:, :, spare:].transpose(1, 2).to(query.dtype)
        return d_query, d_key, d_value, None
