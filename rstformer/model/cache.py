"""A decoding cache in which no key or value is reordered, or copied per beam.

A document's beams share one copy of its source keys. They share one store of summary keys too:
each step appends a slot per beam, and a mask says which slots are a beam's own history.
"""

import torch
from torch import Tensor

FIRST_CAPACITY = 64  # steps; a full store doubles


class DecodingCache:
    is_compileable = False  # `generate` asks

    def __init__(self) -> None:
        self.source: dict[int, list[tuple[Tensor, Tensor]]] = {}
        """Per layer and document: keys and values [1, H, T, K]."""
        self._stores: dict[int, Tensor] = {}
        """Per layer: [2, B, H, capacity, K], filled step by step and, within a step, beam by beam."""
        self._history: Tensor | None = None
        """[B, beams, slots]: whether a slot belongs to the beam's history."""
        self._steps = 0

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return self._steps

    def reorder_cache(self, beam_idx: Tensor) -> None:
        if self._history is not None:
            self._history = self._history.flatten(0, 1)[beam_idx].view_as(self._history)

    def advance(self, is_token: Tensor) -> Tensor:
        """Open slots for new tokens [B, beams, L]; return what they may see, [B, 1, L * beams, slots]."""
        size, beams, steps = is_token.shape
        if self._history is None:
            self._history = is_token.new_zeros(size, beams, 0)
        slot = torch.arange(steps * beams, device=is_token.device)
        own_past = (slot % beams == slot[:, None] % beams) & (slot <= slot[:, None])
        new = own_past & is_token.mT.reshape(size, 1, -1)
        visible = torch.cat([self._history.repeat(1, steps, 1), new], 2)
        self._history, self._steps = visible[:, -beams:], self._steps + steps
        return visible[:, None]

    def extend(self, layer: int, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Fill the open slots with [B, H, L * beams, K]; return all keys and values so far."""
        assert self._history is not None, "advance() opens the slots"
        _, beams, end = self._history.shape
        start, store = end - key.shape[2], self._stores.get(layer)
        if store is None or store.shape[3] < end:
            grown = key.new_empty(2, *key.shape[:2], max(2 * start, end, FIRST_CAPACITY * beams), key.shape[3])
            if store is not None:
                grown[:, :, :, :start] = store[:, :, :, :start]
            store = self._stores[layer] = grown
        store[0, :, :, start:end], store[1, :, :, start:end] = key, value
        return store[0, :, :, :end], store[1, :, :, :end]
