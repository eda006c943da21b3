"""The settings of prepare, fit, validate, test and predict, parsed by LightningCLI."""

import json
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
import yaml
from jsonargparse import ArgumentError, Namespace
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from rstformer.data.layouts import is_path
from rstformer.data.module import SummaryData
from rstformer.discourse.parsing import is_folder
from rstformer.errors import InputError
from rstformer.files import read_text
from rstformer.training.module import SummaryModule
from rstformer.training.run_folder import RunFolder

FIT_VARIANT = "typed"
EXPERIMENTS = Path(__file__).parents[1] / "experiments"
_TRAINER_DEFAULTS = {
    "max_epochs": 30,
    "gradient_clip_val": 1.0,
    "log_every_n_steps": 10,
    "num_sanity_val_steps": 0,
    "enable_model_summary": False,
    "inference_mode": False,  # under it, autocast would cast every weight again at each decoding step
}
# Settings that leave the trained weights alone, so a run may continue with other values.
# The data and the parser count by their content, not by where they lie.
_FREE = (
    "gradient_checkpointing attention_backend source parser cache_dir num_workers eval_batch_size"
    " document_column summary_column skip_incomplete"
)
_FIXED_TRAINER = (
    "max_epochs max_steps min_epochs min_steps precision gradient_clip_val limit_train_batches limit_val_batches"
    " val_check_interval check_val_every_n_epoch max_time fast_dev_run overfit_batches"
)


def bundled(name: str) -> str:
    """`experiments/NAME.yaml` means the package's own copy, where the working folder has no such file."""
    own = EXPERIMENTS / name.removeprefix("experiments/")
    return str(own) if name.startswith("experiments/") and not Path(name).exists() and own.is_file() else name


def _with_bundled_configs(arguments: list[str]) -> list[str]:
    split = [part for text in arguments for part in (text.split("=", 1) if text.startswith("--config=") else [text])]
    return [bundled(text) if option == "--config" else text for option, text in pairwise(["", *split])]


class Settings(LightningCLI):
    """Parses `config` and builds `model` and `datamodule`, none of which loads weights or data."""

    def __init__(self, command: str, arguments: list[str]) -> None:
        self.command, self._arguments = command, _with_bundled_configs(arguments)
        super().__init__(
            SummaryModule,
            SummaryData,
            trainer_defaults=_TRAINER_DEFAULTS,
            seed_everything_default=42,
            parser_kwargs={"prog": f"rstformer {command}", "exit_on_error": False, "dump_header": None},
            run=False,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--run_dir", type=str | None, help="The run's folder; by default runs/SOURCE-DISCOURSE.")
        parser.add_argument(
            "--patience", type=int, default=3, help="Stop after this many validations with no better ROUGE-2."
        )
        parser.add_argument("--checkpoint_minutes", type=float, default=30.0, help="Minutes between timed checkpoints.")
        if self.command not in ("prepare", "fit"):
            parser.add_argument(
                "--show", type=int, default=0, help="Also print this many summaries, to standard error."
            )
        if self.command == "prepare":
            parser.add_argument("--fetch_only", action="store_true", help="Download and check, but parse nothing.")
            parser.add_argument("--shard", type=int, default=0, help="Parse only this share of the documents, from 0.")
            parser.add_argument("--shards", type=int, default=1, help="How many shares there are.")

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        try:
            config = parser.parse_args(self._arguments)
            name = f"{Path(config.data.source).name}-{config.model.discourse or FIT_VARIANT}"
            self.run_folder = run = RunFolder(config.run_dir or Path("runs") / name)
            if run.is_run and (self.command != "fit" or not config.data.source):
                # The run's own settings are the defaults. Its hardware is not, except to continue it.
                run.record()
                saved = yaml.safe_load(read_text(run.settings_file))
                trainer = saved.pop("trainer")
                if self.command == "fit":
                    # Never its class paths: a run folder may come from someone else, and those would be imported.
                    saved["trainer"] = {key: trainer[key] for key in (*_FIXED_TRAINER.split(), "log_every_n_steps")}
                config = parser.parse_args(self._arguments, namespace=parser.parse_object(saved))
        except (ArgumentError, yaml.YAMLError) as error:
            raise InputError(f"{error} (see `rstformer {self.command} --help`)") from error
        if not config.data.source:
            raise InputError("give --data.source, or a --config that sets it, or the --run_dir of a run")
        if config.trainer.accumulate_grad_batches != 1:
            raise InputError("give --data.global_batch_size; trainer.accumulate_grad_batches is derived from it")
        if isinstance(config.seed_everything, bool):
            raise InputError("seed_everything must be a number, or the run could not be continued")
        if config.trainer.precision is None:
            on_gpu = config.trainer.accelerator != "cpu" and torch.cuda.is_available()
            config.trainer.precision = "bf16-mixed" if on_gpu and torch.cuda.is_bf16_supported(False) else "32-true"
        if self.command in ("fit", "prepare"):
            config.model.discourse = config.model.discourse or FIT_VARIANT
        config.run_dir = str(run.path)
        self.config = config

    def instantiate_classes(self) -> None:
        """All but the trainer, which needs the data."""
        self.config_init = self.parser.instantiate(self.config)
        self.model, self.datamodule = self.config_init.model, self.config_init.data

    def dump(self) -> str:
        """As YAML, with local paths made absolute, so that the run can be evaluated from any folder."""
        config = self.config.clone()
        for key, is_local in {
            "data.source": is_path(config.data.source),
            "data.parser": is_folder(config.data.parser),
            "data.cache_dir": config.data.cache_dir is not None,
        }.items():
            if is_local:
                config[key] = str(Path(config[key]).expanduser().absolute())
        return str(self.parser.dump(config, skip_unset=False))

    def experiment(self) -> dict[str, Any]:
        """The settings that shape the trained weights."""
        flat = dict(Namespace(self.config).items())
        keys = [key for key in flat if key.startswith(("model.", "data.")) and key.split(".")[1] not in _FREE.split()]
        keys += ["seed_everything", "patience", *(f"trainer.{name}" for name in _FIXED_TRAINER.split())]
        return dict(json.loads(json.dumps({key: flat[key] for key in keys}, default=str)))
