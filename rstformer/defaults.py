"""Choices that several layers share, and that `--help` shows without loading torch."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Variant = Literal["none", "typed", "untyped", "one_best", "random", "ldd_only"]
"""How discourse enters attention. docs/method.md gives each one's scores."""

Backend = Literal["auto", "tiled"]
"""The attention kernel. `auto` is Triton kernels on CUDA and tiled elsewhere."""

Selection = Literal["head", "per_source", "salience"]
"""What is kept of a document over the token limit. docs/extractive.md compares them."""

ScorerKind = Literal["logistic", "ffn", "bilstm"]

SELECTION: Selection = "salience"
BUILTIN, DMRST = "builtin", "dmrst"  # parsers
SUMMARIZER = "facebook/bart-large-cnn"
EVAL_BATCH_SIZE = 4  # documents decoded together


def cache_folder(given: str | None = None) -> Path:
    """Holds parses, converted tables and scores."""
    from platformdirs import user_cache_path

    given = given or os.environ.get("RSTFORMER_CACHE")
    return Path(given).expanduser() if given else user_cache_path("rstformer")


@dataclass(frozen=True)
class MetricOptions:
    bertscore_model: str = "FacebookAI/roberta-large"
    bertscore_layer: int | None = None
    summac_model: str = "tals/albert-xlarge-vitaminc-mnli"
    summac_conv_weights: str | None = None
