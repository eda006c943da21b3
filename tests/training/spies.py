"""Callbacks that tests hand to a run in another process, through --trainer.callbacks."""

import signal
import time
from pathlib import Path

import torch
from lightning import Callback

PROBE = {"input_ids": torch.arange(4, 104)[None], "labels": torch.arange(50, 60)[None]}


class Witness(Callback):
    """Appends "epoch id" for each trained document, and holds one step open while a file exists."""

    def __init__(self, log: str, hold: str = "", hold_at: int = 0):
        self.path, self.hold, self.hold_at = Path(log), hold, hold_at

    def on_train_batch_end(self, trainer, module, outputs, batch, batch_idx):
        if batch["weights"].any():
            with self.path.open("a") as file:
                file.writelines(f"{trainer.current_epoch} {name}\n" for name in batch["ids"])
        while trainer.global_step == self.hold_at and self.hold and Path(self.hold).exists():
            time.sleep(0.05)


class LiveLogits(Callback):
    """Saves the logits of the model as it stands in the training process, sharded or not."""

    def __init__(self, path: str):
        self.path = path

    @torch.no_grad()
    def on_train_end(self, trainer, module):
        logits = module.model.eval()(**PROBE).logits
        if trainer.is_global_zero:
            torch.save(logits, self.path)


class WarnOneRank(Callback):
    """Sends the time warning to the second rank alone."""

    def __init__(self, step: int):
        self.step = step

    def on_train_batch_end(self, trainer, module, outputs, batch, batch_idx):
        if trainer.global_rank == 1 and trainer.global_step == self.step:
            signal.raise_signal(signal.SIGUSR1)
