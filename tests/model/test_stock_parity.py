"""Without discourse input, RSTformer is stock LED."""

import pytest
import torch
from torch.testing import assert_close
from transformers import AutoModelForSeq2SeqLM, BartConfig, BartForConditionalGeneration, GPT2Config

from rstformer.errors import InputError
from rstformer.model.modeling import CACHE, RSTformer
from tests.model.tiny import SIZES, global_at, gradients, pair, ragged

TOLERANCE = {"atol": 1e-4, "rtol": 0}


@pytest.mark.parametrize("lengths", [(5,), (48,), (203, 77, 130), (1100,)])
@pytest.mark.parametrize("positions", [(), (0,), (0, 3, -1)])
def test_logits_and_gradients(lengths, positions):
    stock, ours = pair(discourse="typed")
    inputs = global_at(ragged(*lengths), *positions)
    labels = torch.randint(3, 60, (len(lengths), 9))
    labels[0, 6:] = -100
    expected, actual = stock(**inputs, labels=labels), ours(**inputs, labels=labels)
    assert_close(actual.logits, expected.logits, **TOLERANCE)
    assert_close(gradients(ours, actual.loss), gradients(stock, expected.loss), **TOLERANCE)


def test_masks_with_holes():
    stock, ours = pair()
    inputs = ragged(150, 90)
    inputs["attention_mask"][0, 20:100] = inputs["attention_mask"][1, :7] = 0
    inputs = global_at(inputs, 10) | {"decoder_input_ids": torch.randint(3, 60, (2, 6))}
    inputs["decoder_attention_mask"] = torch.tensor([[1, 1, 0, 1, 1, 1], [1, 1, 1, 1, 0, 0]])
    assert_close(ours(**inputs).logits, stock(**inputs).logits, **TOLERANCE)


def test_first_token_is_global_by_default():
    stock, ours = pair()
    inputs, labels = ragged(100, 70), torch.randint(3, 60, (2, 5))
    assert_close(ours(**inputs, labels=labels).logits, stock(**global_at(inputs, 0), labels=labels).logits, **TOLERANCE)


@pytest.mark.parametrize(
    "search",
    [
        {"num_beams": 1},
        {"num_beams": 4, "length_penalty": 2.0, "no_repeat_ngram_size": 3},
        {"num_beams": 3, "num_return_sequences": 2, "no_repeat_ngram_size": 2, "min_new_tokens": 80},
        {"num_beams": 3, "use_cache": False, "max_new_tokens": 10, "no_repeat_ngram_size": 2},
        {"num_beams": 2, "decoder_input_ids": torch.tensor([[2, 0, 7]] * 3), "no_repeat_ngram_size": 2},
        {"do_sample": True, "num_return_sequences": 2},
    ],
)
def test_generation(search):
    stock, ours = pair()
    inputs, search = ragged(203, 77, 130), {"max_new_tokens": 90} | search
    torch.manual_seed(1)
    expected = stock.generate(**global_at(inputs, 0), **search)
    torch.manual_seed(1)
    assert ours.generate(**inputs, **search).tolist() == expected.tolist()


def test_beams_share_one_copy_of_the_source():
    _, ours = pair()
    inputs = ragged(203, 77)

    def source_bytes(beams):
        output = ours.generate(**inputs, num_beams=beams, max_new_tokens=4, return_dict_in_generate=True)
        tensors = [t for layer in output[CACHE].source.values() for document in layer for t in document]
        return sum(t.untyped_storage().nbytes() for t in tensors)

    assert source_bytes(1) == source_bytes(8) == (203 + 77) * 32 * 4 * 2 * 2  # no padding either


def test_checkpointing_changes_neither_gradients_nor_caching():
    _, ours = pair()
    inputs, labels = ragged(1100, 77), torch.randint(3, 60, (2, 9))

    def step():
        torch.manual_seed(1)
        return gradients(ours, ours.train()(**inputs, labels=labels).loss)

    expected = step()
    ours.checkpoint_layers()
    assert_close(step(), expected, atol=1e-6, rtol=0)
    output = ours.eval().generate(**inputs, min_new_tokens=5, max_new_tokens=5, return_dict_in_generate=True)
    assert output[CACHE].get_seq_length() == 5


def test_every_weight_gets_a_gradient_without_global_tokens():
    """DDP stops on a weight that has none."""
    _, ours = pair()
    ours(**global_at(ragged(40)), labels=torch.tensor([[4, 5]])).loss.backward()
    assert [name for name, weight in ours.named_parameters() if weight.grad is None] == []


def test_stretched_bart_equals_bart_under_half_a_window(tmp_path):
    torch.manual_seed(0)
    bart = BartForConditionalGeneration(BartConfig(**SIZES, max_position_embeddings=1024)).eval()
    bart.save_pretrained(tmp_path)
    ours = RSTformer.from_pretrained(tmp_path)
    inputs, labels = ragged(511, 60), torch.randint(3, 60, (2, 9))
    assert_close(ours(**inputs, labels=labels).logits, bart(**inputs, labels=labels).logits, **TOLERANCE)
    search = {"num_beams": 4, "max_new_tokens": 20, "no_repeat_ngram_size": 2}
    assert ours.generate(**inputs, **search).tolist() == bart.generate(**inputs, **search).tolist()
    positions = ours.led.encoder.embed_positions.weight
    assert torch.equal(positions[15 * 1024 :], bart.model.encoder.embed_positions.weight[2:])
    assert ours.lm_head.weight is ours.led.encoder.embed_tokens.weight
    assert all(weight.requires_grad for weight in ours.parameters())


def test_loads_led_and_its_own_exports(tmp_path):
    stock, _ = pair()
    stock.save_pretrained(tmp_path / "led")
    assert RSTformer.from_pretrained(tmp_path / "led").config.discourse == "none"
    RSTformer.from_pretrained(tmp_path / "led", discourse="untyped").save_pretrained(tmp_path / "export")
    ours = RSTformer.from_pretrained(tmp_path / "export")
    assert ours.config.discourse == "untyped"
    assert_close(ours.state_dict(), stock.state_dict(), atol=0, rtol=0)
    with pytest.raises(ValueError, match="RSTformerConfig"):
        AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "export")


def test_refusals(tmp_path):
    _, ours = pair()
    with pytest.raises(InputError, match=r"1297 tokens.*1296 positions"):
        ours(**ragged(1297), labels=torch.tensor([[4]]))
    with pytest.raises(InputError, match=r"129 tokens.*128"):
        ours(**ragged(9), labels=torch.full((1, 129), 4))
    with pytest.raises(InputError, match="output_attentions"):
        ours.generate(**ragged(9), output_attentions=True, max_new_tokens=2)
    with pytest.raises(InputError, match="attention_dropout=0"):
        pair(attention_dropout=0.1)[1].train()(**ragged(9), labels=torch.tensor([[4]]))
    with pytest.raises(InputError, match="choose from none, typed"):
        pair(discourse="tpyed")
    GPT2Config().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="is a gpt2 model"):
        RSTformer.from_pretrained(tmp_path)
