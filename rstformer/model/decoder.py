"""LED's decoder with fused attention, where all beams of a document read its source at once.

States are [B, L * beams, D]: a document's beams stand side by side as further queries.
"""

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers.models.led.modeling_led import LEDDecoder, LEDDecoderAttention, LEDDecoderLayer

from rstformer.errors import InputError
from rstformer.model.cache import DecodingCache
from rstformer.model.sublayers import dropout, feed_forward


def _heads(attention: LEDDecoderAttention, states: Tensor) -> Tensor:
    """[B, L, D] -> [B, H, L, K]"""
    return states.unflatten(2, (attention.num_heads, attention.head_dim)).transpose(1, 2)


class DecoderLayer(LEDDecoderLayer):
    def forward(self, states: Tensor, visible: Tensor | None, store: DecodingCache | None, *sources: Tensor) -> Tensor:
        """visible: the self-attention mask, or None for a plain causal one. sources: each document's [T, D]."""
        own, cross, index = self.self_attn, self.encoder_attn, self.self_attn.layer_idx or 0

        query, key, value = (_heads(own, project(states)) for project in (own.q_proj, own.k_proj, own.v_proj))
        if store is not None:
            key, value = store.extend(index, key, value)
        mixed = scaled_dot_product_attention(query, key, value, visible, is_causal=visible is None)
        update = own.out_proj(mixed.transpose(1, 2).flatten(2))
        states = self.self_attn_layer_norm(states + dropout(update, self.dropout, self.training))

        projected = store.source.get(index) if store is not None else None
        if projected is None:
            projected = [(_heads(cross, cross.k_proj(s[None])), _heads(cross, cross.v_proj(s[None]))) for s in sources]
            if store is not None:
                # Decoding is bound by reading these, so each head's rows are laid out in one run.
                projected = store.source[index] = [(k.contiguous(), v.contiguous()) for k, v in projected]
        queries = _heads(cross, cross.q_proj(states)).split(1)
        mixed = torch.cat([scaled_dot_product_attention(q, *kv) for q, kv in zip(queries, projected, strict=True)])
        update = cross.out_proj(mixed.transpose(1, 2).flatten(2))
        states = self.encoder_attn_layer_norm(states + dropout(update, self.dropout, self.training))
        return feed_forward(self, states)


class Decoder(LEDDecoder):
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None,
        encoded: Tensor,
        source_mask: Tensor | None,
        store: DecodingCache | None,
    ) -> Tensor:
        """input_ids: [B * beams, L], the tokens not yet in the cache. encoded: [B, T, D]. Returns [B * beams, L, D]."""
        size, steps = len(encoded), input_ids.shape[1]
        beams, past = len(input_ids) // size, store.get_seq_length() if store is not None else 0
        if past + steps > self.max_target_positions:
            raise InputError(f"the summary has {past + steps} tokens; this model has {self.max_target_positions}")
        states = self.layernorm_embedding(self.embed_tokens(input_ids) + self.embed_positions(input_ids.shape, past))
        states = dropout(states, self.dropout, self.training).unflatten(0, (size, beams)).transpose(1, 2).flatten(1, 2)

        visible = None
        if store is not None or beams > 1 or attention_mask is not None:
            is_token = torch.ones_like(input_ids) if attention_mask is None else attention_mask[:, -steps:]
            visible = (store or DecodingCache()).advance(is_token.bool().view(size, beams, steps))
        sources = []
        if store is None or not store.source:
            # Cross-attention knows no positions, so hidden tokens are simply left out.
            sources = list(encoded)
            if source_mask is not None and not source_mask.all():
                sources = [source[mask] for source, mask in zip(sources, source_mask.bool(), strict=True)]
        for layer in self.layers:
            states = layer(states, visible, store, *sources)
        return states.unflatten(1, (steps, beams)).transpose(1, 2).flatten(0, 1)
