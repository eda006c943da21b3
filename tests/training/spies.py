"""Callbacks that tests hand to a run in another process, through --trainer.callbacks."""

import time
from pathlib import Path

from lightning import Callback


class Witness(Callback):
    """Appends "epoch id" for each trained document, and holds one step open while a file exists."""

    def __init__(self, log: str, hold: str = "", hold_at: int = 0):
        self.log, self.hold, self.hold_at = Path(log), hold, hold_at

    def on_train_batch_end(self, trainer, module, outputs, batch, batch_idx):
        if batch["weights"].any():
            with self.log.open("a") as file:
                file.writelines(f"{trainer.current_epoch} {name}\n" for name in batch["ids"])
        while trainer.global_step == self.hold_at and self.hold and Path(self.hold).exists():
            time.sleep(0.05)
