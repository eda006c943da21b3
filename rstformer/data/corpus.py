"""A split as a memory-mapped `datasets` table, converted once and shared by every rank."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from datasets import Dataset, Features, List, Value
from datasets.exceptions import DatasetGenerationError

from rstformer.data.layouts import Columns, Example, Split, find_split
from rstformer.errors import InputError

CONVERSION = 1  # raise it when the same files would give other rows
_FEATURES = Features(
    id=Value("string"),
    document=Value("large_string"),
    references=List(Value("string")),
    tree=Value("string"),
    characters=Value("int64"),
    digest=Value("string"),
)


def load_split(source: str, split: str, columns: Columns, cache_dir: Path) -> Dataset | None:
    """`Example`s, each with its length in `characters` and a `digest` of its content. None if the split is absent."""
    found = find_split(source, split, columns)
    if found is None:
        return None
    try:
        stats = [(str(path), path.stat()) for path in found.files]
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from error
    state = [(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats]
    fingerprint = hashlib.sha256(repr((CONVERSION, state, columns)).encode()).hexdigest()[:32]
    try:
        table = Dataset.from_generator(
            lambda: _checked(found), _FEATURES, str(cache_dir / "tables"), fingerprint=fingerprint, writer_batch_size=32
        )
    except DatasetGenerationError as error:
        raise error.__cause__ or error from None
    assert isinstance(table, Dataset)
    return table


def _checked(split: Split) -> Iterator[dict[str, object]]:
    seen = set()
    for example in split.read():
        if example["id"] in seen:
            raise InputError(f"{split.files[0]}: the id {example['id']!r} is used more than once")
        seen.add(example["id"])
        yield {**example, "characters": len(example["document"]), "digest": _digest(example)}
    if not seen:
        raise InputError(f"{split.files[0]}: it has no documents")


def _digest(example: Example) -> str:
    digest = hashlib.sha256(repr((example["id"], example["document"], example["references"])).encode())
    if example["tree"]:
        digest.update(Path(example["tree"]).read_bytes())
    return digest.hexdigest()[:16]
