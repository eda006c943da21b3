"""The parser's network: words to vectors, vectors to EDU boundaries, spans of EDUs to chart scores."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, gelu, pad
from transformers import AutoModel

from rstformer.discourse.builtin.chart import Chart
from rstformer.errors import InputError
from rstformer.hub import load_pretrained, load_tokenizer

FORMAT_VERSION = 1
WINDOW_TOKENS = 224  # read at once by the encoder, between two margins that only give context
MARGIN_TOKENS = 15
WINDOWS_PER_BATCH = 8
TOKENS_PER_WORD = 6  # the rest of a longer word tells nothing about discourse


@dataclass
class ParserConfig:
    labels: list[tuple[str, str]]
    """(nuclearity, relation) pairs."""
    encoder: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    encoder_layers: int = 6
    """The lowest layers are kept and fine-tuned; the embeddings stay as published."""
    hidden: int = 256
    chart_width: int = 48
    """EDUs in the widest node. 48 EDUs are about 512 tokens, one side of the attention window."""
    temperature: float = 1.0
    """Divides the chart's scores; fitted on held-out trees."""


class EduStates(NamedTuple):
    """Running features at each of the n + 1 EDU boundaries, from which any span's features follow."""

    as_start: Tensor
    as_end: Tensor
    content: Tensor
    """Cumulative sum of EDU vectors."""
    sentence_ends: Tensor
    """Whether a sentence ends at the boundary."""


