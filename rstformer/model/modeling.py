"""RSTformer: LED's weights, with discourse in the encoder's attention."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint
from transformers import (
    AutoConfig,
    BartForConditionalGeneration,
    GenerationConfig,
    LEDConfig,
    LEDForConditionalGeneration,
)
from transformers.generation.utils import ALL_CACHE_NAMES
from transformers.modeling_outputs import Seq2SeqLMOutput

from rstformer.errors import InputError
from rstformer.model.bart import stretched_config, stretched_weights
from rstformer.model.cache import DecodingCache
from rstformer.model.config import RSTformerConfig
from rstformer.model.decoder import Decoder, DecoderLayer
from rstformer.model.encoder import Encoder, EncoderLayer, SelfAttention, refuse_introspection
from rstformer.model.sublayers import DecodingLinear, token_losses

CACHE = ALL_CACHE_NAMES[0]  # "past_key_values" in transformers 5.17, "cache" in 5.27
_HUB_OPTIONS = ("cache_dir", "revision", "token", "subfolder", "local_files_only", "force_download")
# Zero in LED's published configurations. The fused paths have no place for them.
UNSUPPORTED_DROPOUT = ("attention_dropout", "encoder_layerdrop", "decoder_layerdrop")
_OURS: dict[type, type] = {
    ours.__bases__[0]: ours for ours in (Encoder, EncoderLayer, SelfAttention, Decoder, DecoderLayer)
}


def backbone_config(name: str | Path, **hub: Any) -> tuple[RSTformerConfig, bool]:
    """The configuration that a checkpoint has as an RSTformer, and whether it is a BART. Loads no weights."""
    config = AutoConfig.from_pretrained(name, **hub)
    if config.model_type == "bart":
        return stretched_config(config), True
    if not isinstance(config, LEDConfig):
        raise InputError(f"{name} is a {config.model_type} model; RSTformer needs an LED, a BART or its own export")
    return RSTformerConfig.from_led(config), False


class RSTformer(LEDForConditionalGeneration):
    config: RSTformerConfig
    config_class = RSTformerConfig

    def __init__(self, config: LEDConfig) -> None:
        config = config if isinstance(config, RSTformerConfig) else RSTformerConfig.from_led(config)
        config.check()
        super().__init__(config)
        # The library builds and names the weights; only the forward methods are ours.
        for module in self.modules():
            module.__class__ = _OURS.get(type(module), type(module))
        for module in (*self.led.decoder.modules(), self.lm_head):
            if type(module) is torch.nn.Linear:
                module.__class__ = DecodingLinear

    @classmethod
    def from_pretrained(cls, name: str | Path, **options: Any) -> "RSTformer":  # type: ignore[override]
        """Load an LED, an RSTformer export, or a BART, which is stretched to 16,384 positions.

        Options that name a field of `RSTformerConfig`, such as `discourse="typed"`, replace it.
        """
        hub = {key: options[key] for key in _HUB_OPTIONS if key in options}
        config, is_bart = backbone_config(name, **hub)
        fields = {key: options.pop(key) for key in list(options) if key != "dtype" and hasattr(config, key)}
        config = RSTformerConfig.from_led(options.pop("config", config), **fields)
        config.check()
        if not is_bart:
            return super().from_pretrained(name, config=config, **options)
        bart = BartForConditionalGeneration.from_pretrained(name, **options)
        weights = stretched_weights(bart.state_dict(), config.max_encoder_position_embeddings)
        return cls.from_weights(config, weights, bart.generation_config)

    @classmethod
    def from_weights(
        cls, config: RSTformerConfig, weights: dict[str, Tensor], decoding: GenerationConfig
    ) -> "RSTformer":
        """A model around these very tensors, with no initialisation and no copy."""
        loaded: Any = super().from_pretrained(None, config=config, state_dict=weights, output_loading_info=True)
        model, report = loaded
        if report["missing_keys"]:
            raise InputError(f"the weights lack {min(report['missing_keys'])}")
        model.generation_config = decoding
        return model

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        decoder_attention_mask: Tensor | None = None,
        encoder_outputs: Any = None,
        global_attention_mask: Tensor | None = None,
        edu_ids: Tensor | None = None,
        ldd: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        labels: Tensor | None = None,
        use_cache: bool | None = None,
        **options: Any,
    ) -> Seq2SeqLMOutput:
        """LED's arguments, and two more.

        edu_ids: [B, T], each token's EDU; -1 for none. A row without any EDU is read as plain LED.
        ldd: [B, C, E, 2R + 1], with p(i, j) at [b, class, i, R + j - i].
        Without a `global_attention_mask`, each document's first token is global.
        """
        refuse_introspection(options)
        if self.training and (used := [name for name in UNSUPPORTED_DROPOUT if getattr(self.config, name)]):
            raise InputError(f"RSTformer does not train with {used[0]}; load it with {used[0]}=0")
        if decoder_input_ids is None:
            targets = input_ids if labels is None else labels
            if targets is None:
                raise InputError("give labels or decoder_input_ids")
            decoder_input_ids = self.prepare_decoder_input_ids_from_labels(targets)
        with self._sparse_lookups():
            if encoder_outputs is None:
                encoder_outputs = self.led.encoder(
                    input_ids, attention_mask, global_attention_mask, edu_ids, ldd, inputs_embeds
                )
            cache = options.get(CACHE)
            if cache is None and use_cache and labels is None:
                cache = DecodingCache()
            states = self.led.decoder(
                decoder_input_ids, decoder_attention_mask, encoder_outputs[0], attention_mask, cache
            )
        logits = self.lm_head(states)
        if self.final_logits_bias.any():  # all zero in the published LEDs and BARTs
            logits = logits + self.final_logits_bias
        loss = None if labels is None else token_losses(logits, labels).sum() / (labels >= 0).sum()
        return Seq2SeqLMOutput(loss=loss, logits=logits, encoder_last_hidden_state=encoder_outputs[0], **{CACHE: cache})

    @contextmanager
    def _sparse_lookups(self) -> Iterator[None]:
        """The tied output layer gives the embeddings a dense gradient, so the lookups need not each fill another."""
        tables = (self.led.encoder.embed_tokens, self.led.decoder.embed_tokens)
        tied = [table for table in tables if table.weight is self.lm_head.weight and table.weight.is_cpu]
        for table in tied:
            table.sparse = True
        try:
            yield
        finally:
            for table in tied:
                table.sparse = False

    def checkpoint_layers(self, enable: bool = True) -> None:
        """Gradient checkpointing, whose public method has different names in transformers 5.17 and 5.27."""
        self._set_gradient_checkpointing(enable, partial(checkpoint, use_reentrant=False))

    def _prepare_cache_for_generation(self, generation_config: Any, model_kwargs: Any, *_: Any, **__: Any) -> Any:
        if generation_config.use_cache is not False and model_kwargs.get(CACHE) is None:
            model_kwargs[CACHE] = DecodingCache()

    def _expand_inputs_for_generation(  # type: ignore[override]
        self, input_ids: torch.LongTensor, expand_size: int = 1, is_encoder_decoder: bool = True, **inputs: Any
    ) -> tuple[Tensor, dict[str, Any]]:
        """Repeat only the decoder's inputs per beam: the beams share the source."""
        if inputs.get("decoder_attention_mask") is not None:
            inputs["decoder_attention_mask"] = inputs["decoder_attention_mask"].repeat_interleave(expand_size, 0)
        return input_ids.repeat_interleave(expand_size, 0), inputs
