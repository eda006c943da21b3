"""The LightningDataModule: tokenised documents, each paired with its precomputed LDD."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

import torch
from datasets import Dataset
from lightning import LightningDataModule
from platformdirs import user_cache_path
from torch import Tensor
from torch.utils.data import DataLoader

from rstformer.data.batching import Pick, TrainingBatches, evaluation_batches
from rstformer.data.corpus import load_split
from rstformer.data.encoding import IGNORED, InputEncoder, check_length, padded
from rstformer.data.layouts import SPLIT_NAMES, Columns
from rstformer.data.parse_cache import ParseCache
from rstformer.data.preparation import parse_missing
from rstformer.defaults import EVAL_BATCH_SIZE
from rstformer.discourse.parsing import BUILTIN
from rstformer.discourse.rs3 import read_tree
from rstformer.errors import InputError
from rstformer.model.search import MAX_TARGET_TOKENS

CHARACTERS_PER_TOKEN = 5  # about; documents past the token limit all cost the same
SPLITS_OF_STAGE = {"fit": ("train", "validation"), "validate": ("validation",), "test": ("test",), "predict": ("test",)}


class Batch(TypedDict):
    inputs: dict[str, Tensor]
    labels: Tensor
    weights: Tensor
    ids: list[str]
    truncated: list[bool]
    unparsed: list[bool]


@dataclass
class _BatchMaker:
    """A dataset whose index is a whole batch."""

    table: Dataset
    encoder: InputEncoder
    cache: ParseCache | None
    max_target_tokens: int

    def __getitem__(self, picks: list[Pick]) -> Batch:
        examples = [self.table[pick.row] for pick in picks]
        tokens = [self.encoder.tokenize(example["document"]) for example in examples]
        parses = [
            None if self.cache is None else read_tree(e["tree"]) if e["tree"] else self.cache.get(e["document"])
            for e in examples
        ]
        targets = [self.encoder.tokenize("".join(e["references"][:1]), self.max_target_tokens) for e in examples]
        return Batch(
            inputs=self.encoder.batch([self.encoder.source(*pair) for pair in zip(tokens, parses, strict=True)]),
            labels=padded([torch.tensor(target.ids) for target in targets], IGNORED),
            weights=torch.tensor([pick.weight for pick in picks]),
            ids=[example["id"] for example in examples],
            truncated=[source.truncated for source in tokens],
            unparsed=[self.cache is not None and discourse is None for discourse in parses],
        )


class _ResumableLoader(DataLoader[Batch]):
    """Takes its place in the data from the trainer. Lightning restores the batch count but replays the epoch."""

    def __init__(self, maker: _BatchMaker, batches: TrainingBatches, trainer: Any, **options: Any) -> None:
        super().__init__(maker, batch_size=None, sampler=batches, **options)  # type: ignore[arg-type]
        self._batches, self._trainer = batches, trainer

    def __iter__(self) -> Any:
        self._batches.epoch = self._trainer.current_epoch
        self._batches.done = self._trainer.fit_loop.epoch_loop.batch_progress.current.completed
        return super().__iter__()

    def state_dict(self) -> dict[str, Any]:
        """Nothing beyond the trainer's own counters; the method tells Lightning that this loader resumes."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pass


