import json

import pyarrow.parquet
import pytest

from rstformer import InputError
from rstformer.data import layouts
from rstformer.data.corpus import Corpus, report_overlap
from rstformer.data.examples import Columns
from tests.toys import write_rows

ROWS = [
    {"id": "a", "document": 'Größe, "size";\nand more', "summary": "One."},
    {"id": "b", "document": "Two", "summary": "2"},
]
CSV = 'id,document,summary\na,"Größe, ""size"";\nand more",One.\nb,Two,2\n'


def read(folder, split="train", columns=Columns(), source=None):  # noqa: B008
    table = Corpus(source or str(folder), columns, folder / "cache")._load(split)
    return [(row["id"], "\n\n".join(row["sources"]), row["references"]) for row in table]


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
    release = tmp_path / layouts.MULTI_LEXSUM_RELEASES[0]
    release.mkdir(parents=True)
    write_rows(release / "dev.json", [{"case_id": "c", "case_documents": ["x", "y"], "summary/long": "Long."}])
    (release / "sources.json").write_text('{"x": {"doc_text": "X", "doc_date": NaN}, "y": {"doc_text": "Y"}}')
    (tmp_path / "dev.csv").write_text('chapter,summary,summary_text\nText,"{}",Gist\n')
    (tmp_path / "elife" / "validation").mkdir(parents=True)
    table = pyarrow.Table.from_pylist([{"article": "Text", "summary": "Gist"}])
    pyarrow.parquet.write_table(table, tmp_path / "elife" / "validation" / "0000.parquet")
    monkeypatch.setattr(layouts, "fetch", lambda _repository, file, *_: tmp_path / file)
    assert read(tmp_path, "validation", source="multi_lexsum") == [("c", "X\n\nY", ["Long."])]
    assert read(tmp_path, "validation", source="booksum") == [("validation-1", "Text", ["Gist"])]
    assert read(tmp_path, "validation", source="elife") == [("validation-1", "Text", ["Gist"])]


@pytest.mark.parametrize(
    ("corpus", "split", "size"), [("elife", "test", 39), ("gum", "validation", 30), ("multi_lexsum", "test", 17)]
)
def test_real_corpora(real_data, tmp_path, corpus, split, size):
    rows = read(tmp_path, split, source=str(real_data / corpus))
    assert len(rows) == size
    assert all(len(document) > len(references[0]) > 20 for _, document, references in rows)


def tables(folder, *splits, **options):
    found = Corpus(str(folder), Columns(), folder / "cache", **options).tables(splits)
    return {split: list(table["id"]) for split, table in found.items()}


def test_a_field_of_megabytes_and_several_reference_columns(tmp_path):
    text = "Größe, line\n" * 300_000 + "end"
    (tmp_path / "test.csv").write_bytes(f'Text,A,B\r\n"{text}",One,Two\r\n'.encode())
    assert read(tmp_path, "test", Columns("text", "a,b")) == [("test-1", text, ["One", "Two"])]


def test_a_folder_of_documents(tmp_path):
    files = {"a.md": "# Title\n\n*Text*", "a.summary.txt": "A", "a.summary2.txt": "B", "b/1.txt": "X", "b/2.txt": "Y"}
    for name, text in (files | {"b.Summary.TXT": "C", ".hidden.txt": "no"}).items():
        (tmp_path / "test" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "test" / name).write_text(text)
    assert read(tmp_path, "test") == [("a", "Title\n\nText", ["A", "B"]), ("b", "X\n\nY", ["C"])]


def test_any_dataset_that_the_datasets_library_loads(tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "datasets")
    (tmp_path / "data").mkdir()
    write_rows(tmp_path / "data" / "dev.jsonl", [{"report": "Text", "summary": "Gist"}])
    found = read(tmp_path, "validation", Columns("report"), f"hub:{tmp_path / 'data'}")
    assert found == [("validation-1", "Text", ["Gist"])]


def test_incomplete_rows_are_named_and_never_kept(tmp_path, caplog):
    write_rows(
        tmp_path / "test.jsonl", [*ROWS, {"id": "c", "document": " ", "summary": "x"}, {"id": "d", "document": "x"}]
    )
    with pytest.raises(InputError, match="1 of 4 test documents have no text: c"):
        tables(tmp_path, "test")
    assert tables(tmp_path, "test", skip_incomplete=True) == {"test": ["a", "b"]}
    assert [message.rpartition(": ")[2] for message in caplog.messages] == ["c", "d"]


def test_a_made_validation_split_keeps_repeats_together(tmp_path):
    rows = [
        {"id": f"{n}-{copy}", "document": f"Text{' ' * copy} {n}", "summary": "x"} for n in range(30) for copy in (0, 1)
    ]
    write_rows(tmp_path / "train.jsonl", rows)
    split = tables(tmp_path, "train", "validation")
    train, validation = ({name.split("-")[0] for name in ids} for ids in split.values())
    assert (len(train), len(validation), train & validation, len(split["validation"])) == (27, 3, set(), 6)
    assert tables(tmp_path, "train") | tables(tmp_path, "validation") == split


def test_testing_on_the_validation_split_carves_another(tmp_path):
    write_rows(tmp_path / "train.jsonl", [{"id": str(n), "document": f"Text {n}", "summary": "x"} for n in range(30)])
    carved = tables(tmp_path, "train", "validation")
    write_rows(tmp_path / "dev.jsonl", ROWS[:1])
    write_rows(tmp_path / "test.jsonl", ROWS[1:])
    corpus = Corpus(str(tmp_path), Columns(), tmp_path / "cache", test_on_validation=True)
    for split, expected in (carved | {"test": [ROWS[0]["id"]]}).items():
        assert list(corpus.tables([split])[split]["id"]) == list(expected)


def test_a_document_in_train_and_test_is_reported(tmp_path, caplog):
    for name, rows in {
        "train": ROWS,
        "dev": [ROWS[0] | {"document": "x"}],
        "test": [ROWS[1] | {"id": "z", "document": "TWO"}],
    }.items():
        write_rows(tmp_path / f"{name}.jsonl", rows)
    report_overlap(Corpus(str(tmp_path), Columns(), tmp_path / "cache").tables(["train", "validation", "test"]))
    assert caplog.messages == ["1 test documents are also in train, which flatters their scores: z = b"]


def test_a_tree_for_another_text_is_refused(tmp_path):
    write_rows(tmp_path / "test.jsonl", ROWS)
    (tmp_path / "trees").mkdir()
    (tmp_path / "trees" / "b.dis").write_text("( Root (leaf 1) (text _!T w o_!) )")
    assert len(read(tmp_path, "test")) == 2
    (tmp_path / "trees" / "b.dis").write_text("( Root (leaf 1) (text _!Ten_!) )")
    with pytest.raises(InputError, match=r"b\.dis: the tree has 'en' where the text has 'wo'"):
        read(tmp_path, "test")


def test_sources_json_is_converted_once_for_all_splits(tmp_path, monkeypatch):
    for name in ("train", "test"):
        write_rows(
            tmp_path / f"{name}.json",
            [{"case_id": name, "case_documents": ["x", "y"], "summary/short": "S", "summary/long": "L"}],
        )
    (tmp_path / "sources.json").write_text('{"x": {"doc_text": NaN}, "y": {"doc_text": "Y"}}')
    assert read(tmp_path) == [("train", "Y", ["L"])]
    monkeypatch.setattr("rstformer.data.conversion._convert", pytest.fail)
    assert read(tmp_path, "test", Columns(summary="summary/short")) == [("test", "Y", ["S"])]
