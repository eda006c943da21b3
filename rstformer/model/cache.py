"""A decoding cache in which no key or value is reordered, or copied per beam.

A document's beams share one copy of its source keys. They share one store of summary keys too:
each step appends a slot per beam, and a mask says which slots are a beam's own history.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

FIRST_CAPACITY = 64  # steps; a full store doubles


class DecodingCache:
    is_compileable = False  # `generate` asks

    def __init__(self) -> None:
        self.source: dict[int, list[tuple[Tensor, Tensor]]] = {}
        """Per layer and document: keys and values [1, H, T, K]."""
        self._stores: dict[int, Tensor] = {}
        """Per layer: [2, B, H, capacity, K], filled step by step and, within a step, beam by beam."""
        self._history: Tensor | None = None
        """[B, beams, capacity]: whether a slot belongs to the beam's history."""
        self._steps = 0

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return self._steps

    def reorder_cache(self, beam_idx: Tensor) -> None:
        if self._history is not None:
            self._history = self._history.flatten(0, 1).index_select(0, beam_idx).view_as(self._history)

    def advance(self, is_token: Tensor, whole: bool = False) -> tuple[Tensor, Tensor]:
        """Open slots for new tokens [B, beams, L]; return what they may see, [B, 1, L * beams, slots], and the slots.

        With `whole`, that mask covers the unused slots too, so its shape seldom changes.
        """
        size, beams, steps = is_token.shape
        start, end = self._steps * beams, (self._steps + steps) * beams
        if self._history is None:
            self._history = is_token.new_zeros(size, beams, 0)
        if self._history.shape[2] < end:
            room = max(2 * start, end, FIRST_CAPACITY * beams) - self._history.shape[2]
            self._history = pad(self._history, (0, room))
            self._stores = {layer: pad(store, (0, 0, 0, room)) for layer, store in self._stores.items()}
        slots, visible = torch.arange(start, end, device=is_token.device), []
        for step in range(steps):
            self._history[:, :, start + step * beams :].diagonal(dim1=1, dim2=2).copy_(is_token[:, :, step])
            visible.append(self._history.clone() if step < steps - 1 else self._history)
        self._steps += steps
        return torch.cat(visible, 1)[:, None, :, : None if whole else end], slots

    def extend(self, layer: int, key: Tensor, value: Tensor, slots: Tensor) -> Tensor:
        """Fill the open slots with [B, H, L * beams, K]; return the layer's store."""
        assert self._history is not None, "advance() opens the slots"
        if layer not in self._stores:
            self._stores[layer] = key.new_zeros(2, *key.shape[:2], self._history.shape[2], key.shape[3])
        return self._stores[layer].index_copy_(3, slots, torch.stack([key, value]))
