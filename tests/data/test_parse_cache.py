import numpy as np
import pytest

from rstformer import InputError, parse
from rstformer.data.parse_cache import ParseCache
from rstformer.discourse.builtin.parser import BuiltinParser
from rstformer.discourse.parsing import load_parser
from tests.toys import sample_rows


@pytest.mark.parametrize("text", ["", "Hello.", sample_rows()[0]["document"]], ids=["no EDU", "one EDU", "long"])
def test_round_trip(tmp_path, text):
    cache, parsed = ParseCache(tmp_path, "builtin"), parse(text)
    assert cache.get(text) is None
    cache.put(parsed)
    stored = cache.get(text)
    assert (stored.text, stored.edus, stored.tree) == (text, parsed.edus, parsed.tree)
    np.testing.assert_allclose(stored.ldd(), parsed.ldd(), atol=0.01)
    assert text + " " not in cache


def test_every_class_keeps_95_percent_of_its_mass(tmp_path):
    text, cache = sample_rows()[1]["document"], ParseCache(tmp_path, "builtin")
    cache.put(parse(text))
    whole, stored = BuiltinParser(load_parser("builtin").network, kept_mass=1.0)(text), cache.get(text)
    share = stored.ldd().sum((1, 2)) / whole.ldd().sum((1, 2))
    assert ((share >= 0.95) & (share < 1)).all()
    assert len(stored.marginals.source) < len(whole.marginals.source) / 2


def test_a_damaged_file_is_named(tmp_path):
    cache, text = ParseCache(tmp_path, "builtin"), "It rained, so we left."
    cache.put(parse(text))
    cache.path(text).write_bytes(cache.path(text).read_bytes()[:100])
    with pytest.raises(InputError, match=cache.path(text).name):
        cache.get(text)
