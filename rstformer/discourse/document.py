"""`Discourse`, the value that parsers and tree readers produce and everything else consumes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rstformer.discourse.relations import CLASSES, relation_class
from rstformer.discourse.tree import Tree, tree_edges


@dataclass(frozen=True, eq=False)
class Edges:
    """Sparse p(source, target, relation) in parallel columns; `relation` indexes `relations`."""

    relations: tuple[str, ...]
    source: NDArray[np.int32]
    target: NDArray[np.int32]
    relation: NDArray[np.uint8]
    probability: NDArray[np.float32]

    @classmethod
    def of_tree(cls, tree: Tree, reach: int) -> "Edges":
        """The edges of one tree, up to `reach` EDUs long, each with probability 1."""
        index = {name: i for i, name in enumerate(sorted({node.relation for node in tree}))}
        rows = [(i, j, index[name]) for i, j, name in tree_edges(tree, reach)]
        source, target, relation = np.array(rows, np.int32).reshape(-1, 3).T
        return cls(tuple(index), source, target, relation.astype(np.uint8), np.ones(len(rows), np.float32))

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "Edges":
        return Edges(self.relations, self.source[rows], self.target[rows], self.relation[rows], self.probability[rows])

    def pruned(self, mass: float) -> "Edges":
        """Drop the least likely edges while every relation keeps `mass` of its total.

        Holding the share per relation holds it for any grouping of relations into classes.
        """
        keep = np.zeros(len(self.source), bool)
        for relation in np.unique(self.relation):
            rows = np.flatnonzero(self.relation == relation)
            rows = rows[np.argsort(-self.probability[rows], kind="stable")]
            running = np.cumsum(self.probability[rows], dtype=np.float64)
            keep[rows[: np.searchsorted(running, mass * running[-1]) + 1]] = True
        return self.take(keep)

    def classes(self) -> NDArray[np.int64]:
        """Each edge's position in `CLASSES`, or -1 where its relation feeds none."""
        of_relation = [relation_class(name) for name in self.relations]
        return np.array([-1 if c is None else c for c in of_relation], np.int64)[self.relation]


@dataclass(frozen=True, eq=False)
class Discourse:
    """The discourse structure of one text. It knows no tokenizer."""

    text: str
    edus: tuple[tuple[int, int], ...]
    """(start, end) character spans of the elementary discourse units, in order."""
    tree: Tree
    """The best tree."""
    marginals: Edges | None = None
    """Edge probabilities under a parser's distribution over trees; None where the tree is certain."""

    def edges(self, reach: int, one_best: bool = False) -> Edges:
        """The labelled discourse distribution, per relation, between EDUs at most `reach` apart."""
        if one_best or self.marginals is None:
            return Edges.of_tree(self.tree, reach)
        return self.marginals.take(np.abs(self.marginals.source - self.marginals.target) <= reach)

    def ldd(self, one_best: bool = False) -> NDArray[np.float32]:
        """The LDD as a dense [class, EDU, EDU] array; rows are the query side. For short texts."""
        size = len(self.edus)
        edges = self.edges(size, one_best)
        edges = edges.take(edges.classes() >= 0)
        dense = np.zeros((len(CLASSES), size, size), np.float32)
        np.add.at(dense, (edges.classes(), edges.source, edges.target), edges.probability)
        return dense
