"""The slow, obvious encoder: dense [T, T] attention, written from the method's definition."""

import torch
from torch.nn.functional import gelu

from rstformer.model.config import RSTformerConfig
from rstformer.model.window import Window, discourse_factor

CLASSES = 4


def token_ldd(edu_ids, dense_ldd):
    """[C, T, T] from [C, E, E]: a token takes its EDU's values, and one outside every EDU has none."""
    inside = edu_ids >= 0
    return dense_ldd[:, edu_ids][:, :, edu_ids] * (inside[:, None] & inside)


def dense_attention(
    query, key, value, reach, is_token, is_global, ldd=None, variant="typed", offset=1.0, rows=slice(None)
):
    """Local attention for the given rows of [T, H, K] inputs. ldd: [C, T, T], or None without a parse."""
    length, heads, size = query.shape
    scores = torch.einsum("ihk,jhk->hij", query[rows], key) / size**0.5
    if ldd is not None and variant != "none":
        per_head = ldd[:, rows].sum(0) if variant == "untyped" else ldd[:, rows].repeat_interleave(heads // CLASSES, 0)
        guided = per_head.expand_as(scores) if variant == "ldd_only" else scores * (offset + per_head)
        scores = torch.where(is_global, scores, guided)
    position = torch.arange(length, device=query.device)
    visible = (((position[rows, None] - position).abs() <= reach) | is_global) & is_token
    return torch.einsum("hij,jhk->ihk", scores.masked_fill(~visible, -1e30).softmax(-1), value)


def dense_encoder(model, input_ids, is_global, ldd):
    """One unpadded document through the model's own weights."""
    config, encoder = model.config, model.led.encoder
    heads, everything = (config.encoder_attention_heads, -1), torch.ones_like(is_global)
    positions = encoder.embed_positions.weight[: len(input_ids)]
    states = encoder.layernorm_embedding(encoder.embed_tokens(input_ids) + positions)
    for layer, window in zip(encoder.layers, config.attention_window, strict=True):
        own = layer.self_attn.longformer_self_attn
        local = [project(states).unflatten(1, heads) for project in (own.query, own.key, own.value)]
        wide = [project(states).unflatten(1, heads) for project in (own.query_global, own.key_global, own.value_global)]
        mixed = torch.where(
            is_global[:, None, None],
            dense_attention(*wide, len(states), everything, is_global),
            dense_attention(*local, window // 2, everything, is_global, ldd, config.discourse, config.discourse_offset),
        )
        states = layer.self_attn_layer_norm(states + layer.self_attn.output(mixed.flatten(1)))
        states = layer.final_layer_norm(states + layer.fc2(gelu(layer.fc1(states))))
    return states


def banded(dense_ldd):
    """[C, E, E] -> the model's [C, E, 2R + 1] table, with R = E."""
    edus = dense_ldd.shape[1]
    table = dense_ldd.new_zeros(CLASSES, edus, 2 * edus + 1)
    for i in range(edus):
        table[:, i, edus - i : 2 * edus - i] = dense_ldd[:, i]
    return table


def random_discourse(length, edus):
    """EDU ids with a special token at each end, and a dense LDD with a zero diagonal."""
    edu_ids = torch.randint(edus, (length,)).sort().values
    edu_ids[0] = edu_ids[-1] = -1
    return edu_ids, torch.rand(CLASSES, edus, edus) * (1 - torch.eye(edus))


def window_of(variant, reach, is_token, is_global, edu_ids, dense_ldd, offset=1.0, heads=8):
    config = RSTformerConfig(discourse=variant, discourse_offset=offset, encoder_attention_heads=heads)
    factor = discourse_factor(config, edu_ids, banded(dense_ldd), is_global)
    return Window(reach, is_token, is_global, is_global.nonzero()[:, 0], factor)


def noise(edus):
    """The `random` variant's values as a dense LDD, read through one token per EDU."""
    ids, nothing = torch.arange(edus), torch.zeros(edus, dtype=torch.bool)
    factor = window_of("random", 1, ~nothing, nothing, ids, torch.zeros(4, edus, edus), offset=0.0).factor
    return factor(torch.arange(4)[:, None, None], ids[:, None], ids)


def attention_case(variant, length, reach, global_count, offset=1.0, holes=0, edus=12, heads=8):
    """A window, and the reference as a function of query, key and value."""
    edu_ids, ldd = random_discourse(length, edus)
    is_token, is_global = torch.ones(length, dtype=torch.bool), torch.zeros(length, dtype=torch.bool)
    order = torch.randperm(length)
    is_global[order[:global_count]] = True
    is_token[order[global_count + 1 :][:holes]] = False
    by_token = token_ldd(edu_ids, noise(edus) if variant == "random" else ldd)
    window = window_of(variant, reach, is_token, is_global, edu_ids, ldd, offset, heads)
    return window, lambda *qkv, **rows: dense_attention(
        *qkv, reach, is_token, is_global, by_token, variant, offset, **rows
    )
