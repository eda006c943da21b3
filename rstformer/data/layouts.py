"""Where a corpus keeps its splits, and how its rows become examples."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypedDict

from huggingface_hub import hf_hub_download

from rstformer.discourse.rs3 import read_tree
from rstformer.errors import InputError
from rstformer.files import read_text
from rstformer.tables import SUFFIXES, Row, read_rows

SPLIT_NAMES = {"train": ("train",), "validation": ("validation", "valid", "val", "dev"), "test": ("test",)}
SAMPLE = Path(__file__).parent / "sample"
MULTI_LEXSUM_RELEASE = "releases/v20230518"
BETWEEN_SOURCES = "\n\n"


class Example(TypedDict):
    id: str
    document: str
    references: list[str]
    """Training uses the first."""
    tree: str
    """The path of a gold tree, or "" where the parser is to be used."""


class Split(NamedTuple):
    files: list[Path]
    """Everything that `read` opens."""
    read: Callable[[], Iterator[Example]]


@dataclass(frozen=True)
class Columns:
    """Column names, where they differ from the corpus's usual ones."""

    document: str | None = None
    summary: str | None = None


class _HubCorpus(NamedTuple):
    repository: str
    revision: str | None
    files: dict[str, str]
    document: str
    summary: str


_HUB = {
    "multi_lexsum": _HubCorpus(
        "allenai/multi_lexsum",
        "055f5fa5300a5fdefb5b691c4d6c1e58f485b379",
        {split: f"{MULTI_LEXSUM_RELEASE}/{names[-1]}.json" for split, names in SPLIT_NAMES.items()},
        "case_documents",
        "summary/long",
    ),
    "elife": _HubCorpus(
        "tomasg25/scientific_lay_summarisation",
        "refs/convert/parquet",
        {split: f"elife/{split}/0000.parquet" for split in SPLIT_NAMES},
        "article",
        "summary",
    ),
    "booksum": _HubCorpus(
        "kmfoda/booksum",
        None,
        {split: f"{names[-1]}.csv" for split, names in SPLIT_NAMES.items()},
        "chapter",
        "summary_text",
    ),
}
NAMED_SOURCES = (*_HUB, "sample")


def find_split(source: str, split: str, columns: Columns) -> Split | None:
    """`source` is one of NAMED_SOURCES or a folder. None if it has no such split."""
    if source in _HUB:
        return _hub_split(source, split, columns)
    folder = SAMPLE if source == "sample" else Path(source).expanduser().absolute()
    if not folder.is_dir():
        raise InputError(f"data.source {source!r} is neither a folder nor one of {', '.join(NAMED_SOURCES)}")
    if (folder / MULTI_LEXSUM_RELEASE).is_dir():
        folder /= MULTI_LEXSUM_RELEASE
    has_trees = (folder / "summaries.jsonl").is_file()
    found = [
        path
        for path in sorted(folder.iterdir())
        if path.stem.lower() in SPLIT_NAMES[split]
        and (path.suffix.lower() in SUFFIXES or (has_trees and path.is_dir()))
    ]
    if len(found) > 1:
        raise InputError(f"{folder}: {' and '.join(path.name for path in found)} both claim the {split} split")
    if not found:
        return None
    if found[0].is_dir():
        trees = sorted(path for path in found[0].iterdir() if path.suffix.lower() in (".rs3", ".rs4"))
        return Split([folder / "summaries.jsonl", *trees], partial(_tree_examples, folder / "summaries.jsonl", trees))
    if (folder / "sources.json").is_file():
        return _case_split(found[0], folder / "sources.json", columns)
    return Split(
        found, partial(_table_examples, found[0], columns.document or "document", columns.summary or "summary")
    )


def _hub_split(name: str, split: str, columns: Columns) -> Split:
    corpus = _HUB[name]

    def fetch(file: str) -> Path:
        try:
            return Path(hf_hub_download(corpus.repository, file, repo_type="dataset", revision=corpus.revision))
        except OSError as error:
            raise InputError(
                f"cannot fetch {file} of the dataset {corpus.repository} ({str(error).splitlines()[0]})."
                f" Run `rstformer prepare` where there is a network, or give a folder, such as ./{name}"
            ) from error

    path = fetch(corpus.files[split])
    if name == "multi_lexsum":
        return _case_split(path, fetch(f"{MULTI_LEXSUM_RELEASE}/sources.json"), columns)
    return Split(
        [path], partial(_table_examples, path, columns.document or corpus.document, columns.summary or corpus.summary)
    )


def _table_examples(path: Path, document: str, summary: str) -> Iterator[Example]:
    for number, row in enumerate(read_rows(path, document), 1):
        if document not in row and "sections" in row and "abstract" in row:  # eLife, as its authors publish it
            sections = [
                row.texts("abstract"),
                *(Row(row.place, {"sections": s}).texts("sections") for s in row["sections"]),
            ]
            text, references = "\n".join(map(" ".join, sections)), [" ".join(row.texts(summary))]
        else:
            text, references = BETWEEN_SOURCES.join(row.texts(document)), row.texts(summary) if summary in row else []
        name = str(row["id"]) if "id" in row and row["id"] not in (None, "") else f"{path.stem}-{number}"
        yield _example(row.place, name, text, references)


def _example(place: str, name: str, text: str, references: list[str], tree: str = "") -> Example:
    if not text.strip():
        raise InputError(f"{place}: the document of {name!r} is empty")
    return Example(id=name, document=text, references=[r for r in references if r.strip()], tree=tree)


def _tree_examples(summaries: Path, trees: list[Path]) -> Iterator[Example]:
    """GUM's layout: a folder of trees per split, and their summaries by id."""
    by_id = {str(row["id"]): row.texts("summaries") for row in read_rows(summaries, "id")}
    for path in trees:
        yield _example(str(path), path.stem, read_tree(path).text, by_id.get(path.stem, []), str(path))


def _case_split(cases: Path, sources: Path, columns: Columns) -> Split:
    """Multi-LexSum's layout: each case names its source documents."""

    def read() -> Iterator[Example]:
        try:
            by_id = json.loads(read_text(sources))
        except json.JSONDecodeError as error:
            raise InputError(f"{sources}, line {error.lineno}: not valid JSON ({error.msg})") from error
        corpus = _HUB["multi_lexsum"]
        for row in read_rows(cases, "case_id"):
            names = row.texts(corpus.document)
            if missing := [name for name in names if name not in by_id]:
                raise InputError(f"{row.place}: its source {missing[0]!r} is not in {sources}")
            texts = [text for name in names if isinstance(text := by_id[name].get("doc_text"), str)]
            references = row.texts(columns.summary or corpus.summary)
            yield _example(row.place, str(row["case_id"]), BETWEEN_SOURCES.join(texts), references)

    return Split([cases, sources], read)
