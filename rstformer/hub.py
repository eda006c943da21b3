"""Load from the Hugging Face Hub or a folder, with failures as clear errors."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer, PreTrainedTokenizerBase

from rstformer.errors import InputError


def load_pretrained(load: Callable[..., Any], name: str, **settings: Any) -> Any:
    """`load(name)`, where `load` is the `from_pretrained` of a transformers class, or calls one."""
    if Path(name).is_absolute() and not Path(name).is_dir():
        raise InputError(f"cannot load {name!r}: there is no such folder")
    try:
        return load(name, **settings)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        reason = str(error).strip().splitlines()[0]
        raise InputError(f"cannot load {name!r} from a folder or the Hugging Face Hub: {reason}") from error


def load_tokenizer(name: str) -> PreTrainedTokenizerBase:
    # With split_special_tokens, a literal "</s>" in a user's text stays text.
    tokenizer = load_pretrained(AutoTokenizer.from_pretrained, name, split_special_tokens=True)
    # transformers 5 builds an empty tokenizer when the vocabulary files are missing.
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise InputError(f"{name}: its tokenizer has no vocabulary; are the tokenizer files missing?")
    return tokenizer
