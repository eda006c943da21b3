"""The LightningModule: loss, optimiser and decoding."""

from typing import Any, NamedTuple

import torch
from lightning import LightningModule
from torch import Tensor
from transformers import get_cosine_schedule_with_warmup

from rstformer.data.encoding import IGNORED, InputEncoder
from rstformer.data.module import Batch
from rstformer.defaults import Backend, Variant
from rstformer.errors import InputError
from rstformer.model.modeling import RSTformer
from rstformer.model.search import Decoding
from rstformer.model.sublayers import token_losses
from rstformer.training.optimization import Adafactor, noisy_tune, weight_groups


class Result(NamedTuple):
    """What evaluation learns about one document."""

    prediction: str
    loss: float
    """Summed over the reference's tokens."""
    target_tokens: int
    truncated: bool
    unparsed: bool

    @property
    def mean_loss(self) -> float:
        return self.loss / self.target_tokens


class SummaryModule(LightningModule):
    def __init__(
        self,
        backbone: str = "allenai/led-large-16384",
        discourse: Variant | None = None,
        discourse_offset: float | None = None,
        learning_rate: float = 3e-5,
        warmup_steps: int = 1500,
        weight_decay: float = 0.1,
        beta1: float | None = None,
        noisy_tune: float = 0.2,
        dropout: float = 0.1,
        gradient_checkpointing: bool = True,
        attention_backend: Backend = "auto",
        decoding: Decoding = Decoding(),  # noqa: B008 (read, never changed)
    ) -> None:
        """RSTformer and its training recipe.

        Args:
            backbone: An LED, a BART or an export: a folder or a Hugging Face Hub name.
            discourse: How discourse enters attention. By default typed for fit, else as the weights were trained.
            discourse_offset: Scores are multiplied by this plus the LDD. By default the checkpoint's, else 1.
            learning_rate: The peak rate.
            warmup_steps: Optimiser steps of linear warm-up, before cosine decay to zero.
            weight_decay: On matrices; biases and norms have none.
            beta1: Adafactor's momentum; none by default.
            noisy_tune: The width of NoisyTune's noise, in standard deviations of each weight; 0 turns it off.
            dropout: On hidden states. Attention probabilities have none, as in LED.
            gradient_checkpointing: Recompute each layer in the backward pass, for far less memory.
            attention_backend: auto is Triton kernels on CUDA and tiled elsewhere.
            decoding: Beam search for validation, test and the export.
        """
        super().__init__()
        amounts = {"learning_rate": learning_rate, "warmup_steps": warmup_steps, "weight_decay": weight_decay}
        for name, amount in (amounts | {"noisy_tune": noisy_tune}).items():
            if not amount >= 0:
                raise InputError(f"model.{name} is {amount}; it cannot be negative")
        for name, share in {"dropout": dropout, "beta1": beta1 or 0}.items():
            if not 0 <= share < 1:
                raise InputError(f"model.{name} is {share}; it must be at least 0 and below 1")
        self.backbone, self.discourse, self.discourse_offset = backbone, discourse, discourse_offset
        self.learning_rate, self.warmup_steps, self.weight_decay = learning_rate, warmup_steps, weight_decay
        self.beta1, self.noisy_tune, self.dropout = beta1, noisy_tune, dropout
        self.gradient_checkpointing, self.decoding = gradient_checkpointing, decoding
        self.attention_backend = attention_backend
        self.model: RSTformer
        self.encoder: InputEncoder
        self.seed = self.total_steps = 0

    def attach(self, model: RSTformer, encoder: InputEncoder, seed: int, total_steps: int = 0) -> None:
        """Take the weights, which load after every setting and file is checked. With 0 steps, only evaluate."""
        self.model, self.encoder, self.seed, self.total_steps = model.train(total_steps > 0), encoder, seed, total_steps
        model.config.attention_backend = self.attention_backend
        if total_steps:
            # A resumed run replaces these weights with its checkpoint's, so no noise is ever added twice.
            noisy_tune(model, self.noisy_tune, seed)
            model.checkpoint_layers(self.gradient_checkpointing)

    def training_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor]:
        # Dropout depends on the place in the run alone, so a resumed run repeats an uninterrupted one.
        torch.manual_seed(hash((self.seed, self.current_epoch, batch_idx, self.global_rank)))
        losses = _losses(self.model, batch) / (batch["labels"] != IGNORED).sum(1)
        if not losses.isfinite().all():
            name = batch["ids"][int(losses.isfinite().int().argmin())]
            raise InputError(
                f"the loss on document {name!r} is not finite at step {self.global_step}; "
                "the last checkpoint is intact. Try a lower model.learning_rate, and no float16"
            )
        return {"loss": losses @ batch["weights"], "document_losses": losses.detach()}

    def validation_step(self, batch: Batch, batch_idx: int) -> dict[str, Result]:
        """Loss and summary from one pass of the encoder."""
        if not batch["weights"].any():
            return {}
        model = self.evaluated_model()
        encoded = model.get_encoder()(**batch["inputs"])
        losses = _losses(model, batch, encoder_outputs=encoded).tolist()
        generated = model.generate(
            encoder_outputs=encoded, attention_mask=batch["inputs"]["attention_mask"], synced_gpus=False
        )
        counts = (batch["labels"] != IGNORED).sum(1).tolist()
        results = map(Result, self.encoder.decode(generated), losses, counts, batch["truncated"], batch["unparsed"])
        return dict(zip(batch["ids"], results, strict=True))

    def test_step(self, batch: Batch, batch_idx: int) -> dict[str, Result]:
        return self.validation_step(batch, batch_idx)

    def evaluated_model(self) -> RSTformer:
        """ZeRO-3 lends a whole copy: generating from shards hangs when ranks finish at different steps."""
        return getattr(self.trainer.strategy, "whole_model", None) or self.model

    def configure_optimizers(self) -> Any:
        optimizer = Adafactor(weight_groups(self.model, self.weight_decay), self.learning_rate, self.beta1)
        schedule = get_cosine_schedule_with_warmup(optimizer, self.warmup_steps, self.total_steps)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


def _losses(model: RSTformer, batch: Batch, **encoded: Any) -> Tensor:
    """[B]: each reference's summed token loss."""
    labels = batch["labels"]
    shifted = model.prepare_decoder_input_ids_from_labels(labels)
    logits = model(**batch["inputs"], **encoded, decoder_input_ids=shifted).logits
    return token_losses(logits, labels).sum(1)
