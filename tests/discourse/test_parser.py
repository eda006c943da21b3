"""The shipped parser, and its training."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from rstformer import Discourse, InputError, parse
from rstformer.discourse.builtin.scoring import parseval
from rstformer.discourse.builtin.train import evaluate, read_trees, train
from rstformer.discourse.builtin.words import split_words
from rstformer.discourse.parsing import load_parser, parser_identity
from rstformer.discourse.tree import Node, pieces
from tests.toys import sample_rows


def units(discourse):
    return [discourse.text[start:end] for start, end in discourse.edus]


def test_a_concession_and_a_cause():
    discourse = parse("Although it was raining, we walked to the station because the bus had broken down.")
    assert units(discourse) == [
        "Although it was raining,",
        "we walked to the station",
        "because the bus had broken down.",
    ]
    _, contingency, comparison, _ = discourse.ldd()
    assert 0.5 < comparison[1, 0] < 1
    assert 0.5 < contingency[1, 2] < 1


@given(st.text(max_size=80) | st.text("ab .,\n\r—’n't。", max_size=80))
@example("")
@example("Hello.")
@example("One. Two.")
@example("x" * 3000)
def test_edus_cover_the_untouched_text_in_order(text):
    discourse = parse(text)
    assert discourse.text == text
    assert "".join("".join(units(discourse)).split()) == "".join(text.split())
    assert all(unit and unit == unit.strip() for unit in units(discourse))
    assert len(discourse.tree) == max(0, len(discourse.edus) - 1)
    ldd = discourse.ldd()
    assert not ldd.diagonal(axis1=1, axis2=2).any()
    assert (ldd.sum(0) <= 1.0001).all()


def test_5000_edus_make_one_tree():
    discourse = parse("Yes.\n\n" * 5000)
    assert (len(discourse.edus), len(discourse.tree), pieces(discourse.tree, 5000)) == (5000, 4999, [(0, 5000)])
    assert np.isfinite(discourse.marginals.probability).all()


def test_tokenised_and_plain_text_read_the_same():
    plain, tokenised = "They don't agree (see Smith et al., 2014).", "They do n't agree ( see Smith et al . , 2014 ) ."
    assert split_words(plain).texts == split_words(tokenised).texts


def test_the_same_text_gives_the_same_parse():
    text = sample_rows()[0]["document"][:1500]
    assert np.array_equal(parse(text).ldd(), parse(text).ldd())


def test_a_text_past_the_limit_is_refused():
    with pytest.raises(InputError, match="limit is 10,000,000"):
        parse("x" * 10_000_001)


def test_parseval_by_hand():
    def discourse(text, *nodes):
        return Discourse(text, tuple((text.index(c), text.index(c) + 1) for c in "abc"), tuple(Node(*n) for n in nodes))

    gold = discourse("a , b c", (0, 1, 2, "NS", "joint-list"), (0, 2, 3, "NS", "causal-cause"))
    predicted = discourse("a, b c", (1, 2, 3, "NS", "joint-list"), (0, 1, 3, "SN", "causal-result"))
    assert parseval([(predicted, gold)]) == {
        "segmentation": 100,
        "span": 50,
        "nuclearity": 0,
        "relation": 50,
        "full": 0,
    }


def test_a_parser_trained_on_two_trees_learns_them(tmp_path):
    (tmp_path / "trees").mkdir()
    for name in "abc":
        (tmp_path / "trees" / f"{name}.rs3").write_text(
            '<rst><body><segment id="1">We left</segment><segment id="2" parent="1" relname="cause">as it rained .'
            '</segment><segment id="3" parent="1" relname="summary">So it goes .</segment></body></rst>'
        )
    train(tmp_path / "trees", tmp_path / "parser", frozen_epochs=10, epochs=1)
    folder = str(tmp_path / "parser")
    assert evaluate(load_parser(folder).network, read_trees(tmp_path / "trees"))["full"] == 100
    assert parser_identity(folder) != parser_identity("builtin")


def test_scores_on_gum_dev_are_those_of_the_model_card(real_data):
    scores = evaluate(load_parser("builtin").network, read_trees(real_data / "gum" / "dev"))
    card = {"segmentation": 89.4, "span": 49.7, "nuclearity": 34.5, "relation": 28.1, "full": 26.8}
    assert scores == pytest.approx(card, abs=0.3)
