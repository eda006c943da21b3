"""A split as a memory-mapped `datasets` table, converted once and shared by every rank."""

import hashlib
import logging
import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from datasets import Dataset, Features, List, Value
from datasets.exceptions import DatasetGenerationError

from rstformer.data.conversion import fingerprint
from rstformer.data.examples import Columns, Example
from rstformer.data.layouts import SPLIT_NAMES, Split, find_split
from rstformer.discourse.formats import read_tree
from rstformer.errors import InputError
from rstformer.files import naming
from rstformer.journal import digest
from rstformer.text import BETWEEN_SOURCES

log = logging.getLogger(__name__)
MAX_CHARACTERS = 50_000_000  # of one example's sources together; over ten million tokens
VALIDATION_SHARE, MOST_FOR_VALIDATION = 0.1, 500
_FEATURES = Features(
    id=Value("string"),
    sources=List(Value("large_string")),
    references=List(Value("string")),
    corpus=Value("string"),
    tree=Value("string"),
    characters=Value("int64"),
    text_key=Value("string"),  # equal for documents that differ only in case and spacing
    digest=Value("string"),
)


@dataclass
class Corpus:
    source: str
    columns: Columns
    cache_dir: Path
    skip_incomplete: bool = False
    test_on_validation: bool = False

    def tables(self, splits: Sequence[str], unlabelled: Sequence[str] = ()) -> dict[str, Dataset]:
        """Those of the splits that there are. Rows of the `unlabelled` splits need no summary."""
        found = {split: self._load(split) for split in splits}
        if "validation" in found and found["validation"] is None:
            train = found["train"] if "train" in found else self._load("train")
            if train is not None:
                found["train"], found["validation"] = self._carved(train)
        elif found.get("train") is not None and "validation" not in found and self._find("validation") is None:
            found["train"] = self._carved(found["train"])[0]
        return {s: self._complete(s, table, s not in unlabelled) for s in splits if (table := found[s]) is not None}

    def require(self, tables: Mapping[str, Dataset], split: str) -> None:
        if split not in tables:
            split = self._stored_as(split)
            raise InputError(
                f"{self.source}: no {split} split (a .jsonl, .json, .csv, .tsv or .parquet file, or a folder,"
                f" named {' or '.join(SPLIT_NAMES[split])})"
            )

    def _find(self, split: str) -> Split | None:
        if self.test_on_validation and split == "validation":
            return None
        return find_split(self.source, self._stored_as(split), self.columns, self.cache_dir)

    def _stored_as(self, split: str) -> str:
        return "validation" if self.test_on_validation and split == "test" else split

    def _load(self, split: str) -> Dataset | None:
        if (found := self._find(split)) is None:
            return None
        key = fingerprint(found.files, self.columns)
        try:
            table = Dataset.from_generator(
                lambda: _checked(found),
                _FEATURES,
                str(self.cache_dir / "tables"),
                fingerprint=key,
                writer_batch_size=16,
            )
        except DatasetGenerationError as error:
            raise error.__cause__ or error from None
        assert isinstance(table, Dataset)
        return table

    def _carved(self, train: Dataset) -> tuple[Dataset, Dataset]:
        """The same split for every training seed. Repeats of a document stay on one side."""
        keys = list(train["text_key"])
        repeats, held_out, size = Counter(keys), set(), 0
        if len(repeats) < 2:
            raise InputError(f"{self.source}: it has no validation split, and too few documents to make one")
        for key in random.Random(0).sample(sorted(repeats), len(repeats) - 1):
            if size < min(VALIDATION_SHARE * len(keys), MOST_FOR_VALIDATION):
                held_out.add(key)
                size += repeats[key]
        log.info("%s: %d of its %d training documents serve as the validation split.", self.source, size, len(keys))
        kept, carved = ([row for row, key in enumerate(keys) if (key in held_out) == side] for side in (False, True))
        return train.select(kept, keep_in_memory=True), train.select(carved, keep_in_memory=True)

    def _complete(self, split: str, table: Dataset, needs_summary: bool) -> Dataset:
        ids = list(table["id"])
        lacking = {
            "text": [row for row, size in enumerate(table["characters"]) if not size],
            "summary": [row for row, texts in enumerate(table["references"]) if needs_summary and not texts],
        }
        for what, rows in lacking.items():
            problem = f"{self.source}: {len(rows)} of {len(table)} {split} documents have no {what}"
            if rows and (not self.skip_incomplete or len(rows) == len(table)):
                option = "data.document_column" if what == "text" else "data.summary_column"
                advice = (
                    f"Check {option}" if len(rows) == len(table) else "Mend them, or give --data.skip_incomplete true"
                )
                raise InputError(f"{problem}: {_listed([ids[row] for row in rows])}. {advice}")
            if rows:
                log.warning("%s and are left out: %s", problem, ", ".join(ids[row] for row in rows))
        left_out = {row for rows in lacking.values() for row in rows}
        return (
            table.select([row for row in range(len(ids)) if row not in left_out], keep_in_memory=True)
            if left_out
            else table
        )


def report_overlap(tables: Mapping[str, Dataset]) -> None:
    for first, second in combinations(tables, 2):
        known = dict(zip(tables[first]["text_key"], tables[first]["id"], strict=True))
        rows = zip(tables[second]["text_key"], tables[second]["id"], strict=True)
        if shared := [f"{name} = {known[key]}" for key, name in rows if key in known]:
            log.warning(
                "%d %s documents are also in %s, which flatters their scores: %s",
                len(shared),
                second,
                first,
                _listed(shared),
            )


def _listed(ids: Sequence[str], most: int = 20) -> str:
    return ", ".join(ids[:most]) + (f" and {len(ids) - most} more" if len(ids) > most else "")


def _checked(split: Split) -> Iterator[dict[str, object]]:
    seen = set()
    for example in split.read():
        if example.id in seen:
            raise InputError(f"{split.files[0]}: the id {example.id!r} is used more than once")
        if (size := sum(map(len, example.sources))) > MAX_CHARACTERS:
            raise InputError(
                f"{split.files[0]}: {example.id!r} has {size:,} characters; the limit is {MAX_CHARACTERS:,}"
            )
        seen.add(example.id)
        yield example._asdict() | {"tree": str(example.tree or ""), "characters": size} | _digests(example)
    if not seen:
        raise InputError(f"{split.files[0]}: it has no documents")


def _digests(example: Example) -> dict[str, str]:
    text, tree = BETWEEN_SOURCES.join(example.sources), ""
    if example.tree:
        discourse = read_tree(example.tree)
        with naming(example.tree):
            discourse.aligned(text)
        tree = hashlib.sha256(example.tree.read_bytes()).hexdigest()
    return {
        "text_key": hashlib.sha256("".join(text.lower().split()).encode()).hexdigest()[:32],
        "digest": digest(
            example.id, [hashlib.sha256(s.encode()).hexdigest() for s in example.sources], example.references, tree
        ),
    }
