"""score, report, rate and tally, through the command line and in a browser."""

import csv
import json
import re

import numpy as np
import pytest
from scipy import stats

from rstformer.cli import main
from rstformer.evaluation.human import krippendorff_alpha
from rstformer.evaluation.significance import compare, interval
from rstformer.pages.table import Number, Table
from tests.toys import MARKUP, sample_rows, write_rows

QUICK = ["--metrics=rouge,novelty,alignment,fragments", "--baselines=full,lead3,leadk"]


@pytest.fixture
def systems(tmp_path):
    rows = [{"id": row["id"], "source": row["document"], "reference": row["summary"]} for row in sample_rows()[:8]]
    weak = [
        row | {"prediction": text} for row, text in zip(rows, [MARKUP, "=1+1", "", *["It is so."] * 5], strict=True)
    ]
    strong = [row | {"prediction": row["reference"][:250]} for row in reversed(rows)]
    return [
        str(write_rows(tmp_path / f"{name}.jsonl", part)) for name, part in {"weak": weak, "strong": strong}.items()
    ]


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_tables_hold_what_score_prints(systems, tmp_path, capsys):
    assert main(["score", systems[1]]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert main(["report", *systems, *QUICK, f"--out={tmp_path / 'r.html'}"]) == 0
    rows = {row["System"]: row for row in read_csv(tmp_path / "r-tables" / "table2.csv")}
    assert list(rows) == ["Full article", "Lead-3", "Lead-K", "weak", "strong"]
    strong = rows["strong"]
    assert float(strong["ROUGE-2 low"]) < float(strong["ROUGE-2"]) == pytest.approx(printed["rouge2"], abs=1e-5)
    assert (strong["ROUGE-2 marks"], rows["weak"]["ROUGE-2 marks"], rows["weak"]["Empty"]) == ("†‡", "", "1")
    assert not {"METEOR", "Loss"} & strong.keys()
    assert [row["Prediction"] for row in read_csv(tmp_path / "r-tables" / "documents.csv")[:2]] == [MARKUP, "'=1+1"]


def test_the_page_shows_markup_as_text_and_says_what_is_missing(systems, tmp_path, open_page):
    missing = ["--metrics=rouge,novelty,alignment,fragments,bertscore", f"--bertscore_model={tmp_path}/roberta-base"]
    assert main(["report", *systems, *QUICK, *missing, f"--out={tmp_path / 'r.html'}"]) == 0
    page = open_page(tmp_path / "r.html")
    assert page.locator(".card .prose").nth(1).inner_text() == MARKUP
    assert (page.locator("img, b").count(), page.locator("figure svg").count()) == (0, 2)
    assert "bertscore is not computed" in page.locator(".warning").inner_text()
    with page.expect_download() as download:
        page.click("a[download='table2.tex']")
    assert download.value.path().read_bytes() == (tmp_path / "r-tables" / "table2.tex").read_bytes()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[2:], "lacks ids that .* has: a, b"),
        (lambda rows: [*rows, rows[0] | {"id": "z"}], "has ids that .* lacks: z"),
        (lambda rows: [*rows, rows[1]], "line 4: the id 'b' is also at .*line 2"),
        (lambda rows: [*rows[:2], rows[2] | {"reference": "Other."}], "different references under the ids: c"),
        (lambda rows: [*rows[:2], rows[2] | {"source": "Other."}], "different sources under the id: c"),
        (lambda rows: [*rows[:2], rows[2] | {"id": None}], "line 3: some rows have an id and some have none"),
    ],
)
def test_mismatched_ids_are_named(tmp_path, capsys, change, message):
    rows = [{"id": name, "prediction": "x", "reference": f"Text {name}.", "source": "Source."} for name in "abc"]
    paths = [str(write_rows(tmp_path / "one.jsonl", rows)), str(write_rows(tmp_path / "two.jsonl", change(rows)))]
    assert main(["report", *paths, *QUICK]) == 2
    assert re.search(message, capsys.readouterr().err)


