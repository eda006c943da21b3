"""Stretch a BART into an LED, the way LED itself was made."""

import re

from torch import Tensor
from transformers import BartConfig, LEDConfig

from rstformer.errors import InputError
from rstformer.model.config import RSTformerConfig

WINDOW = 1024
POSITION_OFFSET = 2  # BART never uses the first two rows of its position tables
_COPIED = (
    "vocab_size d_model encoder_layers encoder_ffn_dim encoder_attention_heads decoder_layers decoder_ffn_dim"
    " decoder_attention_heads activation_function dropout init_std tie_word_embeddings"
    " pad_token_id bos_token_id eos_token_id decoder_start_token_id"
)
_PROJECTIONS = {"q": "query", "k": "key", "v": "value"}


def stretched_config(bart: BartConfig) -> RSTformerConfig:
    if bart.scale_embedding:
        raise InputError("this BART scales its embeddings, which LED cannot do")
    return RSTformerConfig(
        **{name: getattr(bart, name) for name in _COPIED.split()},
        max_encoder_position_embeddings=LEDConfig().max_encoder_position_embeddings,
        max_decoder_position_embeddings=bart.max_position_embeddings,
        attention_window=WINDOW,
    )


def stretched_weights(bart: dict[str, Tensor], positions: int) -> dict[str, Tensor]:
    """Tile the encoder's position table to `positions` rows, and copy the global projections from the local ones."""
    led = {}
    for bart_name, weight in bart.items():
        name = re.sub(r"^model\.", "led.", bart_name)
        if name == "led.encoder.embed_positions.weight":
            table = weight[POSITION_OFFSET:]
            led[name] = table.repeat(-(-positions // len(table)), 1)[:positions].clone()
        elif name == "led.decoder.embed_positions.weight":
            led[name] = weight[POSITION_OFFSET:].clone()
        elif match := re.fullmatch(r"(led\.encoder\..*\.self_attn)\.(\w+)_proj\.(\w+)", name):
            attention, projection, part = match.groups()
            if projection == "out":
                led[f"{attention}.output.{part}"] = weight
            else:
                local = f"{attention}.longformer_self_attn.{_PROJECTIONS[projection]}"
                led[f"{local}.{part}"], led[f"{local}_global.{part}"] = weight, weight.clone()
        else:
            led[name] = weight
    return led
