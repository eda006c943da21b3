import pytest

from rstformer.training import optimization
from tests.model.tiny import assert_adafactor_equals_the_library


@pytest.mark.parametrize("beta1", [None, 0.9])
@pytest.mark.parametrize("stack", [1, 5000])
def test_adafactor_equals_the_library(beta1, stack, monkeypatch):
    monkeypatch.setattr(optimization, "CPU_STACK", stack)
    assert_adafactor_equals_the_library("cpu", beta1)
