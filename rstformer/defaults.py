"""Choices that several layers share, and that `--help` shows without loading torch."""

from typing import Literal

Variant = Literal["none", "typed", "untyped", "one_best", "random", "ldd_only"]
"""How discourse enters attention. docs/method.md gives each one's scores."""

Backend = Literal["auto", "tiled"]
"""The attention kernel. `auto` is FlexAttention on CUDA and tiled elsewhere."""

SUMMARIZER = "facebook/bart-large-cnn"
EVAL_BATCH_SIZE = 4  # documents decoded together
