import json

import pyarrow.parquet
import pytest

from rstformer import InputError
from rstformer.data import layouts
from rstformer.data.corpus import load_split
from rstformer.data.layouts import Columns
from tests.toys import write_rows

ROWS = [
    {"id": "a", "document": 'Größe, "size";\nand more', "summary": "One."},
    {"id": "b", "document": "Two", "summary": "2"},
]
CSV = 'id,document,summary\na,"Größe, ""size"";\nand more",One.\nb,Two,2\n'


def read(folder, split="train", columns=Columns(), source=None):  # noqa: B008
    table = load_split(source or str(folder), split, columns, folder / "cache")
    return [(row["id"], row["document"], row["references"]) for row in table]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("train.jsonl", "\n\n".join(map(json.dumps, ROWS)).encode()),
        ("Train.JSON", json.dumps(ROWS, indent=2, ensure_ascii=False).encode("utf-8-sig")),
        ("train.csv", CSV.encode()),
        ("train.csv", CSV.replace("\n", "\r\n").encode("utf-16")),
        ("train.csv", 'My export\n\nID; Document ;SUMMARY\na;"Größe, ""size"";\nand more";One.\n;;\nb;Two;2'.encode()),
        ("train.tsv", 'id\tdocument\tsummary\na\t"Größe, ""size"";\nand more"\tOne.\nb\tTwo\t2\n'.encode()),
        ("train.parquet", None),
    ],
)
def test_files_as_people_save_them(tmp_path, name, content):
    if content is None:
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), tmp_path / name)
    else:
        (tmp_path / name).write_bytes(content)
    assert read(tmp_path) == [(row["id"], row["document"], [row["summary"]]) for row in ROWS]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("train.csv", CSV.encode("cp1252"), "line 2: the encoding is not UTF-8"),
        ("train.csv", b"document,summary\nOne, two,three", "row 2: 3 cells under 2 columns"),
        ("train.csv", b'document,summary\n"One,two\nthree,four', "row 2: a quotation mark is unclosed"),
        ("train.csv", b"text,summary\nOne,two", "no header with a column 'document'"),
        ("train.jsonl", b'{"document": "One"}\n{"document": }', "line 2: not valid JSON"),
        ("train.jsonl", b'{"document": "One"}\n\n{"document": " "}', "line 3: the document of 'train-2' is empty"),
        ("train.jsonl", b'{"text": "One"}', "line 1: no column 'document'; it has text"),
        ("train.jsonl", b'{"document": 7}', "holds a int, not text"),
        ("train.jsonl", b'{"document": "\\ud800"}', "half a surrogate pair"),
        ("train.jsonl", b'{"id": 1, "document": "One"}\n{"id": 1, "document": "Two"}', "id '1' is used more than once"),
        ("train.json", b"[" * 100_000, "nests too deeply"),
        ("train.jsonl", b"", "it has no documents"),
        ("train.parquet", b"text", "not a readable Parquet file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_name_the_place_and_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(tmp_path)


def test_an_edited_file_is_read_again(tmp_path):
    for text in ("One", "Two"):
        write_rows(tmp_path / "dev.jsonl", [{"text": [text, "More"], "gist": ["A", "B"]}])
        assert read(tmp_path, "validation", Columns("text", "gist")) == [("dev-1", f"{text}\n\nMore", ["A", "B"])]


def test_two_files_for_one_split_are_refused(tmp_path):
    for name in ("dev.jsonl", "validation.jsonl"):
        write_rows(tmp_path / name, ROWS)
    with pytest.raises(InputError, match=r"dev\.jsonl and validation\.jsonl both claim"):
        read(tmp_path, "validation")


def test_named_corpora_read_their_hub_files(tmp_path, monkeypatch):
    """Model-written files in each corpus's layout stand in for the Hub."""
    release = tmp_path / layouts.MULTI_LEXSUM_RELEASE
    release.mkdir(parents=True)
    write_rows(release / "dev.json", [{"case_id": "c", "case_documents": ["x", "y"], "summary/long": "Long."}])
    (release / "sources.json").write_text('{"x": {"doc_text": "X", "doc_date": NaN}, "y": {"doc_text": "Y"}}')
    (tmp_path / "dev.csv").write_text('chapter,summary,summary_text\nText,"{}",Gist\n')
    (tmp_path / "elife" / "validation").mkdir(parents=True)
    table = pyarrow.Table.from_pylist([{"article": "Text", "summary": "Gist"}])
    pyarrow.parquet.write_table(table, tmp_path / "elife" / "validation" / "0000.parquet")
    monkeypatch.setattr(layouts, "hf_hub_download", lambda _repository, file, **_: tmp_path / file)
    assert read(tmp_path, "validation", source="multi_lexsum") == [("c", "X\n\nY", ["Long."])]
    assert read(tmp_path, "validation", source="booksum") == [("dev-1", "Text", ["Gist"])]
    assert read(tmp_path, "validation", source="elife") == [("0000-1", "Text", ["Gist"])]


@pytest.mark.parametrize(
    ("corpus", "split", "size"), [("elife", "test", 39), ("gum", "validation", 30), ("multi_lexsum", "test", 17)]
)
def test_real_corpora(real_data, tmp_path, corpus, split, size):
    rows = read(tmp_path, split, source=str(real_data / corpus))
    assert len(rows) == size
    assert all(len(document) > len(references[0]) > 20 for _, document, references in rows)
