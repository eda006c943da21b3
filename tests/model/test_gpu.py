"""The CUDA path against the dense reference. Needs only torch, transformers and pytest: `make test-gpu`."""

from typing import get_args

import pytest
import torch
from torch.testing import assert_close
from transformers import LEDConfig, LEDForConditionalGeneration

from rstformer.defaults import Variant
from rstformer.model.config import RSTformerConfig
from rstformer.model.modeling import RSTformer
from rstformer.model.tiled import TiledAttention
from tests.model.reference import attention_case
from tests.model.tiny import assert_adafactor_equals_the_library, global_at, gradients, ragged

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def relative_error(actual, expected):
    return float((actual.float() - expected).norm() / expected.norm().clamp(min=1e-6))


def check(backend, variant, length, dtype, tolerance, size=64, global_count=2):
    from rstformer.model.fused import FusedAttention

    torch.manual_seed(0)
    with torch.device("cuda"):
        window, reference = attention_case(variant, length, 512, global_count, edus=length // 11, heads=16)
        qkv = [torch.randn(length, 16, size).to(dtype).requires_grad_() for _ in range(3)]
    actual = (FusedAttention if backend == "fused" else TiledAttention)(window)(*qkv)
    weights = torch.randn_like(actual)
    exact = [x.detach().float().requires_grad_() for x in qkv]
    # Dense scores for 16,384 tokens take 17 GB at once, so the reference goes through the queries in parts.
    for rows in torch.arange(length, device="cuda").split(2048):
        expected = reference(*exact, rows=rows)
        assert relative_error(actual[rows].detach(), expected.detach()) < tolerance
        expected.backward(weights[rows].float())
    for gradient, x in zip(torch.autograd.grad(actual, qkv, weights), exact, strict=True):
        assert relative_error(gradient, x.grad) < tolerance


@pytest.mark.parametrize("variant", get_args(Variant))
@pytest.mark.parametrize("backend", ["fused", "tiled"])
def test_float32_equals_dense(backend, variant):
    check(backend, variant, 1500, torch.float32, 1e-4)


@pytest.mark.parametrize("backend", ["fused", "tiled"])
def test_bfloat16_at_full_size(backend):
    check(backend, "typed", 16384, torch.bfloat16, 2e-2)


@pytest.mark.parametrize(("size", "global_count"), [(16, 0), (32, 40)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.float16, 3e-3)])
def test_other_head_sizes_and_global_tokens(size, global_count, dtype, tolerance):
    check("fused", "typed", 1100, dtype, tolerance, size, global_count)


def test_one_compilation_serves_every_length(monkeypatch):
    import triton

    check("fused", "typed", 3000, torch.bfloat16, 2e-2)
    monkeypatch.setattr(triton.knobs.runtime, "jit_cache_hook", lambda **_: pytest.fail("compiled again"))
    for length, global_count in [(100, 1), (704, 16), (5001, 3)]:
        check("fused", "typed", length, torch.bfloat16, 2e-2, global_count=global_count)


@pytest.mark.parametrize("checkpointing", [False, True])
def test_whole_model_equals_stock(checkpointing):
    torch.manual_seed(0)
    config = LEDConfig(vocab_size=60, encoder_layers=2, decoder_layers=2, attention_window=1024, dropout=0.0)
    stock = LEDForConditionalGeneration(config).cuda()
    ours = RSTformer(RSTformerConfig.from_led(config)).cuda()
    ours.load_state_dict(stock.state_dict())
    ours.checkpoint_layers(checkpointing)
    inputs = {name: x.cuda() for name, x in global_at(ragged(2500, 1300), 0).items()}
    labels = torch.randint(3, 60, (2, 9), device="cuda")
    expected, actual = stock(**inputs, labels=labels), ours(**inputs, labels=labels)
    assert_close(actual.logits, expected.logits, atol=1e-4, rtol=0)
    assert_close(gradients(ours, actual.loss), gradients(stock, expected.loss), atol=1e-4, rtol=0)
    search = {"num_beams": 4, "min_new_tokens": 30, "max_new_tokens": 30, "no_repeat_ngram_size": 2}
    assert ours.eval().generate(**inputs, **search).tolist() == stock.eval().generate(**inputs, **search).tolist()


@pytest.mark.parametrize("beta1", [None, 0.9])
def test_stacked_adafactor_equals_the_library(beta1):
    assert_adafactor_equals_the_library("cuda", beta1)