class ParserNetwork(nn.Module):
    def __init__(self, config: ParserConfig) -> None:
        super().__init__()
        self.config = config
        self.tokenizer = load_tokenizer(config.encoder)
        self.encoder = load_pretrained(AutoModel.from_pretrained, config.encoder, attention_probs_dropout_prob=0.0)
        self.encoder.pooler = None
        del self.encoder.encoder.layer[config.encoder_layers :]
        self.encoder.embeddings.requires_grad_(False)
        size, hidden = self.encoder.config.hidden_size, config.hidden
        self.dropout = nn.Dropout(0.3)
        self.boundary = nn.Sequential(nn.Conv1d(size, hidden // 2, 4), nn.GELU(), nn.Conv1d(hidden // 2, 1, 1))
        self.edu = nn.Sequential(nn.Linear(3 * size, hidden), nn.GELU(), nn.LayerNorm(hidden))
        self.context = nn.LSTM(hidden, hidden // 2, bidirectional=True)
        self.as_start, self.as_end = nn.Linear(2 * hidden, hidden), nn.Linear(2 * hidden, hidden)
        self.content = nn.Linear(hidden, hidden)
        self.span_width, self.span_sentences = nn.Embedding(16, hidden), nn.Embedding(16, hidden)
        self.span_scores = nn.Linear(hidden, 2 * len(config.labels) + 1)
        for embedding in (self.span_width, self.span_sentences):
            nn.init.normal_(embedding.weight, std=0.3)

    def word_vectors(self, words: list[str]) -> Tensor:
        """[word, size]: the mean of each word's tokens in context."""
        device, tokenizer = self.encoder.device, self.tokenizer
        vocabulary = list(dict.fromkeys(words))
        space = tokenizer.convert_tokens_to_ids("▁")  # SentencePiece puts it alone before punctuation
        tokens_of = {
            word: [token for token in tokens if token != space][:TOKENS_PER_WORD] or [tokenizer.unk_token_id]
            for word, tokens in zip(vocabulary, tokenizer(vocabulary, add_special_tokens=False).input_ids, strict=True)
        }
        tokens = torch.tensor([token for word in words for token in tokens_of[word]], device=device)
        lengths = torch.tensor([len(tokens_of[word]) for word in words], device=device)

        # Equal windows that overlap at their margins need no padding; the last is moved back to fit.
        count = -(-len(tokens) // WINDOW_TOKENS)
        step = -(-len(tokens) // count)
        length = min(len(tokens), step + 2 * MARGIN_TOKENS)
        starts = (torch.arange(count, device=device) * step - MARGIN_TOKENS).clamp(0, len(tokens) - length)
        windows = tokens[starts[:, None] + torch.arange(length, device=device)]
        windows = pad(pad(windows, (1, 0), value=tokenizer.cls_token_id), (0, 1), value=tokenizer.sep_token_id)
        states = torch.cat([self.encoder(batch).last_hidden_state for batch in windows.split(WINDOWS_PER_BATCH)])
        position = torch.arange(len(tokens), device=device)
        window = position // step
        rows = window * (length + 2) + position - starts[window] + 1
        return embedding_bag(rows, states.flatten(0, 1), lengths.cumsum(0) - lengths)

    def boundary_logits(self, words: Tensor) -> Tensor:
        """[word]: does an EDU start here? Reads two words on each side of the gap."""
        return self.boundary(pad(words.T, (2, 1)))[0]

    def edu_states(self, words: Tensor, starts: Tensor, ends_sentence: list[bool]) -> EduStates:
        """starts: the first word of each EDU."""
        last = pad(starts[1:], (0, 1), value=len(words)) - 1
        mean = embedding_bag(torch.arange(len(words), device=words.device), words, starts)
        edus = self.edu(self.dropout(torch.cat([words[starts], words[last], mean], 1)))
        edus = self.dropout(edus + self.context(self.dropout(edus))[0])
        sides = torch.cat([pad(edus, (0, 0, 1, 0)), pad(edus, (0, 0, 0, 1))], 1)
        content = pad(self.content(edus).cumsum(0), (0, 0, 1, 0))
        sentence_ends = torch.tensor([True, *ends_sentence], device=words.device)
        return EduStates(self.as_start(sides), self.as_end(sides), content, sentence_ends)

    def chart(self, states: EduStates, boundaries: list[int]) -> Chart:
        """The chart whose units lie between these EDU boundaries: single EDUs, or finished subtrees."""
        posts = torch.tensor(boundaries, device=states.content.device)
        size = len(posts) - 1
        widths = torch.arange(1, min(size, self.config.chart_width) + 1, device=posts.device)
        start = posts[:-1, None]
        end = posts[(torch.arange(size, device=posts.device)[:, None] + widths).clamp(max=size)]
        stops = states.sentence_ends.long()
        stops_so_far = stops.cumsum(0)
        stops_inside = (stops_so_far[end - 1] - stops_so_far[start]).clamp(max=3)
        hidden = (
            states.as_start[start]
            + states.as_end[end]
            + (states.content[end] - states.content[start]) / (end - start)[..., None]
            + self.span_width((2 * (end - start).log2()).round().long().clamp(max=15))
            + self.span_sentences(4 * stops_inside + 2 * stops[start] + stops[end])
        )
        scores = self.span_scores(gelu(hidden)) / self.config.temperature
        left, right, root = scores.split(len(self.config.labels), -1)
        return Chart(left, right, root[..., 0])

    def trained_weights(self) -> dict[str, Tensor]:
        return {name: weight.detach().half() for name, weight in self.named_parameters() if weight.requires_grad}

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        save_file(self.trained_weights(), folder / "parser.safetensors")
        (folder / "parser.json").write_text(json.dumps({"format": FORMAT_VERSION, **asdict(self.config)}) + "\n")

    @classmethod
    def load(cls, folder: Path) -> "ParserNetwork":
        settings: dict[str, Any] = json.loads((folder / "parser.json").read_bytes())
        if (version := settings.pop("format", None)) != FORMAT_VERSION:
            raise InputError(f"{folder}: parser format {version} is not one that this rstformer reads")
        network = cls(ParserConfig(**settings))
        weights = load_file(folder / "parser.safetensors")
        if weights.keys() != network.trained_weights().keys():
            raise InputError(f"{folder}: parser.safetensors does not hold the weights that parser.json describes")
        network.load_state_dict(weights, strict=False)
        return network.eval()
