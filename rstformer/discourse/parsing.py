"""Choose and run a parser by name."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path

from rstformer.discourse.document import Discourse
from rstformer.errors import InputError

BUILTIN = "builtin"
MAX_CHARACTERS = 10_000_000  # over two million tokens
ALGORITHM = 1  # part of every parser's identity; raise it when the same weights would give another parse
_FILES = ("parser.json", "parser.safetensors")


def parse(text: str, parser: str = BUILTIN) -> Discourse:
    """The discourse structure of a text. `parser` is `builtin`, or a folder written by `make parser`."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the text has {len(text):,} characters; the parser's limit is {MAX_CHARACTERS:,}")
    return load_parser(parser)(text)


def parser_folder(parser: str) -> Path:
    folder = Path(__file__).parent / "builtin" / "weights" if parser == BUILTIN else Path(parser)
    if not all((folder / name).is_file() for name in _FILES):
        raise InputError(f"the parser {parser!r} is neither {BUILTIN!r} nor a folder with {' and '.join(_FILES)}")
    return folder


@cache
def parser_identity(parser: str) -> str:
    """A name that changes whenever the parser's output may. Loads no model."""
    digest = hashlib.sha256(str(ALGORITHM).encode())
    for name in _FILES:
        digest.update((parser_folder(parser) / name).read_bytes())
    return digest.hexdigest()[:16]


@cache
def load_parser(parser: str) -> Callable[[str], Discourse]:
    import torch

    from rstformer.discourse.builtin.network import ParserNetwork
    from rstformer.discourse.builtin.parser import BuiltinParser

    # Building the network draws random numbers; a caller's seed must not depend on whether it had to parse.
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
        network = ParserNetwork.load(parser_folder(parser))
    return BuiltinParser(network.cuda() if torch.cuda.is_available() else network)
