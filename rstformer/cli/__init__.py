"""The `rstformer` command. Each subcommand imports what it needs, so that `--help` answers at once."""

import argparse
import io
import logging
import os
import sys

from rstformer.cli import documents, extractive, results, study
from rstformer.errors import InputError

log = logging.getLogger("rstformer")
_LIGHTNING_COMMANDS = {
    "prepare": "fetch a data set and backbone, and parse the documents into the cache",
    "fit": "start or continue a training run",
    "validate": "decode and score the validation split",
    "test": "decode and score the test split",
    "predict": "decode the test split, which needs no summaries",
}


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    _set_up_process()
    try:
        if arguments and arguments[0] in _LIGHTNING_COMMANDS:
            from rstformer.training.commands import run

            run(arguments[0], arguments[1:])
            return 0
        options = _parser().parse_args(arguments)
        return int(options.run(options) or 0)
    except BrokenPipeError:  # as in `rstformer features FILE | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        log.error("rstformer: error: %s", error)
        return 2
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="rstformer", description="Discourse-aware summarisation of long documents.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    documents.add_commands(commands)
    for name, purpose in _LIGHTNING_COMMANDS.items():
        commands.add_parser(name, help=purpose)
    study.add_commands(commands)
    results.add_commands(commands)
    extractive.add_commands(commands)
    return parser


def _set_up_process() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")  # data loaders fork
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages for torch's CPU tensors: far fewer page faults
    if not sys.stderr.isatty():  # a log file needs no bars for quick steps, and few for slow ones
        os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        os.environ.setdefault("TQDM_MININTERVAL", "30")