class SummaryData(LightningDataModule):
    def __init__(
        self,
        source: str = "",
        document_column: str | None = None,
        summary_column: str | None = None,
        max_source_tokens: int = 16384,
        max_target_tokens: int = MAX_TARGET_TOKENS,
        batch_size: int = 1,
        global_batch_size: int | None = None,
        eval_batch_size: int = EVAL_BATCH_SIZE,
        max_train_documents: int | None = None,
        max_validation_documents: int | None = None,
        parser: str = BUILTIN,
        cache_dir: str | None = None,
        num_workers: int = 2,
    ) -> None:
        """Documents and their summaries.

        Args:
            source: multi_lexsum, elife, booksum, sample, or a folder with train, validation and test files.
            document_column: The column of the text, if not the corpus's usual one ("document" in a folder).
            summary_column: The column of the summary, if not the corpus's usual one ("summary" in a folder).
            max_source_tokens: A longer document is cut at this many tokens.
            max_target_tokens: Summaries are cut at, and decoded up to, this many tokens.
            batch_size: Documents per device in one forward pass.
            global_batch_size: Documents per optimiser step, on all devices; accumulation is derived from it.
                By default one batch per device.
            eval_batch_size: Documents decoded together on a device.
            max_train_documents: Use only this many, from the start of the split.
            max_validation_documents: Use only this many, from the start of the split.
            parser: builtin, or a folder written by `make parser`.
            cache_dir: Holds parses and converted tables. By default the user's cache folder.
            num_workers: Processes per device that encode batches ahead of the model.
        """
        super().__init__()
        self._limits = {"train": max_train_documents, "validation": max_validation_documents}
        counts = {"batch_size": batch_size, "global_batch_size": global_batch_size, "eval_batch_size": eval_batch_size}
        for name, count in (counts | {f"max_{split}_documents": n for split, n in self._limits.items()}).items():
            if count is not None and count < 1:
                raise InputError(f"data.{name} is {count}; it must be at least 1")
        self.source, self.columns, self.parser = source, Columns(document_column, summary_column), parser
        self.max_source_tokens, self.max_target_tokens = max_source_tokens, max_target_tokens
        self.batch_size, self.global_batch_size, self.eval_batch_size = batch_size, global_batch_size, eval_batch_size
        self.cache_dir = Path(cache_dir).expanduser() if cache_dir else user_cache_path("rstformer")
        self.num_workers = num_workers
        self.tables: dict[str, Dataset] = {}
        self.seed = 0
        self.encoder: InputEncoder

    def open(self, stage: str, encoder: InputEncoder, seed: int) -> None:
        """Read and check the splits that a stage needs; `prepare` takes all that there are."""
        check_length("data.max_target_tokens", self.max_target_tokens, encoder.config.max_decoder_position_embeddings)
        self.encoder, self.seed = encoder, seed
        for split in SPLITS_OF_STAGE.get(stage, SPLIT_NAMES):
            table = load_split(self.source, split, self.columns, self.cache_dir)
            if table is not None:
                self.tables[split] = table.select(range(min(len(table), self._limits.get(split) or len(table))))
            elif stage != "prepare":
                names = " or ".join(SPLIT_NAMES[split])
                raise InputError(
                    f"{self.source}: no {split} split (a .jsonl, .json, .csv, .tsv or .parquet file named {names})"
                )
        if not self.tables:
            raise InputError(f"{self.source}: it has no train, validation or test file")
        for split, table in self.tables.items():
            unlabelled = [name for name, texts in zip(table["id"], table["references"], strict=True) if not texts]
            if unlabelled and stage != "predict" and (stage, split) != ("prepare", "test"):
                raise InputError(
                    f"{self.source}: {len(unlabelled)} of {len(table)} {split} documents have no summary in the column"
                    f" {self.columns.summary or 'summary'!r} (data.summary_column): {', '.join(unlabelled[:10])}"
                )

    def parse_missing(self, shard: int = 0, shards: int = 1) -> None:
        if (cache := self._cache()) is not None:
            for split, table in self.tables.items():
                parse_missing(table, split, cache, self.parser, shard, shards)

    def fingerprint(self) -> dict[str, str]:
        """Per split, a digest of every id, text, summary and gold tree, in order."""
        return {
            split: hashlib.sha256("".join(t["digest"]).encode()).hexdigest()[:16] for split, t in self.tables.items()
        }

    def accumulation(self, ranks: int) -> int:
        at_once = self.batch_size * ranks
        if (self.global_batch_size or at_once) % at_once:
            raise InputError(
                f"data.global_batch_size {self.global_batch_size} is no multiple of"
                f" data.batch_size {self.batch_size} x {ranks} devices"
            )
        return (self.global_batch_size or at_once) // at_once

    def training_batches(self, ranks: int, rank: int = 0) -> TrainingBatches:
        lengths = [min(n, CHARACTERS_PER_TOKEN * self.max_source_tokens) for n in self.tables["train"]["characters"]]
        return TrainingBatches(lengths, self.batch_size, self.accumulation(ranks), ranks, rank, self.seed)

    def train_dataloader(self) -> Iterable[Batch]:
        assert self.trainer is not None
        batches = self.training_batches(self.trainer.world_size, self.trainer.global_rank)
        return _ResumableLoader(self._maker("train"), batches, self.trainer, **self._loader_options())

    def val_dataloader(self) -> Iterable[Batch]:
        return self._evaluation_loader("validation")

    def test_dataloader(self) -> Iterable[Batch]:
        return self._evaluation_loader("test")

    def _evaluation_loader(self, split: str) -> Iterable[Batch]:
        assert self.trainer is not None
        lengths = list(self.tables[split]["characters"])
        batches = evaluation_batches(lengths, self.eval_batch_size, self.trainer.world_size, self.trainer.global_rank)
        return DataLoader(self._maker(split), batch_size=None, sampler=batches, **self._loader_options())  # type: ignore[arg-type]

    def _loader_options(self) -> dict[str, Any]:
        return {"num_workers": self.num_workers, "pin_memory": torch.cuda.is_available()}

    def _maker(self, split: str) -> _BatchMaker:
        return _BatchMaker(self.tables[split], self.encoder, self._cache(), self.max_target_tokens)

    def _cache(self) -> ParseCache | None:
        return ParseCache(self.cache_dir, self.parser) if self.encoder.needs_discourse else None
