"""Texts in, summaries out."""

import logging
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from tqdm import trange
from transformers import PreTrainedTokenizerBase

from rstformer.data.encoding import InputEncoder, Source, Tokens
from rstformer.defaults import EVAL_BATCH_SIZE, SUMMARIZER, Variant
from rstformer.discourse.document import Discourse
from rstformer.discourse.parsing import BUILTIN, parse
from rstformer.errors import InputError
from rstformer.hub import load_pretrained, load_tokenizer
from rstformer.model.modeling import RSTformer, backbone_config
from rstformer.model.search import MAX_TARGET_TOKENS, Decoding

log = logging.getLogger(__name__)
PARSED_BEYOND_CUT = 50_000  # characters; text further past the token limit hardly affects the kept part's parse


class Summarizer:
    def __init__(self, model: RSTformer, encoder: InputEncoder, parser: str = BUILTIN) -> None:
        self.model, self.encoder, self.parser = model, encoder, parser

    @classmethod
    def from_pretrained(
        cls,
        name: str | Path = SUMMARIZER,
        discourse: Variant | None = None,
        max_source_tokens: int | None = None,
        device: str | None = None,
    ) -> "Summarizer":
        """Load an export, an LED or a BART, from a folder or the Hugging Face Hub.

        Args:
            name: The folder or Hub name.
            discourse: By default the variant that the checkpoint was trained with; `none` for a plain LED or BART.
            max_source_tokens: By default the length that an export was trained at, else all that the model can read.
            device: By default CUDA where there is one.
        """
        name = str(name)
        if (Path(name) / "run.json").is_file():
            raise InputError(f"{name} is a run folder; make a model of it with `rstformer export {name} OUT_DIR`")
        config, _ = load_pretrained(backbone_config, name)
        config.discourse = discourse or config.discourse
        config.check()
        if max_source_tokens is None:
            max_source_tokens = config.max_source_tokens or config.max_encoder_position_embeddings
        encoder = InputEncoder(load_tokenizer(name), config, max_source_tokens)
        model = load_pretrained(RSTformer.from_pretrained, name, discourse=config.discourse, dtype=torch.float32)
        encoder.config = model.config
        if model.generation_config.max_length is None and model.generation_config.max_new_tokens is None:
            # A checkpoint without decoding settings would stop at transformers' default of 20 tokens.
            longest = min(MAX_TARGET_TOKENS, config.max_decoder_position_embeddings)
            model.generation_config = Decoding().generation_config(config, longest)
        model.generation_config.use_cache = True  # fine-tuned checkpoints are often saved with it off
        parser = BUILTIN if config.discourse_parser == BUILTIN else str(Path(name) / config.discourse_parser)
        return cls(model.to(device or ("cuda" if torch.cuda.is_available() else "cpu")), encoder, parser)

    @property
    def tokenizer(self) -> PreTrainedTokenizerBase:
        return self.encoder.tokenizer

    def __call__(
        self,
        texts: Sequence[str | Discourse],
        batch_size: int = EVAL_BATCH_SIZE,
        progress: bool = False,
        **search: object,
    ) -> list[str]:
        """One summary per text. Keywords of `generate`, such as `num_beams`, replace the saved decoding settings."""
        tokens = self._tokenize(texts)
        order = sorted(range(len(texts)), key=lambda index: -len(tokens[index].ids))
        summaries: dict[int, str] = {}
        half = self.model.device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        for start in trange(
            0, len(order), batch_size, desc="Summarising", unit="batch", disable=None if progress else True
        ):
            chosen = order[start : start + batch_size]
            inputs = self._batch([self._source(texts[index], tokens[index]) for index in chosen])
            with torch.no_grad(), torch.autocast(self.model.device.type, torch.bfloat16, enabled=half):
                summaries |= dict(
                    zip(chosen, self.encoder.decode(self.model.generate(**inputs, **search)), strict=True)
                )
        return [summaries[index] for index in range(len(texts))]

    def encode(self, texts: Sequence[str | Discourse]) -> dict[str, Tensor]:
        """Padded tensors on the model's device, for `model(**inputs)` and `model.generate(**inputs)`."""
        if not texts:
            raise InputError("there is no text to encode")
        return self._batch([self._source(*pair) for pair in zip(texts, self._tokenize(texts), strict=True)])

    def _tokenize(self, texts: Sequence[str | Discourse]) -> list[Tokens]:
        if isinstance(texts, str | Discourse):
            raise InputError("give a list of texts, such as [text]")
        tokenized = []
        for number, item in enumerate(texts, 1):
            text = item.text if isinstance(item, Discourse) else item
            if not text.strip():
                raise InputError(f"text {number} is empty")
            tokenized.append(tokens := self.encoder.tokenize(text))
            if tokens.truncated:
                opening, share = " ".join(text[:200].split())[:40], tokens.ends[-1] / len(text)
                log.warning("%r...: read only its first %d tokens, %.0f%% of it", opening, len(tokens.ids), 100 * share)
        return tokenized

    def _source(self, item: str | Discourse, tokens: Tokens) -> Source:
        if not self.encoder.needs_discourse:
            return self.encoder.source(tokens, None)
        if isinstance(item, str):
            item = parse(item[: tokens.ends[-1] + PARSED_BEYOND_CUT], self.parser)
        return self.encoder.source(tokens, item)

    def _batch(self, sources: list[Source]) -> dict[str, Tensor]:
        return {name: tensor.to(self.model.device) for name, tensor in self.encoder.batch(sources).items()}
