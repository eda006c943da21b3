"""Run the network and the chart over a text of any length."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from rstformer.discourse.builtin.chart import Chart
from rstformer.discourse.builtin.network import EduStates, ParserNetwork
from rstformer.discourse.builtin.words import ends_sentence, split_words
from rstformer.discourse.document import Discourse, Edges
from rstformer.discourse.tree import Node, Tree, as_tree, pieces

KEPT_MASS = 0.96  # of every relation; the margin over 95% pays for rounding in the cache
BLOCK_EDUS = 512  # per chart, which bounds memory; no node with marginals crosses from one block to the next
NEGLIGIBLE = 1e-7  # edges below this are not even listed for pruning


class BuiltinParser:
    def __init__(self, network: ParserNetwork, kept_mass: float = KEPT_MASS) -> None:
        self.network, self.kept_mass = network, kept_mass
        self.labels = network.config.labels
        self.relations = tuple(sorted({relation for _, relation in self.labels}))

    @torch.inference_mode()
    def __call__(self, text: str) -> Discourse:
        words = split_words(text)
        if not words.texts:
            return Discourse(text, (), ())
        vectors = self.network.word_vectors(words.texts)
        opens = (self.network.boundary_logits(vectors) > 0).cpu().numpy()
        first = np.flatnonzero((opens & words.may_start) | words.must_start)
        last = np.append(first[1:], len(opens)) - 1
        edus = tuple(zip(words.spans[first, 0].tolist(), words.spans[last, 1].tolist(), strict=True))
        stops = [ends_sentence(text[start:end]) for start, end in edus]
        states = self.network.edu_states(vectors, torch.from_numpy(first).to(vectors.device), stops)

        nodes: list[Node] = []
        blocks = []
        for start, end in _blocks(stops):
            if end - start > 1:
                boundaries = list(range(start, end + 1))
                chart = self.network.chart(states, boundaries)
                nodes += self._nodes(chart, boundaries)
                blocks.append(self._edges(chart, start).pruned(self.kept_mass))
        tree = self._join_pieces(as_tree(nodes), states, len(edus))
        if not blocks:
            return Discourse(text, edus, tree)
        columns = ("source", "target", "relation", "probability")
        marginals = Edges(self.relations, *(np.concatenate([getattr(b, name) for b in blocks]) for name in columns))
        return Discourse(text, edus, tree, marginals)

    def _nodes(self, chart: Chart, boundaries: list[int]) -> list[Node]:
        return [
            Node(boundaries[start], boundaries[split], boundaries[end], *self.labels[label])
            for start, split, end, label in chart.best_tree()
        ]

    def _join_pieces(self, tree: Tree, states: EduStates, size: int) -> Tree:
        """Parse the top-level subtrees as units, a chart's width at a time, until one is left."""
        width = self.network.config.chart_width
        while len(tops := pieces(tree, size)) > 1:
            nodes = list(tree)
            for first in range(0, len(tops) - 1, width):
                group = tops[first : first + width]
                boundaries = [group[0][0], *(end for _, end in group)]
                nodes += self._nodes(self.network.chart(states, boundaries), boundaries)
            tree = as_tree(nodes)
        return tree

    def _edges(self, chart: Chart, first_edu: int) -> Edges:
        nuclear = torch.tensor([[side == "N" for side in nuclearity] for nuclearity, _ in self.labels])
        table: Tensor = chart.left.new_zeros(len(self.relations), 2, chart.size, chart.width)
        for (_, relation), sides, band in zip(
            self.labels, nuclear, chart.pair_marginals(nuclear.to(table.device)), strict=True
        ):
            table[self.relations.index(relation), sides] += band
        probabilities = table.cpu().numpy()
        relation_ids, backwards, left, distance = rows = np.nonzero(probabilities > NEGLIGIBLE)
        source = (first_edu + left + distance * backwards).astype(np.int32)
        target = (first_edu + left + distance * (1 - backwards)).astype(np.int32)
        return Edges(self.relations, source, target, relation_ids.astype(np.uint8), probabilities[rows].clip(max=1))


def _blocks(ends_sentences: list[bool]) -> Iterator[tuple[int, int]]:
    """Runs of at most BLOCK_EDUS EDUs, cut after a sentence where there is one."""
    cuts = [0]
    while len(ends_sentences) - cuts[-1] > BLOCK_EDUS:
        limit = cuts[-1] + BLOCK_EDUS
        cuts.append(next((cut for cut in range(limit, limit - BLOCK_EDUS // 2, -1) if ends_sentences[cut - 1]), limit))
    return pairwise([*cuts, len(ends_sentences)])
