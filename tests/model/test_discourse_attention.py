"""Every variant and back end against the dense reference."""

from typing import get_args

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from rstformer.defaults import Variant
from rstformer.model.tiled import TiledAttention
from tests.model.reference import attention_case, banded, dense_encoder, noise, random_discourse, token_ldd, window_of
from tests.model.tiny import global_at, gradients, pair, ragged

VARIANTS = get_args(Variant)


@given(
    variant=st.sampled_from(VARIANTS),
    length=st.integers(3, 260),
    reach=st.integers(1, 140),
    global_count=st.integers(0, 70),
    offset=st.sampled_from([0.0, 1.0]),
    holes=st.integers(0, 30),
)
def test_tiled_equals_dense(variant, length, reach, global_count, offset, holes):
    torch.manual_seed(length)
    window, reference = attention_case(variant, length, reach, global_count, offset, holes)
    qkv = [torch.randn(length, 8, 4, dtype=torch.double, requires_grad=True) for _ in range(3)]
    actual, expected = TiledAttention(window)(*qkv), reference(*qkv)
    assert actual.isfinite().all()
    actual, expected = actual[window.is_token], expected[window.is_token]
    weights = torch.randn_like(actual)
    assert_close(actual, expected, atol=1e-5, rtol=0)
    d_actual, d_expected = (torch.autograd.grad(out, qkv, weights) for out in (actual, expected))
    assert_close(d_actual, d_expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("offset", [0.0, 1.0])
@pytest.mark.parametrize("variant", VARIANTS)
def test_model_equals_dense_reference(variant, offset):
    _, model = pair(discourse=variant, discourse_offset=offset)
    inputs, labels = global_at(ragged(150), 0, 60), torch.randint(3, 60, (1, 7))
    edu_ids, ldd = random_discourse(150, 20)
    actual = model(**inputs, edu_ids=edu_ids[None], ldd=banded(ldd)[None], labels=labels)
    by_token = token_ldd(edu_ids, noise(20) if variant == "random" else ldd)
    states = dense_encoder(model, inputs["input_ids"][0], inputs["global_attention_mask"][0].bool(), by_token)
    expected = model(encoder_outputs=(states[None],), labels=labels)
    assert_close(actual.logits, expected.logits, atol=1e-4, rtol=0)
    assert_close(gradients(model, actual.loss), gradients(model, expected.loss), atol=1e-4, rtol=0)
    assert torch.allclose(actual.logits, model(**inputs, labels=labels).logits, atol=1e-3) == (variant == "none")


@pytest.mark.parametrize("changed", range(4))
def test_one_class_changes_only_its_own_heads(changed):
    torch.manual_seed(0)
    edu_ids, ldd = random_discourse(100, 12)
    is_token, qkv = torch.ones(100, dtype=torch.bool), torch.randn(3, 100, 12, 4)
    one_class = ldd * (torch.arange(4) == changed)[:, None, None]
    with_it, without = (
        TiledAttention(window_of("typed", 20, is_token, ~is_token, edu_ids, table, heads=12))(*qkv)
        for table in (one_class, 0 * ldd)
    )
    assert (with_it != without).any(2).any(0).tolist() == [head // 3 == changed for head in range(12)]


def test_random_values_are_uniform_and_fixed():
    values = noise(200)
    off_diagonal = values[:, ~torch.eye(200, dtype=torch.bool)]
    assert values.diagonal(dim1=1, dim2=2).eq(0).all()
    assert_close(off_diagonal.histc(10, 0, 1) / off_diagonal.numel(), torch.full((10,), 0.1), atol=0.005, rtol=0)
    assert torch.corrcoef(off_diagonal).triu(1).abs().max() < 0.02
    assert torch.equal(noise(30), values[:, :30, :30])


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_document_alone_equals_itself_in_a_ragged_batch(variant):
    """The second document has no parse, so it is plain LED even at offset 0."""
    stock, model = pair(discourse=variant, discourse_offset=0.0)
    inputs = ragged(90, 150)
    edu_ids, ldd = random_discourse(90, 20)
    alone = {name: x[:1, :90] for name, x in inputs.items()} | {"edu_ids": edu_ids[None], "ldd": banded(ldd)[None]}
    batch = inputs | {"edu_ids": torch.full((2, 150), -1), "ldd": torch.zeros(2, 4, 25, 51)}
    batch["edu_ids"][0, :90], batch["ldd"][0, :, :20, 5:46] = edu_ids, banded(ldd)
    states = model.led.encoder(**batch)[0]
    assert_close(states[0, :90], model.led.encoder(**alone)[0][0], atol=1e-5, rtol=0)
    assert_close(states[1], stock.led.encoder(**global_at(inputs, 0))[0][1], atol=1e-4, rtol=0)
    search = {"num_beams": 3, "min_new_tokens": 12, "max_new_tokens": 12}
    assert model.generate(**batch, **search)[0].tolist() == model.generate(**alone, **search)[0].tolist()


def test_generate_encodes_as_forward_does():
    _, model = pair(discourse="typed")
    edu_ids, ldd = random_discourse(90, 20)
    inputs = ragged(90) | {"edu_ids": edu_ids[None], "ldd": banded(ldd)[None]}
    seen = []
    model.led.encoder.register_forward_hook(lambda _module, _inputs, output: seen.append(output[0]))
    model(**inputs, labels=torch.tensor([[4]]))
    model.generate(**inputs, num_beams=2, max_new_tokens=3)
    assert len(seen) == 2
    assert torch.equal(*seen)


def test_bfloat16_stays_finite_and_close():
    _, model = pair(discourse="typed")
    edu_ids, ldd = random_discourse(150, 20)
    inputs = global_at(ragged(150)) | {"edu_ids": edu_ids[None], "ldd": banded(ldd)[None]}
    inputs["attention_mask"][0, 20:100] = 0  # rows in the middle see no key at all
    labels = torch.randint(3, 60, (1, 7))
    with torch.autocast("cpu", torch.bfloat16):
        loss = model(**inputs, labels=labels).loss
    assert all(gradient.isfinite().all() for gradient in gradients(model, loss).values())
    assert loss.item() == pytest.approx(model(**inputs, labels=labels).loss.item(), abs=0.1)
