"""The LightningDataModule: tokenised documents, each paired with its precomputed LDD."""

import hashlib
import logging
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypedDict

import torch
from datasets import Dataset
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

from rstformer.data.batching import Pick, TrainingBatches, evaluation_batches
from rstformer.data.corpus import Corpus, report_overlap
from rstformer.data.encoding import IGNORED, InputEncoder, check_length, padded
from rstformer.data.examples import Columns
from rstformer.data.layouts import SPLIT_NAMES
from rstformer.data.parse_cache import ParseCache
from rstformer.data.preparation import parse_missing, parts_of
from rstformer.defaults import BUILTIN, EVAL_BATCH_SIZE, Selection, cache_folder
from rstformer.errors import InputError
from rstformer.evaluation.published import SPLIT_SIZES
from rstformer.model.search import MAX_TARGET_TOKENS

log = logging.getLogger(__name__)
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
    cache: ParseCache
    max_target_tokens: int

    def __getitem__(self, picks: list[Pick]) -> Batch:
        examples = [self.table[pick.row] for pick in picks]
        parts = [parts_of(example, self.cache, self.encoder) for example in examples]
        tokens = [self.encoder.select(own) for own in parts]
        targets = [self.encoder.tokenize("".join(e["references"][:1]), self.max_target_tokens) for e in examples]
        return Batch(
            inputs=self.encoder.batch([self.encoder.source(*pair) for pair in zip(tokens, parts, strict=True)]),
            labels=padded([torch.tensor(target.ids) for target in targets], IGNORED),
            weights=torch.tensor([pick.weight for pick in picks]),
            ids=[example["id"] for example in examples],
            truncated=[source.truncated for source in tokens],
            unparsed=[self.encoder.needs_discourse and any(part.discourse is None for part in own) for own in parts],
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
        skip_incomplete: bool = False,
        test_on_validation: bool = False,
        max_source_tokens: int = 16384,
        selection: Selection | None = None,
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
            source: multi_lexsum, elife, booksum, sample, hub:NAME[:CONFIG], or a folder of splits.
            document_column: The column of the text, if not the corpus's usual one ("document" in a folder).
            summary_column: The column of the summary, if not the corpus's usual one ("summary" in a folder).
                Either may be several, with commas between.
            skip_incomplete: Leave out rows with no text or no summary, and list their ids; else they are an error.
            test_on_validation: Test on the corpus's validation split, and carve another from its training split.
            max_source_tokens: The most that the model reads of a document.
            selection: What is kept of a longer one. By default as the weights were trained, else by salience.
            max_target_tokens: Summaries are cut at, and decoded up to, this many tokens.
            batch_size: Documents per device in one forward pass.
            global_batch_size: Documents per optimiser step, on all devices; accumulation is derived from it.
                By default one batch per device.
            eval_batch_size: Documents decoded together on a device.
            max_train_documents: Use only this many, from the start of the split.
            max_validation_documents: Use only this many, from the start of the split.
            parser: builtin, dmrst, dmrst:HUB_NAME, or a folder written by `make parser` or by dipo.
            cache_dir: Holds parses and converted tables. By default the user's cache folder.
            num_workers: Processes per device that encode batches ahead of the model.
        """
        super().__init__()
        self._limits = {"train": max_train_documents, "validation": max_validation_documents}
        counts = {"batch_size": batch_size, "global_batch_size": global_batch_size, "eval_batch_size": eval_batch_size}
        for name, count in (counts | {f"max_{split}_documents": n for split, n in self._limits.items()}).items():
            if count is not None and count < 1:
                raise InputError(f"data.{name} is {count}; it must be at least 1")
        self.source, self.selection, self.parser = source, selection, parser
        self.max_source_tokens, self.max_target_tokens = max_source_tokens, max_target_tokens
        self.batch_size, self.global_batch_size, self.eval_batch_size = batch_size, global_batch_size, eval_batch_size
        columns = Columns(document_column, summary_column)
        self.corpus = Corpus(source, columns, cache_folder(cache_dir), skip_incomplete, test_on_validation)
        self._cache = ParseCache(self.corpus.cache_dir, parser)
        self.num_workers = num_workers
        self.tables: dict[str, Dataset] = {}
        self.sizes: dict[str, int] = {}
        """Of the whole splits."""
        self.decoded: Container[str] = ()
        """The ids that evaluation can skip."""
        self.unread: Container[str] = ()
        """The splits that this command never reads, so that they need no parse."""
        self.corpus_name, self.seed = "", 0
        self.encoder: InputEncoder

    def open(self, stage: str, encoder: InputEncoder, seed: int) -> None:
        """Read and check the splits that a stage needs; `prepare` takes all that there are."""
        check_length("data.max_target_tokens", self.max_target_tokens, encoder.config.max_decoder_position_embeddings)
        self.encoder, self.seed = encoder, seed
        splits = SPLITS_OF_STAGE.get(stage, tuple(SPLIT_NAMES))
        tables = self.corpus.tables(splits, unlabelled=() if stage == "test" else ("test",))
        for split in SPLITS_OF_STAGE.get(stage, () if tables else ("train",)):
            self.corpus.require(tables, split)
        self.sizes = {split: len(table) for split, table in tables.items()}
        self.corpus_name = next(iter(tables.values()))[0]["corpus"]
        for split, table in tables.items():
            self.tables[split] = table.select(range(min(len(table), self._limits.get(split) or len(table))))
            if expected := SPLIT_SIZES.get(self.corpus_name, {}).get(split):
                log.info("%s: %d %s documents; the paper has %d.", self.corpus_name, len(table), split, expected)
        if stage == "fit":
            with suppress(InputError):  # `test` reports a faulty test split; training does not need it
                tables |= self.corpus.tables(["test"], unlabelled=["test"])
        report_overlap(tables)

    def parse_missing(self, shard: int = 0, shards: int = 1) -> None:
        for split, table in self.tables.items():
            if self.encoder.may_parse and split not in self.unread:
                parse_missing(table, split, self._cache, self.encoder, shard, shards)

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
        table = self.tables[split]
        rows = enumerate(zip(table["id"], table["characters"], strict=True))
        lengths = {row: length for row, (name, length) in rows if name not in self.decoded}
        batches = evaluation_batches(lengths, self.eval_batch_size, self.trainer.world_size, self.trainer.global_rank)
        return DataLoader(self._maker(split), batch_size=None, sampler=batches, **self._loader_options())  # type: ignore[arg-type]

    def _loader_options(self) -> dict[str, Any]:
        return {"num_workers": self.num_workers, "pin_memory": torch.cuda.is_available()}

    def _maker(self, split: str) -> _BatchMaker:
        return _BatchMaker(self.tables[split], self.encoder, self._cache, self.max_target_tokens)
