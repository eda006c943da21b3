"""Read rows from JSON, JSON Lines, CSV, TSV and Parquet files."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from rstformer.errors import InputError
from rstformer.files import MAX_BYTES, read_text

SUFFIXES = (".jsonl", ".json", ".csv", ".tsv", ".parquet")
HEADER_WITHIN = 20  # rows; a title may stand above the header


class Row:
    """One record. Column names ignore case and surrounding space."""

    def __init__(self, place: str, record: Any) -> None:
        if not isinstance(record, dict):
            raise InputError(f"{place}: expected an object with named fields, not a {type(record).__name__}")
        self.place = place
        self._values = {_key(name): value for name, value in record.items()}
        if len(self._values) < len(record):
            raise InputError(f"{place}: two of its fields differ only in case or spacing: {', '.join(record)}")

    def __contains__(self, column: str) -> bool:
        return _key(column) in self._values

    def __getitem__(self, column: str) -> Any:
        if column not in self:
            raise InputError(f"{self.place}: no column {column!r}; it has {', '.join(self._values)}")
        return self._values[_key(column)]

    def texts(self, column: str) -> list[str]:
        """A column that holds a text or a list of texts, without surrounding space; empty ones are left out."""
        value = self[column]
        texts = [text for text in (value if isinstance(value, list) else [value]) if text is not None]
        for text in texts:
            if not isinstance(text, str):
                raise InputError(f"{self.place}: column {column!r} holds a {type(text).__name__}, not text")
            try:
                text.encode()
            except UnicodeEncodeError as error:
                raise InputError(f"{self.place}: column {column!r} holds half a surrogate pair") from error
        return [text.strip() for text in texts if text.strip()]


def _key(column: str) -> str:
    return column.strip().lower()


def read_rows(path: Path, column: str) -> Iterator[Row]:
    """The file's rows. `column` is one that it must have, by which a CSV's header and separator are found."""
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return _parquet_rows(path)
    if suffix in (".csv", ".tsv"):
        return _csv_rows(path, column)
    return _json_rows(path)


def _json_rows(path: Path) -> Iterator[Row]:
    """One list of objects, or objects one after another."""
    text, decoder, position, line = read_text(path), json.JSONDecoder(), 0, 1
    while (start := json.decoder.WHITESPACE.match(text, position).end()) < len(text):  # type: ignore[attr-defined]
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from error
        except (RecursionError, ValueError) as error:
            raise InputError(f"{path}, line {line}: the JSON nests too deeply or holds too long a number") from error
        if isinstance(value, list):
            yield from (Row(f"{path}, item {number}", record) for number, record in enumerate(value, 1))
        else:
            yield Row(f"{path}, line {line}", value)
        line += text.count("\n", start, position)


def _csv_rows(path: Path, column: str) -> Iterator[Row]:
    text = read_text(path)
    csv.field_size_limit(min(MAX_BYTES, 2**31 - 1))
    separator, header_row, header = _find_header(path, text, column)
    if len({_key(name) for name in header if name.strip()}) < sum(bool(name.strip()) for name in header):
        raise InputError(f"{path}, row {header_row}: the header repeats a column name")
    number = 0
    try:
        for number, cells in enumerate(
            csv.reader(io.StringIO(text, newline=None), delimiter=separator, strict=True, skipinitialspace=True), 1
        ):
            if number <= header_row or not any(cell.strip() for cell in cells):
                continue
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(
                    f"{path}, row {number}: {len(cells)} cells under {len(header)} columns;"
                    f" put quotes around text that holds {separator!r}"
                )
            cells += [""] * (len(header) - len(cells))
            yield Row(f"{path}, row {number}", {name: cell for name, cell in zip(header, cells, strict=False) if name})
    except csv.Error as error:
        raise InputError(f"{path}, row {number + 1}: a quotation mark is unclosed or not doubled ({error})") from error


def _find_header(path: Path, text: str, column: str) -> tuple[str, int, Sequence[str]]:
    head = text[:100_000]
    found = [
        (separator, number, cells)
        for separator in ",\t;|"
        for number, cells in enumerate(
            islice(csv.reader(io.StringIO(head, None), delimiter=separator), HEADER_WITHIN), 1
        )
        if _key(column) in map(_key, cells)
    ]
    if not found:
        raise InputError(f"{path}: no header with a column {column!r} in the first {HEADER_WITHIN} rows")
    return min(found, key=lambda header: (header[1], -len(header[2])))


def _parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow.parquet  # slow to import, and only this format needs it

    try:
        batches = pyarrow.parquet.ParquetFile(path).iter_batches(batch_size=64)
        for number, record in enumerate((record for batch in batches for record in batch.to_pylist()), 1):
            yield Row(f"{path}, row {number}", record)
    except (OSError, pyarrow.ArrowException) as error:
        raise InputError(f"{path}: not a readable Parquet file ({error})") from error
