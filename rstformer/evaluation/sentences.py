"""Sentences, for ROUGE-Lsum and the Lead baseline."""

from sentencex import segment


def split_sentences(text: str) -> list[str]:
    return [" ".join(sentence.split()) for sentence in segment("en", text) if sentence.strip()]


def lead(text: str, count: int = 3) -> str:
    """The text's first sentences. Only its opening is split."""
    return " ".join(split_sentences(text[: 5_000 * count])[:count])
