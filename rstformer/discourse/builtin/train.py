"""Train the built-in parser on a folder of trees: `python -m rstformer.discourse.builtin.train --help`."""

import json
import logging
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from jsonargparse import auto_cli
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from transformers import get_linear_schedule_with_warmup

from rstformer.discourse.builtin.chart import LabelledSplit
from rstformer.discourse.builtin.network import ParserConfig, ParserNetwork
from rstformer.discourse.builtin.parser import BuiltinParser
from rstformer.discourse.builtin.scoring import parseval
from rstformer.discourse.builtin.words import ends_sentence, split_words
from rstformer.discourse.document import Discourse
from rstformer.discourse.rs3 import read_tree
from rstformer.discourse.tree import pieces
from rstformer.errors import InputError

log = logging.getLogger(__name__)
HELD_OUT_EVERY = 12  # every twelfth file, in name order, selects the epoch and the temperature
BOUNDARY_WEIGHT = 4.0  # segmentation errors spoil every node above them


@dataclass
class _Example:
    gold: Discourse
    words: list[str]
    starts: Tensor
    frozen_vectors: Tensor | None = None

    @classmethod
    def of(cls, gold: Discourse) -> "_Example":
        words = split_words(gold.text)
        starts = np.searchsorted(words.spans[:, 0], [start for start, _ in gold.edus])
        return cls(gold, words.texts, torch.from_numpy(starts))


def _tree_loss(network: ParserNetwork, gold: Discourse, vectors: Tensor, starts: Tensor) -> Tensor:
    """Negative log-likelihood of the gold tree: nodes that fit the chart, then the nodes that join those."""
    states = network.edu_states(vectors, starts, [ends_sentence(gold.text[a:b]) for a, b in gold.edus])
    width, labels = network.config.chart_width, network.config.labels
    boundaries, remaining, loss = list(range(len(gold.edus) + 1)), gold.tree, vectors.new_zeros(())
    while remaining:
        unit = {boundary: index for index, boundary in enumerate(boundaries)}
        fits = [n for n in remaining if unit[n.end] - unit[n.start] <= width]
        level = tuple(n._replace(start=unit[n.start], split=unit[n.split], end=unit[n.end]) for n in fits)
        tops = pieces(level, len(boundaries) - 1)
        nodes = [LabelledSplit(*n[:3], labels.index((n.nuclearity, n.relation))) for n in level]
        loss = loss - network.chart(states, boundaries).log_probability(nodes, tops)
        remaining = tuple(n for n in remaining if unit[n.end] - unit[n.start] > width)
        boundaries = [0, *(boundaries[end] for _, end in tops)]
    return loss


def _loss(network: ParserNetwork, example: _Example) -> Tensor:
    vectors = network.word_vectors(example.words) if example.frozen_vectors is None else example.frozen_vectors
    starts = example.starts.to(vectors.device)
    is_start = vectors.new_zeros(len(vectors)).index_fill(0, starts, 1)
    boundaries = binary_cross_entropy_with_logits(network.boundary_logits(vectors), is_start, reduction="sum")
    return (BOUNDARY_WEIGHT * boundaries + _tree_loss(network, example.gold, vectors, starts)) / len(starts)


def _fit(network: ParserNetwork, train: list[_Example], held_out: list[Discourse], epochs: int) -> None:
    """Train, and leave the network at its best epoch on the held-out trees."""
    encoder = [p for p in network.encoder.parameters() if p.requires_grad]
    heads = [p for name, p in network.named_parameters() if not name.startswith("encoder.")]
    optimizer = torch.optim.AdamW([{"params": encoder, "lr": 2e-4}, {"params": heads, "lr": 1.5e-3}], fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, len(train) // 3, epochs * len(train))
    best_score, best_weights = -1.0, network.trained_weights()
    for epoch in range(epochs):
        network.train()
        total = 0.0
        for example in random.sample(train, len(train)):
            loss = _loss(network, example)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(encoder + heads, 2.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            total += loss.item()
        scores = evaluate(network.eval(), held_out)
        log.info("epoch %d: loss %.3f per EDU, held out %s", epoch + 1, total / len(train), scores)
        if sum(scores.values()) > best_score:
            best_score, best_weights = sum(scores.values()), network.trained_weights()
    network.load_state_dict(best_weights, strict=False)


@torch.no_grad()
def _calibrate(network: ParserNetwork, held_out: list[_Example]) -> None:
    """Set the temperature under which the held-out trees are likeliest."""
    inputs = [(e.gold, v := network.word_vectors(e.words), e.starts.to(v.device)) for e in held_out]
    losses = {}
    for tenths in range(8, 21):
        network.config.temperature = tenths / 10
        losses[tenths / 10] = sum(float(_tree_loss(network, *arguments)) for arguments in inputs)
    network.config.temperature = min(losses, key=losses.__getitem__)


def evaluate(network: ParserNetwork, trees: list[Discourse]) -> dict[str, float]:
    parser = BuiltinParser(network)
    return parseval((parser(gold.text), gold) for gold in trees)


def read_trees(folder: Path) -> list[Discourse]:
    """The folder's whole trees, in name order. Forests and single EDUs cannot train the chart."""
    trees = [read_tree(path) for path in sorted(folder.glob("*.rs[34]"))]
    whole = [tree for tree in trees if 0 < len(tree.tree) == len(tree.edus) - 1]
    if len(whole) < 2:
        raise InputError(f"{folder}: {len(whole)} of its {len(trees)} .rs3 and .rs4 files hold one whole tree")
    if len(whole) < len(trees):
        log.warning("%s: left out %d files that hold no single whole tree", folder, len(trees) - len(whole))
    return whole


def train(
    trees: Path,
    out: Path,
    report_on: Path | None = None,
    encoder: str = ParserConfig.encoder,
    frozen_epochs: int = 3,
    epochs: int = 6,
    seed: int = 0,
) -> None:
    """Train the built-in parser.

    Args:
        trees: Folder of .rs3 or .rs4 training trees.
        out: Folder for parser.json and parser.safetensors.
        report_on: Folder of trees to score the finished parser on.
        encoder: A BERT-style model on the Hugging Face Hub, or its folder.
        frozen_epochs: Quick first passes that leave the encoder alone.
        epochs: Passes that also fine-tune the encoder.
        seed: Seeds initialisation, dropout and the order of documents.
    """
    random.seed(seed)
    torch.manual_seed(seed)
    documents = read_trees(trees)
    reported = read_trees(report_on) if report_on else []
    labels = sorted({(node.nuclearity, node.relation) for gold in documents for node in gold.tree})
    network = ParserNetwork(ParserConfig(labels, encoder)).to("cuda" if torch.cuda.is_available() else "cpu").eval()
    held_out = documents[::HELD_OUT_EVERY]
    examples = [_Example.of(gold) for index, gold in enumerate(documents) if index % HELD_OUT_EVERY]

    # Heads that start from noise would wreck the pretrained encoder, so they learn alone first.
    with torch.no_grad():
        frozen = [_Example(e.gold, e.words, e.starts, network.word_vectors(e.words)) for e in examples]
    _fit(network, frozen, held_out, frozen_epochs)
    _fit(network, examples, held_out, epochs)
    _calibrate(network.eval(), [_Example.of(gold) for gold in held_out])
    network.save(out)
    if reported:
        print(json.dumps(evaluate(network, reported)))


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    auto_cli(train)
