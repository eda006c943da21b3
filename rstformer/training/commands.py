"""prepare, fit, validate, test and predict. Each checks its settings and data before any weights load."""

import json
import logging
import shutil
import signal
import sys
import warnings
from contextlib import nullcontext, redirect_stdout
from dataclasses import asdict
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import EarlyStopping
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins.environments import SLURMEnvironment
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException
from lightning.pytorch.utilities.warnings import PossibleUserWarning

from rstformer.data.conversion import fingerprint
from rstformer.data.encoding import InputEncoder
from rstformer.defaults import BUILTIN
from rstformer.discourse.parsing import is_folder, load_parser, parser_files, parser_identity
from rstformer.errors import InputError
from rstformer.evaluation.systems import PREDICTIONS
from rstformer.hub import load_pretrained, load_tokenizer
from rstformer.journal import Journal
from rstformer.model.modeling import UNSUPPORTED_DROPOUT, RSTformer, backbone_config
from rstformer.tables import read_rows
from rstformer.training.checkpoints import AtomicCheckpointIO, BestCheckpoint, LastCheckpoint
from rstformer.training.evaluation import SELECTION_METRIC, Evaluation
from rstformer.training.monitor import Monitor, ProgressBar
from rstformer.training.settings import Settings
from rstformer.training.strategies import with_strategy

log = logging.getLogger(__name__)
_RESULT_NAMES = {"validate": "validation", "test": "test", "predict": "predict"}


