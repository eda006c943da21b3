"""The callbacks that show training: in TensorBoard, and as a progress bar."""

import time
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import TQDMProgressBar
from lightning.pytorch.loggers import TensorBoardLogger
from torch import Tensor

from rstformer.data.encoding import IGNORED
from rstformer.data.module import Batch
from rstformer.memory import peak_memory

PICTURED_EDUS = 96
CLASS_COLOURS = ((0.0, 0.6, 0.5), (0.9, 0.6, 0.0), (0.8, 0.2, 0.5), (0.0, 0.45, 0.7))  # green, orange, magenta, blue


class ProgressBar(TQDMProgressBar):
    @property
    def total_train_batches(self) -> float:
        """Lightning's bar would count down to the epoch's end, although `max_steps` comes first."""
        trainer, batches = self.trainer, super().total_train_batches
        left = trainer.max_steps * trainer.accumulate_grad_batches - trainer.current_epoch * batches
        return left if 0 < left < batches else batches


class Monitor(Callback):
    """Logs means over all documents and ranks since the last entry."""

    def __init__(self) -> None:
        self._sums = torch.zeros(5, dtype=torch.double)
        self._seconds = self._since = 0.0
        self._pictured = False
        self._gradient_norm, self._learning_rate = 0.0, 0.0

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._since = time.perf_counter()

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._since = time.perf_counter()

    def on_before_optimizer_step(self, trainer: Trainer, pl_module: LightningModule, optimizer: Any) -> None:
        if _is_logged(trainer, trainer.global_step + 1):
            self._learning_rate = float(trainer.lr_scheduler_configs[0].scheduler.get_last_lr()[0])
            gradients = [weight.grad for weight in pl_module.parameters() if weight.grad is not None]
            self._gradient_norm = float(torch.nn.utils.get_total_norm(gradients))

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Batch, batch_idx: int
    ) -> None:
        if batch["weights"].any():
            tokens = batch["inputs"]["attention_mask"].sum() + (batch["labels"] != IGNORED).sum()
            counts = [len(batch["ids"]), sum(batch["truncated"]), sum(batch["unparsed"])]
            self._sums += torch.tensor([float(outputs["document_losses"].sum()), float(tokens), *counts])
        self._seconds, self._since = self._seconds + time.perf_counter() - self._since, time.perf_counter()
        if not self._pictured and "ldd" in batch["inputs"] and not batch["unparsed"][0]:
            self._pictured = True
            for logger in trainer.loggers:
                if isinstance(logger, TensorBoardLogger):
                    logger.experiment.add_image(
                        "train/ldd", ldd_picture(batch["inputs"]["ldd"][0]), trainer.global_step
                    )
        if (batch_idx + 1) % trainer.accumulate_grad_batches == 0 and _is_logged(trainer, trainer.global_step):
            self._log(trainer, pl_module)

    def _log(self, trainer: Trainer, pl_module: LightningModule) -> None:
        sums = trainer.strategy.reduce(self._sums.float().to(pl_module.device), reduce_op="sum")
        loss, tokens, documents, truncated, unparsed = sums.tolist()
        scalars = {
            "loss": loss / documents,
            "learning_rate": self._learning_rate,
            # Under DeepSpeed the gradients are shards, which only its engine can measure.
            "gradient_norm": getattr(trainer.strategy, "gradient_norm", self._gradient_norm),
            "tokens_per_second": tokens / self._seconds,
            "peak_memory_gb": peak_memory(pl_module.device) / 1e9,
            "truncated_share": truncated / documents,
            "unparsed_share": unparsed / documents,
        }
        for logger in trainer.loggers:
            logger.log_metrics({f"train/{name}": value for name, value in scalars.items()}, trainer.global_step)
        trainer.progress_bar_metrics["loss"] = scalars["loss"]
        self._sums.zero_()
        self._seconds = 0.0


def _is_logged(trainer: Trainer, step: int) -> bool:
    every = trainer.log_every_n_steps  # type: ignore[attr-defined]
    return step == 1 or step == trainer.max_steps or (every > 0 and step % every == 0)


def ldd_picture(ldd: Tensor) -> Tensor:
    """[C, E, 2R + 1] -> an RGB image of the first EDUs. Rows are queries, and each class has a colour."""
    edu, reach = torch.arange(min(ldd.shape[1], PICTURED_EDUS)), ldd.shape[2] // 2
    distance = edu - edu[:, None]
    dense = ldd.cpu().float()[:, edu[:, None], (distance + reach).clamp(0, 2 * reach)] * (distance.abs() <= reach)
    image = 1 - torch.einsum("cij,ck->kij", dense.sqrt(), 1 - torch.tensor(CLASS_COLOURS))
    return image.clamp(0, 1).repeat_interleave(6, 1).repeat_interleave(6, 2)
