import pytest
import torch
from torch.nn.functional import cross_entropy

from rstformer.model.sublayers import dropout, token_losses


@pytest.mark.parametrize("probability", [0.1, 0.5])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(probability):
    torch.manual_seed(0)
    states = torch.ones(100_001, 4, requires_grad=True)
    out = dropout(states, probability, training=True)
    # Four neighbours come from one random number.
    assert (out == 0).float().mean(0).tolist() == pytest.approx([probability] * 4, abs=0.005)
    assert torch.corrcoef(out.detach().T).triu(1).abs().max() < 0.015
    assert out.mean().item() == pytest.approx(1, abs=0.005)
    assert torch.equal(torch.autograd.grad(out.sum(), states)[0], out)
    assert dropout(states, probability, training=False) is states


def test_losses_in_chunks_equal_cross_entropy():
    torch.manual_seed(0)
    logits, labels = torch.randn(3, 70, 20), torch.randint(20, (3, 70))
    labels[1, 50:] = -100
    torch.testing.assert_close(token_losses(logits, labels), cross_entropy(logits.mT, labels, reduction="none"))
