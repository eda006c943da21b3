"""Turn a text and its discourse into the model's inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedTokenizerBase

from rstformer.discourse.document import Discourse
from rstformer.discourse.relations import CLASSES
from rstformer.errors import InputError
from rstformer.model.config import RSTformerConfig

IGNORED = -100  # a label that the loss skips
SPECIAL_TOKENS = 2  # <s> and </s>
SHORTEST = 8  # tokens; a smaller limit is a mistake


class Tokens(NamedTuple):
    ids: list[int]
    """With <s> and </s>."""
    ends: NDArray[np.int64]
    """Where each token between those two ends in the text."""
    truncated: bool


class Source(NamedTuple):
    input_ids: Tensor
    edu_ids: Tensor
    """[T]; -1 for special tokens, and throughout a document with no parse."""
    ldd: Tensor
    """[C, E, 2R + 1], with p(i, j) at [class, i, R + j - i]."""


@dataclass
class InputEncoder:
    tokenizer: PreTrainedTokenizerBase
    config: RSTformerConfig
    max_source_tokens: int

    def __post_init__(self) -> None:
        check_length("max_source_tokens", self.max_source_tokens, self.config.max_encoder_position_embeddings)

    @property
    def needs_discourse(self) -> bool:
        return self.config.discourse != "none"

    def tokenize(self, text: str, limit: int | None = None) -> Tokens:
        """The text's first `limit` tokens, by default `max_source_tokens`."""
        room = (limit or self.max_source_tokens) - SPECIAL_TOKENS
        # Only a prefix is read: a case file can be a hundred times the limit. The slack keeps the cut from
        # changing any token that is kept.
        size, slack = 8 * room + 1_000, 64
        while True:
            encoded = self.tokenizer(text[:size], add_special_tokens=False, return_offsets_mapping=True, verbose=False)
            if size >= len(text) or len(encoded.input_ids) > room + slack:
                break
            size *= 4
        ids = [self.tokenizer.bos_token_id, *encoded.input_ids[:room], self.tokenizer.eos_token_id]
        ends = np.array([end for _, end in encoded.offset_mapping[:room]], np.int64)
        return Tokens(ids, ends, len(encoded.input_ids) > room)

    def source(self, tokens: Tokens, discourse: Discourse | None) -> Source:
        input_ids = torch.tensor(tokens.ids)
        edu_ids = torch.full_like(input_ids, -1)
        if discourse is None or not discourse.edus or not len(tokens.ends):
            return Source(input_ids, edu_ids, torch.zeros(len(CLASSES), 0, 1))
        # A token belongs to the EDU of its last character; space between EDUs goes with the one before.
        edu = (np.searchsorted([start for start, _ in discourse.edus], tokens.ends - 1, "right") - 1).clip(min=0)
        edu_ids[1:-1] = torch.from_numpy(edu)
        window = max(self.config.reaches())
        reach = int((edu[np.minimum(np.arange(len(edu)) + window, len(edu) - 1)] - edu).max())
        edges = discourse.edges(max(reach, 1), one_best=self.config.discourse == "one_best")
        classes, distance = edges.classes(), edges.target - edges.source
        kept = (classes >= 0) & (np.maximum(edges.source, edges.target) <= edu[-1]) & (abs(distance) <= reach)
        table = np.zeros((len(CLASSES), edu[-1] + 1, 2 * reach + 1), np.float32)
        np.add.at(table, (classes[kept], edges.source[kept], reach + distance[kept]), edges.probability[kept])
        return Source(input_ids, edu_ids, torch.from_numpy(table))

    def batch(self, sources: Sequence[Source]) -> dict[str, Tensor]:
        """Padded keyword arguments for the model's `forward` and `generate`."""
        inputs = {
            "input_ids": padded([source.input_ids for source in sources], self.tokenizer.pad_token_id),
            "attention_mask": padded([torch.ones_like(source.input_ids) for source in sources], 0),
        }
        if self.needs_discourse:
            edus, band = (max(source.ldd.shape[axis] for source in sources) for axis in (1, 2))
            ldd = torch.zeros(len(sources), len(CLASSES), edus, band)
            for row, source in zip(ldd, sources, strict=True):
                margin = (band - source.ldd.shape[2]) // 2
                row[:, : source.ldd.shape[1], margin : band - margin] = source.ldd
            inputs |= {"edu_ids": padded([source.edu_ids for source in sources], -1), "ldd": ldd}
        return inputs

    def decode(self, generated: Tensor) -> list[str]:
        texts = self.tokenizer.batch_decode(generated, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        return [text.strip() for text in texts]


def padded(rows: list[Tensor], value: int) -> Tensor:
    return pad_sequence(rows, batch_first=True, padding_value=value)


def check_length(name: str, tokens: int, positions: int) -> None:
    if not SHORTEST <= tokens <= positions:
        raise InputError(f"{name} is {tokens}; this model takes from {SHORTEST} to {positions}")
