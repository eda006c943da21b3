"""A tiny LED with its own tokenizer, and a small corpus cut from the bundled sample."""

import json

import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import BartTokenizer, LEDConfig, LEDForConditionalGeneration

from rstformer.data.layouts import SAMPLE


def sample_rows():
    return [json.loads(line) for path in sorted(SAMPLE.glob("*.jsonl")) for line in path.read_bytes().splitlines()]


def write_backbone(folder, size=32, init_std=0.3):
    trained = ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    trained.train_from_iterator(
        [row["document"] for row in sample_rows()], 1000, show_progress=False, special_tokens=special
    )
    trained.save_model(str(folder))
    BartTokenizer.from_pretrained(folder).save_pretrained(folder)
    torch.manual_seed(0)
    shape = {
        f"{side}_{name}": n
        for side in ("encoder", "decoder")
        for name, n in {"layers": 2, "ffn_dim": 2 * size, "attention_heads": 4}.items()
    }
    config = LEDConfig(
        **shape,
        vocab_size=1000,
        d_model=size,
        attention_window=64,
        max_encoder_position_embeddings=512,
        max_decoder_position_embeddings=64,
        init_std=init_std,
    )
    LEDForConditionalGeneration(config).save_pretrained(folder)
    return folder


def write_corpus(folder):
    """10 training, 3 validation and 5 test documents of different lengths."""
    rows = sample_rows()
    rows.append(rows[0] | {"id": "again", "document": rows[0]["document"][900:]})
    rows = [row | {"document": row["document"][: 250 + 37 * index]} for index, row in enumerate(rows)]
    for name, part in {"train": rows[8:], "validation": rows[5:8], "test": rows[:5]}.items():
        write_rows(folder / f"{name}.jsonl", part)
    return folder


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def arguments(settings):
    return [f"--{key}={value}" for key, value in settings.items()]
