"""LED's encoder with discourse-scaled attention, on a batch packed without its padding."""

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers.modeling_outputs import BaseModelOutput
from transformers.models.led.modeling_led import LEDEncoder, LEDEncoderLayer, LEDEncoderSelfAttention

from rstformer.errors import InputError
from rstformer.model.config import RSTformerConfig
from rstformer.model.sublayers import dropout, feed_forward
from rstformer.model.tiled import TiledAttention
from rstformer.model.window import Window, discourse_factor


class Document(NamedTuple):
    window: Window
    attend: Callable[[Tensor, Tensor, Tensor], Tensor]
    """softmax(S * (offset + LDD)) V within the window."""


class SelfAttention(LEDEncoderSelfAttention):
    def forward(self, states: Tensor, document: Document) -> Tensor:  # type: ignore[override]
        """[T, D] -> [T, D]"""
        heads = (self.num_heads, self.head_dim)
        query, key, value = (project(states).unflatten(1, heads) for project in (self.query, self.key, self.value))
        local = document.attend(query, key, value)
        rows = self._global_rows(states, document.window).to(local.dtype)
        return local.index_copy(0, document.window.global_positions, rows).flatten(1)

    def _global_rows(self, states: Tensor, window: Window) -> Tensor:
        """[G, H, K]: global tokens attend to all tokens, unscaled, through their own three projections.

        The key and value matrices are applied on the side of the few queries, not to all T states.
        """
        heads = (self.num_heads, self.head_dim)
        query = self.query_global(states[window.global_positions]).unflatten(1, heads) * self.head_dim**-0.5
        probe = torch.einsum("ghk,hkd->ghd", query, self.key_global.weight.unflatten(0, heads))
        scores = probe @ states.T + (query * self.key_global.bias.view(heads)).sum(-1, keepdim=True)
        mixed = scores.masked_fill(~window.is_token, -torch.inf).softmax(-1) @ states
        rows = torch.einsum("ghd,hkd->ghk", mixed, self.value_global.weight.unflatten(0, heads))
        return rows + self.value_global.bias.view(heads)


class EncoderLayer(LEDEncoderLayer):
    def forward(self, states: Tensor, documents: list[Document]) -> Tensor:  # type: ignore[override]
        """[N, D] -> [N, D]"""
        attention = self.self_attn
        lengths = [len(document.window.is_token) for document in documents]
        parts = states.split(lengths) if len(lengths) > 1 else [states]  # a split's backward pass copies
        updates = [
            attention.output(attention.longformer_self_attn(part, document))
            for part, document in zip(parts, documents, strict=True)
        ]
        update = torch.cat(updates) if len(updates) > 1 else updates[0]
        return feed_forward(self, self.self_attn_layer_norm(states + dropout(update, self.dropout, self.training)))


class Encoder(LEDEncoder):
    config: RSTformerConfig

    def forward(  # type: ignore[override]
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        global_attention_mask: Tensor | None = None,
        edu_ids: Tensor | None = None,
        ldd: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        **options: Any,
    ) -> BaseModelOutput:
        """The arguments are `RSTformer.forward`'s. States at trailing padding are zero."""
        refuse_introspection(options)
        embedded = self.embed_tokens(input_ids) if inputs_embeds is None else inputs_embeds
        size, width = embedded.shape[:2]
        if width > self.max_source_positions:
            raise InputError(f"the source has {width} tokens; this model has {self.max_source_positions} positions")
        if (edu_ids is None) != (ldd is None):
            raise InputError("edu_ids and ldd go together; Summarizer.encode makes both")
        is_token = embedded.new_ones(size, width, dtype=torch.bool) if attention_mask is None else attention_mask.bool()
        if global_attention_mask is None:
            global_attention_mask = is_token.cumsum(1) == 1
        is_global = global_attention_mask.bool() & is_token
        lengths = unpadded_lengths(is_token)

        documents: dict[int, list[Document]] = {reach: [] for reach in self.config.reaches()}
        for b, length in enumerate(lengths):
            tokens, global_tokens, factor = is_token[b, :length], is_global[b, :length], None
            if edu_ids is not None and ldd is not None:
                factor = discourse_factor(self.config, edu_ids[b, :length], ldd[b], global_tokens)
            for reach, listed in documents.items():
                window = Window(reach, tokens, global_tokens, global_tokens.nonzero()[:, 0], factor)
                listed.append(self.document(window))

        states = embedded + self.embed_positions(embedded.shape)
        del embedded
        is_full = min(lengths) == width
        states = (
            states.flatten(0, 1) if is_full else torch.cat([row[:n] for row, n in zip(states, lengths, strict=True)])
        )
        states = dropout(self.layernorm_embedding(states), self.dropout, self.training)
        for layer, reach in zip(self.layers, self.config.reaches(), strict=True):
            states = layer(states, documents[reach])
        if is_full:
            return BaseModelOutput(states.view(size, width, -1))
        padded = pad_sequence(list(states.split(lengths)), batch_first=True)
        return BaseModelOutput(torch.nn.functional.pad(padded, (0, 0, 0, width - max(lengths))))

    def document(self, window: Window) -> Document:
        size, device = self.config.d_model // self.config.encoder_attention_heads, window.is_token.device
        if self.config.attention_backend == "auto" and size in (16, 32, 64) and _runs_triton(device):
            from rstformer.model.fused import FusedAttention

            return Document(window, FusedAttention(window))
        return Document(window, TiledAttention(window))


@cache
def _runs_triton(device: torch.device) -> bool:
    """torch brings Triton along on Linux. It needs an Ampere GPU or a later one."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0) and bool(find_spec("triton"))


def unpadded_lengths(is_token: Tensor) -> list[int]:
    """Each row's length up to its last token."""
    lengths = (is_token * torch.arange(1, is_token.shape[1] + 1, device=is_token.device)).amax(1).tolist()
    if 0 in lengths:
        raise InputError(f"row {lengths.index(0)} of the attention mask hides every token")
    return lengths


def refuse_introspection(options: dict[str, Any]) -> None:
    for name in ("output_attentions", "output_hidden_states"):
        if options.get(name):
            raise InputError(f"RSTformer does not support {name}; use a forward hook on the layer that you need")
