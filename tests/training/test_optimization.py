import pytest

from tests.model.tiny import assert_adafactor_equals_the_library


@pytest.mark.parametrize("beta1", [None, 0.9])
def test_adafactor_equals_the_library(beta1):
    assert_adafactor_equals_the_library("cpu", beta1)
