import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from rstformer import InputError
from rstformer.data.layouts import Columns, find_split
from rstformer.evaluation.predictions import score_file
from rstformer.evaluation.rouge import NAMES, corpus_scores, rouge
from rstformer.evaluation.sentences import lead
from tests.toys import write_rows

WORDS = st.sampled_from(["court", "Court", "ruled", "ruling", "the", "it's", "x_y", "3.5", "re-opened", "(twice)"])
SENTENCES = st.lists(
    st.lists(WORDS, min_size=1, max_size=8).map(lambda w: f"The {' '.join(w)} today."), min_size=1, max_size=4
)


@given(SENTENCES, SENTENCES)
def test_equals_rouge_score_on_ascii_with_sentences_split_by_us(prediction, reference):
    expected = RougeScorer(NAMES).score("\n".join(reference), "\n".join(prediction))
    assert rouge(" ".join(prediction), [" ".join(reference)]) == {name: 100 * expected[name].fmeasure for name in NAMES}


def test_non_ascii_letters_count():
    assert (rouge("Größe", ["Grüße"])["rouge1"], rouge("Größe", ["Gro\u0308ße"])["rouge1"]) == (0, 100)


def test_empty_predictions_score_zero_and_are_counted():
    scores = corpus_scores(["", ".", "It rained.", "It rained."], [["It rained."]] * 3 + [["No.", "It rained."]])
    assert scores == dict.fromkeys(NAMES, 50) | {"documents": 4, "empty_predictions": 2}


def test_a_repeated_id_is_refused(tmp_path):
    path = write_rows(tmp_path / "scored.jsonl", [{"id": "a", "prediction": "x", "reference": "x"}] * 2)
    with pytest.raises(InputError, match=r"line 2: the id 'a' is also at .*line 1"):
        score_file(path)


def test_lead3_on_elife_is_near_its_value_with_the_files_own_sentences(real_data):
    splits = [find_split(str(real_data / "elife"), name, Columns()) for name in ("validation", "test")]
    examples = [example for split in splits for example in split.read()]
    scores = corpus_scores([lead(e["document"]) for e in examples], [e["references"] for e in examples])
    print(json.dumps(scores))
    assert [scores["rouge1"], scores["rouge2"], scores["rougeLsum"]] == pytest.approx([15.99, 3.78, 14.72], abs=1)
