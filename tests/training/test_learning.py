"""Training and decoding agree: what a model has learned by heart comes back verbatim."""

import pytest
import torch
from torch import nn

from rstformer.data.layouts import Columns, find_split
from rstformer.training.optimization import noisy_tune
from tests import toys
from tests.training.runs import predictions, run


def overfit(folder, rows, settings):
    for split in ("train", "validation", "test"):
        toys.write_rows(folder / f"{split}.jsonl", rows)
    settings = {
        "run_dir": folder / "run",
        "data.source": folder,
        "data.cache_dir": folder / "cache",
        "data.batch_size": 4,
        "data.num_workers": 0,
        "model.dropout": 0,
        "model.warmup_steps": 3,
        "model.gradient_checkpointing": False,
        "model.decoding.no_repeat_ngram_size": 0,
        "trainer.check_val_every_n_epoch": settings["trainer.max_epochs"],
    } | settings
    run("fit", *toys.arguments(settings))
    run("test", "--run_dir", folder / "run")
    assert [row["prediction"] for row in predictions(folder / "run" / "test")] == [row["summary"] for row in rows]


def test_a_tiny_model_learns_four_sample_summaries(tmp_path):
    rows = [{"document": r["document"][:200], "summary": r["summary"][:60].strip()} for r in toys.sample_rows()[:4]]
    (tmp_path / "backbone").mkdir()
    backbone = toys.write_backbone(tmp_path / "backbone", size=64, init_std=0.05)
    lengths = {"data.max_source_tokens": 128, "data.max_target_tokens": 48}
    overfit(
        tmp_path, rows, lengths | {"model.backbone": backbone, "model.learning_rate": 3e-3, "trainer.max_epochs": 150}
    )


@pytest.mark.slow
def test_bart_base_learns_four_real_summaries(real_data, tmp_path):
    examples = list(find_split(str(real_data / "gum"), "train", Columns()).read())[::45]
    rows = [{"document": example["document"], "summary": example["references"][0]} for example in examples]
    assert len(rows) == 4
    lengths = {"data.max_source_tokens": 96, "data.max_target_tokens": 128}
    recipe = {"model.backbone": "facebook/bart-base", "model.learning_rate": 1e-4, "trainer.max_epochs": 30}
    overfit(tmp_path, rows, lengths | recipe)


def test_noisy_tune_is_uniform_in_each_weights_own_scale():
    def noise(global_seed):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(300, 300, bias=False), nn.Embedding(300, 300))
        before = [weight.detach().clone() for weight in model.parameters()]
        torch.manual_seed(global_seed)
        noisy_tune(model, 0.2, seed=5)
        return torch.stack(
            [(new.detach() - old) / old.std() for new, old in zip(model.parameters(), before, strict=True)]
        )

    assert noise(1).abs().amax((1, 2)).tolist() == pytest.approx([0.1, 0.1], abs=1e-4)
    assert noise(1).std((1, 2)).tolist() == pytest.approx([0.2 / 12**0.5] * 2, rel=0.01)
    assert torch.equal(noise(1), noise(2))  # whatever a rank's own generator holds