def quiet_lightning() -> None:
    """Its advertisements and hints would bury the few lines that matter."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", message=".*LeafSpec")


def run(command: str, arguments: list[str]) -> None:
    quiet_lightning()
    job = Job(Settings(command, arguments))
    try:
        with redirect_stdout(sys.stderr):  # Lightning's progress bars write to standard output
            result = {"prepare": job.prepare, "fit": job.fit}.get(command, job.evaluate)()
    except SIGTERMException:
        sys.exit(128 + signal.SIGTERM)  # Lightning would exit with 0, as if the job were done
    if result is not None:
        print(json.dumps(result, indent=2))


class Job:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.command, self.seed = settings, settings.command, settings.config.seed_everything
        self.module, self.data, self.run = settings.model, settings.datamodule, settings.run_folder
        self.from_run = self.command in _RESULT_NAMES and self.run.is_run
        if self.from_run and not self.run.has_weights:
            raise InputError(f"{self.run.path}: this run has written no checkpoint yet")
        name = str(self.run.model_files) if self.from_run else self.module.backbone
        self.config = config = load_pretrained(backbone_config, name)[0]
        config.discourse = self.module.discourse or config.discourse
        config.source_selection = self.data.selection or config.source_selection
        if self.module.discourse_offset is not None:
            config.discourse_offset = self.module.discourse_offset
        config.update(dict.fromkeys(UNSUPPORTED_DROPOUT, 0.0))
        config.dropout, config.max_source_tokens = self.module.dropout, self.data.max_source_tokens
        self.decoding = self.module.decoding.generation_config(config, self.data.max_target_tokens)
        self.encoder = InputEncoder(load_tokenizer(name), config, self.data.max_source_tokens)
        self.parser = parser_identity(self.data.parser) if self.encoder.may_parse else None
        self.data.open(self.command, self.encoder, self.seed)

    def prepare(self) -> dict[str, Any]:
        shard, shards = self.settings.config.shard, self.settings.config.shards
        if not 0 <= shard < shards:
            raise InputError(f"shard is {shard}; with shards = {shards} it must be from 0 to {shards - 1}")
        # Loading fills the Hub's cache, where a compute node without a network finds them.
        self._backbone()
        if self.parser:
            load_parser(self.data.parser)
        if not self.settings.config.fetch_only:
            self.data.parse_missing(shard, shards)
        return {split: len(table) for split, table in self.data.tables.items()}

    def fit(self) -> None:
        evaluation = Evaluation("validation", self.data.tables["validation"])
        config = self.settings.config
        early_stopping = EarlyStopping(
            SELECTION_METRIC, patience=config.patience, mode="max", check_on_train_epoch_end=False
        )
        last = LastCheckpoint(self.run, config.checkpoint_minutes)
        trainer = self._trainer([evaluation, Monitor(), early_stopping, last, BestCheckpoint(self.run)])
        trainer.accumulate_grad_batches = self.data.accumulation(trainer.world_size)
        self.data.unread = () if trainer.limit_val_batches else ("validation",)
        total_steps = _total_steps(trainer, len(self.data.training_batches(trainer.world_size)))
        experiment = self.settings.experiment() | {"trainer.devices x trainer.num_nodes": trainer.world_size}
        experiment |= {f"data.source ({split} digest)": digest for split, digest in self.data.fingerprint().items()}
        experiment |= {"data.parser (identity)": self.parser, "data.selection": self.config.source_selection}

        is_first = _rank(trainer) == 0
        with self.run.lock() if is_first else nullcontext():
            if is_first:
                self.run.check_resume(experiment)
            if self.run.has_weights and self.run.record()["finished"]:
                log.info("%s has already finished.", self.run.path)
                return
            resume_from = self.run.last if self.run.last.is_file() else None
            if is_first and not self.run.has_weights:
                self.run.start(experiment, self.settings.dump(), self.data.sizes)
                self._save_model_files()
            self.module.attach(self._backbone(), self.encoder, self.seed, total_steps)
            self._parse_missing(trainer)  # last, since it can take hours
            log.info("%s %s", "Continuing" if resume_from else "Starting", self.run.path)
            trainer.fit(self.module, self.data, ckpt_path=resume_from)
            if is_first:
                log.info("Finished %s at step %d.", self.run.path, trainer.global_step)

    def evaluate(self) -> dict[str, Any] | None:
        name = _RESULT_NAMES[self.command]
        (table,) = self.data.tables.values()
        evaluation = Evaluation(name, table, self.run.path / name)
        trainer = self._trainer([evaluation])
        if self.from_run:
            weights, description = self.run.trained_weights()
            files = [self.run.best if self.run.best.is_file() else self.run.last]
        else:
            description = f"{self.module.backbone} as it is ({self.run.path} holds no run)"
            files = sorted(Path(self.module.backbone).glob("*.*"))
        log.info("Weights: %s", description)
        evaluation.settings = {
            "weights": description,
            "discourse": self.config.discourse,
            "discourse_offset": self.config.discourse_offset,
            "parser": self.parser,
            "source": self.data.source,
            "corpus": self.data.corpus_name,
            "split_sizes": (self.run.record()["split_sizes"] if self.from_run else {}) | self.data.sizes,
            "data_digest": next(iter(self.data.fingerprint().values())),
            "max_source_tokens": self.data.max_source_tokens,
            "selection": self.config.source_selection,
            "max_target_tokens": self.data.max_target_tokens,
            "decoding": asdict(self.module.decoding),
            "precision": trainer.precision,
        }
        key = fingerprint(files, evaluation.settings, self.module.attention_backend, version("rstformer"))
        evaluation.resume(Journal(self.run.path / name / "decoded", key, _rank(trainer)))
        self.data.decoded = done = set(evaluation.results)
        if done:
            log.info("%d of %d documents are already decoded.", len(done), len(table))
        if len(done) < len(table):
            model = RSTformer.from_weights(self.config, weights, self.decoding) if self.from_run else self._backbone()
            self.module.attach(model, self.encoder, self.seed)
            self._parse_missing(trainer)
            (trainer.validate if name == "validation" else trainer.test)(self.module, self.data, verbose=False)
        elif _rank(trainer) == 0:
            evaluation.report(trainer)
        if _rank(trainer):
            return None
        predictions = self.run.path / name / PREDICTIONS
        for row in islice(read_rows(predictions, "prediction"), self.settings.config.show):
            log.info(
                "\n%s\n  Summary:   %s\n  Reference: %s",
                row["id"],
                row["prediction"],
                " | ".join(row.texts("reference")),
            )
        log.info("\nPredictions: %s", predictions)
        return evaluation.scores

    def _backbone(self) -> RSTformer:
        model: RSTformer = load_pretrained(
            RSTformer.from_pretrained, self.module.backbone, config=self.config, dtype=torch.float32
        )
        model.generation_config = self.decoding
        return model

    def _save_model_files(self) -> None:
        folder = self.run.model_files
        self.config.discourse_parser = self.data.parser if self.parser else BUILTIN
        if is_folder(self.config.discourse_parser):
            self.config.discourse_parser = "parser"
            (folder / "parser").mkdir(parents=True, exist_ok=True)
            for path in parser_files(self.data.parser):
                shutil.copy(path, folder / "parser")
        for part in (self.config, self.decoding, self.encoder.tokenizer):
            part.save_pretrained(folder)

    def _parse_missing(self, trainer: Trainer) -> None:
        """Ranks that Slurm started share the work, and each sweeps up what is left, so none waits on a time-out."""
        environment = trainer.strategy.cluster_environment if trainer.world_size > 1 else None  # type: ignore[attr-defined]
        if environment is not None and environment.creates_processes_externally:
            if trainer.strategy.root_device.type == "cuda":
                torch.cuda.set_device(trainer.strategy.root_device)
            self.data.parse_missing(_rank(trainer), trainer.world_size)
        self.data.parse_missing()

    def _trainer(self, callbacks: list[Callback]) -> Trainer:
        options = with_strategy(dict(vars(self.settings.config_init.trainer)), training=self.command == "fit")
        plugins = [AtomicCheckpointIO(), *_listed(options["plugins"])]
        if SLURMEnvironment.detect():
            plugins.append(SLURMEnvironment(auto_requeue=False))  # its requeueing saves inside a signal handler
        if self.command != "fit" and options["limit_val_batches"] == 0:
            options["limit_val_batches"] = None  # it turns off validation in training, not the command
        if options["logger"] in (None, True):
            folder = _RESULT_NAMES.get(self.command, "")  # later evaluations stay out of the training curves
            options["logger"] = TensorBoardLogger(self.run.path, "tensorboard", folder, default_hp_metric=False)
        if options["enable_progress_bar"] is not False:
            callbacks = [*callbacks, ProgressBar(refresh_rate=1 if sys.stderr.isatty() else 10)]
        options |= {
            "callbacks": [*callbacks, *_listed(options["callbacks"])],
            "plugins": plugins,
            "default_root_dir": self.run.path,
            "use_distributed_sampler": False,  # the data module deals out the batches
            "enable_checkpointing": self.command == "fit",
            "enable_autolog_hparams": False,
        }
        try:
            return Trainer(**options)
        except (MisconfigurationException, ValueError, RuntimeError) as error:
            raise InputError(f"trainer: {error}") from error


def _total_steps(trainer: Trainer, batches: int) -> int:
    """Lightning's own estimate would start the data loader before a checkpoint has said where to resume."""
    limit, interval, accumulation = (
        trainer.limit_train_batches,
        trainer.val_check_interval,
        trainer.accumulate_grad_batches,
    )
    batches = min(batches, limit) if isinstance(limit, int) else int(batches * limit)
    if not batches or batches % accumulation:
        raise InputError(
            f"trainer.limit_train_batches leaves {batches} batches; an optimiser step takes {accumulation}"
        )
    if isinstance(interval, int) and interval > batches and trainer.check_val_every_n_epoch is not None:
        raise InputError(f"trainer.val_check_interval is {interval}, but an epoch has {batches} batches")
    limits = [steps for steps in ((trainer.max_epochs or 0) * batches // accumulation, trainer.max_steps) if steps > 0]
    if not limits:
        raise InputError("the cosine schedule needs an end: set trainer.max_epochs or trainer.max_steps above 0")
    return min(limits)


def _rank(trainer: Trainer) -> int:
    """Known before the process group starts, unlike `trainer.global_rank`."""
    if trainer.world_size == 1:
        return 0
    return trainer.node_rank * trainer.num_devices + trainer.local_rank


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []
