"""The callback that gathers predictions from all ranks, scores them and writes them down."""

import html
import json
import logging
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from datasets import Dataset
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import TensorBoardLogger

from rstformer.evaluation.metrics import make_metrics
from rstformer.evaluation.metrics.base import Item
from rstformer.evaluation.metrics.rouge import Rouge
from rstformer.evaluation.scoring import Scorer
from rstformer.evaluation.systems import PREDICTIONS, SCORES
from rstformer.files import replacing, write_text
from rstformer.journal import Journal
from rstformer.training.module import Result

log = logging.getLogger(__name__)
SELECTION_METRIC = "validation/rouge2"
SAMPLES = 3  # summaries shown in TensorBoard


class Evaluation(Callback):
    def __init__(self, name: str, table: Dataset, folder: Path | None = None) -> None:
        """`name` is validation, test or predict. With a `folder`, predictions and scores are written there."""
        self.name, self.table, self.folder = name, table, folder
        self.settings: dict[str, Any] = {}
        self.scores: dict[str, Any] = {}
        self.results: dict[str, Result] = {}
        self._journal: Journal | None = None

    def resume(self, journal: Journal) -> None:
        """Start from the journal's results, and add each new one to it. A document that had no parse is tried again."""
        self._journal = journal
        stored = {name: Result(*values) for name, values in journal.read().items()}
        self.results = {name: result for name, result in stored.items() if not result.unparsed}

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        self.results |= outputs
        if self._journal:
            self._journal.add(outputs)

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.results = _from_all_ranks(self.results, trainer.world_size)
        if trainer.is_global_zero:
            self.report(trainer)
        self.results = {}
        self.scores = trainer.strategy.broadcast(self.scores)
        if self.name == "validation":
            pl_module.log(SELECTION_METRIC, self.scores["rouge2"], logger=False, prog_bar=True, sync_dist=True)

    on_test_batch_end = on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end

    def report(self, trainer: Trainer) -> None:
        rows = [row for row in self.table if row["id"] in self.results]
        results = [self.results[row["id"]] for row in rows]
        scores: dict[str, Any] = {"documents": len(rows)}
        scores["truncated_share"] = fmean(result.truncated for result in results)
        scores["unparsed_share"] = fmean(result.unparsed for result in results)
        if self.name != "predict":
            scorer = Scorer(make_metrics("rouge"))
            items = [Item(result.prediction, row["references"]) for row, result in zip(rows, results, strict=True)]
            scores = scorer.summary(items, scorer(items)) | scores
            scores["empty_share"] = scores["empty_predictions"] / len(rows)
            scores["loss"] = fmean(result.mean_loss for result in results)
            self._log(trainer, scores, rows, results)
        if self.folder is not None:
            scores["settings"] = self.settings
            with replacing(self.folder / PREDICTIONS) as partial, partial.open("w", encoding="utf-8") as file:
                file.writelines(
                    json.dumps(_line(*pair), ensure_ascii=False) + "\n" for pair in zip(rows, results, strict=True)
                )
            write_text(self.folder / SCORES, json.dumps(scores, indent=2) + "\n")
        self.scores = scores

    def _log(self, trainer: Trainer, scores: dict[str, Any], rows: list[dict[str, Any]], results: list[Result]) -> None:
        step = trainer.global_step
        shown = ", ".join(f"{name} {scores[name]:.3f}" for name in ("loss", *Rouge.keys))
        log.info("%s%s: %s", self.name, f" at step {step}" if step else "", shown)
        for logger in trainer.loggers:
            logger.log_metrics({f"{self.name}/{name}": value for name, value in scores.items()}, step)
            if isinstance(logger, TensorBoardLogger):
                for index, (row, result) in enumerate(zip(rows[:SAMPLES], results, strict=False)):
                    table = _side_by_side(row["id"], result.prediction, row["references"][0])
                    logger.experiment.add_text(f"{self.name}/summary_{index}", table, step)


def _line(row: dict[str, Any], result: Result) -> dict[str, Any]:
    """In the columns that `rstformer score` reads."""
    reference, source = (texts[0] if len(texts) == 1 else texts for texts in (row["references"], row["sources"]))
    line = {"id": row["id"], "prediction": result.prediction, "reference": reference, "source": source}
    return line | {"loss": result.mean_loss} if row["references"] else line


def _side_by_side(name: str, prediction: str, reference: str) -> str:
    """TensorBoard renders Markdown, but not within an HTML block."""
    name, prediction, reference = (html.escape(" ".join(text.split())) for text in (name, prediction, reference))
    head = f"<tr><th>Summary of {name}</th><th>Reference</th></tr>"
    return f"<table>{head}<tr><td>{prediction}</td><td>{reference}</td></tr></table>"


def _from_all_ranks(results: dict[str, Result], ranks: int) -> dict[str, Result]:
    if ranks == 1:
        return results
    parts: list[Any] = [None] * ranks
    torch.distributed.all_gather_object(parts, results)
    return {name: result for part in parts for name, result in part.items()}
