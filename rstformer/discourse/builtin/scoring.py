"""Score parses against gold trees over the same text, with no EDU boundaries given."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from rstformer.discourse.document import Discourse


def _items(discourse: Discourse) -> dict[str, set[tuple[object, ...]]]:
    """What each measure counts. Positions skip whitespace, so tokenised and plain text compare."""
    visible = np.cumsum([0, *(not char.isspace() for char in discourse.text)])
    at = [int(visible[start]) for start, _ in discourse.edus] + [int(visible[-1])]
    # Original Parseval: one item per inner node. GUM's coarse relation is the label's first word.
    nodes = [((at[n.start], at[n.end]), n.nuclearity, n.relation.split("-")[0]) for n in discourse.tree]
    return {
        "segmentation": {(position,) for position in at[1:-1]},
        "span": {(span,) for span, _, _ in nodes},
        "nuclearity": {(span, nuclearity) for span, nuclearity, _ in nodes},
        "relation": {(span, relation) for span, _, relation in nodes},
        "full": set(nodes),
    }


def parseval(pairs: Iterable[tuple[Discourse, Discourse]]) -> dict[str, float]:
    """Micro-averaged F1, 0-100, over (predicted, gold) pairs."""
    shared: Counter[str] = Counter()
    total: Counter[str] = Counter()
    for predicted, gold in pairs:
        for (name, ours), theirs in zip(_items(predicted).items(), _items(gold).values(), strict=True):
            shared[name] += len(ours & theirs)
            total[name] += len(ours) + len(theirs)
    return {name: round(200 * shared[name] / max(count, 1), 1) for name, count in total.items()}
