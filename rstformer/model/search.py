"""The decoding settings that validation, test and `summarize` share."""

from dataclasses import asdict, dataclass

from transformers import GenerationConfig

from rstformer.errors import InputError
from rstformer.model.config import RSTformerConfig

MAX_TARGET_TOKENS = 512


@dataclass
class Decoding:
    """Beam search, with the paper's values.

    Args:
        num_beams: 1 decodes greedily.
        length_penalty: Exponent on a finished summary's length; larger favours longer ones.
        no_repeat_ngram_size: No n-gram of this many tokens occurs twice; 0 allows all.
        min_length: Tokens before a summary may end.
    """

    num_beams: int = 4
    length_penalty: float = 2.0
    no_repeat_ngram_size: int = 3
    min_length: int = 0

    def generation_config(self, model: RSTformerConfig, max_target_tokens: int = MAX_TARGET_TOKENS) -> GenerationConfig:
        if self.num_beams < 1 or self.no_repeat_ngram_size < 0 or not 0 <= self.min_length <= max_target_tokens:
            raise InputError(f"{self} is out of range for summaries of at most {max_target_tokens} tokens")
        settings = asdict(self) | {"early_stopping": True}
        if self.num_beams == 1:
            del settings["length_penalty"], settings["early_stopping"]
        return GenerationConfig(
            **settings,
            max_length=1 + max_target_tokens,  # the decoder's start token counts
            use_cache=True,
            # Labels are "<s> summary </s>", so decoding opens with <s> too, and with exactly one.
            forced_bos_token_id=model.bos_token_id,
            begin_suppress_tokens=[model.bos_token_id],
            forced_eos_token_id=model.eos_token_id,
            bos_token_id=model.bos_token_id,
            eos_token_id=model.eos_token_id,
            pad_token_id=model.pad_token_id,
            decoder_start_token_id=model.decoder_start_token_id,
        )
