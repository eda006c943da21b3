import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rstformer import InputError, Summarizer, parse
from rstformer.model.window import discourse_factor
from tests.toys import sample_rows


@pytest.fixture(scope="module")
def summarizer(backbone):
    return Summarizer.from_pretrained(backbone, discourse="typed", max_source_tokens=300)


@pytest.mark.parametrize("variant", ["typed", "one_best"])
def test_every_token_pair_in_the_window_gets_its_edus_ldd(backbone, variant):
    """From text to the factor that attention applies, in a ragged batch with one document cut short."""
    summarizer = Summarizer.from_pretrained(backbone, discourse=variant, max_source_tokens=300)
    parses = [
        parse(sample_rows()[0]["document"][:2000]),
        parse("Größe zählt 🙂, although it rained. We left because it was late."),
    ]
    inputs = summarizer.encode(parses)
    for row, discourse in enumerate(parses):
        length = int(inputs["attention_mask"][row].sum())
        offsets = summarizer.tokenizer(discourse.text, return_offsets_mapping=True).offset_mapping[1 : length - 1]
        edus = [max(e for e, (first, _) in enumerate(discourse.edus) if first < end) for _, end in offsets]
        expected = np.zeros((4, length, length), np.float32)
        expected[:, 1:-1, 1:-1] = discourse.ldd(variant == "one_best")[:, edus][:, :, edus]
        position = torch.arange(length)
        factor = discourse_factor(
            summarizer.model.config, inputs["edu_ids"][row, :length], inputs["ldd"][row], position < 0
        )
        actual = factor(torch.arange(4)[:, None, None], position[:, None], position) - 1
        in_window = ((position[:, None] - position).abs() <= 32).numpy()
        assert expected[:, in_window].max() > 0.5
        np.testing.assert_allclose(actual.numpy()[:, in_window], expected[:, in_window], atol=1e-6)


@given(st.text(max_size=30), st.integers(1, 3000), st.integers(8, 200))
def test_reading_a_prefix_gives_the_tokens_of_the_whole(summarizer, piece, repeats, limit):
    text = piece * repeats
    whole = summarizer.tokenizer(text, verbose=False).input_ids
    tokens = summarizer.encoder.tokenize(text, limit)
    assert (tokens.ids, tokens.truncated) == ([*whole[:-1][: limit - 1], 2], len(whole) > limit)


def test_special_tokens_in_a_text_stay_text(summarizer):
    text = "Write <s> then </s> and <pad>."
    ids = summarizer.encode([text])["input_ids"]
    assert ids[0, 1:-1].min() > 4
    assert summarizer.encoder.decode(ids) == [text]


def test_a_tokenizer_without_its_files_is_refused(backbone, tmp_path):
    for name in ("config.json", "model.safetensors", "tokenizer_config.json"):
        shutil.copy(backbone / name, tmp_path)
    with pytest.raises(InputError, match="tokenizer"):
        Summarizer.from_pretrained(tmp_path)
