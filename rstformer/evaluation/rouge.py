"""ROUGE F1 on `rouge-score`, unstemmed as in the paper."""

import unicodedata
from collections.abc import Sequence
from statistics import fmean

import regex
from rouge_score.rouge_scorer import RougeScorer

from rstformer.evaluation.sentences import split_sentences

NAMES = ("rouge1", "rouge2", "rougeL", "rougeLsum")
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")


class _Words:
    """Equal to rouge-score's tokenizer on ASCII. That one drops all other letters, so "Größe" matches "Grüße"."""

    def tokenize(self, text: str) -> list[str]:
        return _WORD.findall(unicodedata.normalize("NFC", text).lower())


def rouge(prediction: str, references: Sequence[str]) -> dict[str, float]:
    """F1 from 0 to 100, each measure against its best reference."""
    # rouge-score takes the sentences of Lsum from line breaks alone.
    predicted, *targets = ("\n".join(split_sentences(text)) for text in (prediction, *references))
    scores = RougeScorer(NAMES, tokenizer=_Words()).score_multi(targets, predicted)
    return {name: 100.0 * scores[name].fmeasure for name in NAMES}


def is_empty(prediction: str) -> bool:
    return _WORD.search(prediction) is None


def corpus_scores(predictions: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, float]:
    """Means over documents. A prediction without a word scores 0 and is counted."""
    each = [rouge(*pair) for pair in zip(predictions, references, strict=True)]
    means = {name: fmean(scores[name] for scores in each) for name in NAMES}
    return means | {"documents": len(each), "empty_predictions": sum(map(is_empty, predictions))}
