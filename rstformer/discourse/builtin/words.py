"""Split text into the words that the parser reads."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# Punctuation and "n't" stand alone, so tokenised and ordinary text give the same words.
# The bound on a word's length keeps the look-ahead linear on text without spaces.
_WORD = re.compile(r"\w{1,40}(?=n['’]t\b)|\w{1,40}|\S")
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n|\r[^\S\r]*\r|\f|\u2029")
_DASHES = "—–"
_UNSPACED_STOPS = "。！？，；"
_CLOSERS = " \"'”’»«“)]"


class Words(NamedTuple):
    texts: list[str]
    spans: NDArray[np.int64]
    """[word, 2] character offsets."""
    may_start: NDArray[np.bool_]
    """An EDU may start at this word: it follows a space or touches a dash."""
    must_start: NDArray[np.bool_]
    """The word opens the text or a paragraph."""


def split_words(text: str) -> Words:
    matches = list(_WORD.finditer(text))
    texts = [match.group() for match in matches]
    spans = np.array([match.span() for match in matches], np.int64).reshape(-1, 2)
    may_start = np.array(
        [
            start == 0 or text[start - 1].isspace() or text[start - 1] in _UNSPACED_STOPS or word in _DASHES
            for word, start in zip(texts, spans[:, 0].tolist(), strict=True)
        ],
        bool,
    )
    must_start = np.zeros(len(texts) + 1, bool)
    must_start[np.searchsorted(spans[:, 0], [0, *(m.end() for m in _BLANK_LINE.finditer(text))])] = True
    return Words(texts, spans, may_start, must_start[:-1])


def ends_sentence(edu: str) -> bool:
    return edu.rstrip(_CLOSERS).endswith((".", "!", "?", "。", "！", "？"))