def test_tables_escape_their_text():
    table = Table("t", "", ["A|B", "50%"], [["<i>_x_\\input{a}", Number(-1.5, 1, (-2, -1), "†")], ["@cmd", None]])
    assert table.markdown().splitlines()[2] == r"| \<i\>\_x\_\\input{a} | -1.5† [-2.0, -1.0] |"
    assert r"\textless{}i\textgreater{}\_x\_\textbackslash{}input\{a\} & -1.5$^\dagger$" in table.latex()
    assert table.csv().splitlines()[1:] == ["<i>_x_\\input{a},-1.5,-2,-1,†", "'@cmd,,,,"]


def test_intervals_and_tests():
    rng = np.random.default_rng(0)
    baseline = rng.normal(30, 10, 400)
    assert interval(baseline.tolist())[1:] == pytest.approx(
        stats.norm.interval(0.95, baseline.mean(), stats.sem(baseline)), abs=0.05
    )
    # A small steady gain shows in the paired test alone; a wider spread in the test of distributions alone.
    assert compare(baseline + rng.normal(0.3, 0.5, 400), baseline).marks == "†"
    assert compare(3 * baseline - 2 * baseline.mean(), baseline).marks == "‡"
    assert compare(baseline, baseline) == ((0, 0, 0), 1, 1)


def test_alpha_on_krippendorffs_own_example():
    """From "Computing Krippendorff's Alpha-Reliability" (2011): four observers, twelve units, some values missing."""
    units = ["111", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", "555", "11", "3"]
    assert krippendorff_alpha([[int(value) for value in unit] for unit in units]) == pytest.approx(0.849, abs=5e-4)


def test_from_blinded_pages_to_table_4(systems, tmp_path, open_page, capsys):
    kit, references = tmp_path / "kit", {" ".join(row["summary"].split()) for row in sample_rows()}
    assert main(["rate", *systems, f"--out={kit}", "--documents=2", "--raters=2"]) == 0
    for rater in "12":
        assert not re.search(
            "weak|strong|reference", (kit / f"rater-{rater}.html").read_text().split("<h2>")[0].lower()
        )
        page = open_page(kit / f"rater-{rater}.html")
        texts = page.locator(".card .prose").all_inner_texts()
        for number in range(2):
            grades = [5 if text in references else 3 if len(text) > 200 else 1 for text in texts[3 * number :][:3]]
            for position, grade in enumerate(grades):
                for field in page.locator(f"select[name^='{number}.{position}.']").all():
                    field.select_option(str(grade))
            for choice, grade in {"best": 5, "worst": 1, "human": 3}.items():
                page.select_option(f"select[name='{number}.{choice}']", str(grades.index(grade) + 1))
        page.reload()
        with page.expect_download() as download:
            page.click("button")
        download.value.save_as(tmp_path / f"{rater}.json")
    capsys.readouterr()
    assert main(["tally", str(kit), str(tmp_path / "1.json"), str(tmp_path / "2.json")]) == 0
    assert capsys.readouterr().out.splitlines()[2:6] == [
        "| Human reference | 5.00 | 5.00 | 5.00 | 5.00 | 100.0 | 0.0 | 0.0 |",
        "| weak | 1.00 | 1.00 | 1.00 | 1.00 | 0.0 | 100.0 | 0.0 |",
        "| strong | 3.00 | 3.00 | 3.00 | 3.00 | 0.0 | 0.0 | 100.0 |",
        "| Agreement (Krippendorff's α) | 1.00 | 1.00 | 1.00 | 1.00 | 1.00 | 1.00 | 1.00 |",
    ]
    assert main(["tally", str(kit), str(tmp_path / "1.json"), str(tmp_path / "1.json")]) == 2
    assert main(["rate", *systems, f"--out={kit}"]) == 2  # a new key would orphan the ratings
