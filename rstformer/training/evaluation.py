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

from rstformer.evaluation.rouge import NAMES, corpus_scores
from rstformer.evaluation.sentences import lead
from rstformer.files import write_text
from rstformer.training.module import Result

log = logging.getLogger(__name__)
SELECTION_METRIC = "validation/rouge2"
SAMPLES = 3  # summaries shown in TensorBoard


class Evaluation(Callback):
    def __init__(self, name: str, table: Dataset, folder: Path | None, settings: dict[str, Any]) -> None:
        """`name` is validation, test or predict. With a `folder`, predictions and scores are written there."""
        self.name, self.table, self.folder, self.settings = name, table, folder, settings
        self.scores: dict[str, Any] = {}
        self._results: dict[str, Result] = {}

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        self._results |= outputs

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        results, self._results = _from_all_ranks(self._results, trainer.world_size), {}
        if trainer.is_global_zero:
            rows = [row for row in self.table if row["id"] in results]
            self.scores = self._report(trainer, rows, [results[row["id"]] for row in rows])
        self.scores = trainer.strategy.broadcast(self.scores)
        if self.name == "validation":
            pl_module.log(SELECTION_METRIC, self.scores["rouge2"], logger=False, prog_bar=True, sync_dist=True)

    on_test_batch_end = on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end

    def _report(self, trainer: Trainer, rows: list[dict[str, Any]], results: list[Result]) -> dict[str, Any]:
        scores: dict[str, Any] = {"documents": len(rows)}
        scores["truncated_share"] = fmean(result.truncated for result in results)
        scores["unparsed_share"] = fmean(result.unparsed for result in results)
        references = [row["references"] for row in rows]
        if self.name != "predict":
            scores = corpus_scores([result.prediction for result in results], references) | scores
            scores["empty_share"] = scores["empty_predictions"] / len(rows)
            scores["loss"] = sum(result.loss for result in results) / sum(result.target_tokens for result in results)
            self._log(trainer, scores, rows, results)
        if self.folder is not None:
            if self.name != "predict":
                lead3 = corpus_scores([lead(row["document"]) for row in rows], references)
                scores["lead3"] = {name: lead3[name] for name in NAMES}
            scores["settings"] = self.settings
            lines = [json.dumps(_line(*pair), ensure_ascii=False) + "\n" for pair in zip(rows, results, strict=True)]
            write_text(self.folder / "predictions.jsonl", "".join(lines))
            write_text(self.folder / "scores.json", json.dumps(scores, indent=2) + "\n")
        return scores

    def _log(self, trainer: Trainer, scores: dict[str, Any], rows: list[dict[str, Any]], results: list[Result]) -> None:
        step = trainer.global_step
        shown = ", ".join(f"{name} {scores[name]:.3f}" for name in ("loss", *NAMES))
        log.info("%s%s: %s", self.name, f" at step {step}" if step else "", shown)
        for logger in trainer.loggers:
            logger.log_metrics({f"{self.name}/{name}": value for name, value in scores.items()}, step)
            if isinstance(logger, TensorBoardLogger):
                for index, (row, result) in enumerate(zip(rows[:SAMPLES], results, strict=False)):
                    table = _side_by_side(row["id"], result.prediction, row["references"][0])
                    logger.experiment.add_text(f"{self.name}/summary_{index}", table, step)


def _line(row: dict[str, Any], result: Result) -> dict[str, Any]:
    """In the columns that `rstformer score` reads."""
    reference = row["references"][0] if len(row["references"]) == 1 else row["references"]
    return {"id": row["id"], "prediction": result.prediction, "reference": reference, "source": row["document"]}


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
