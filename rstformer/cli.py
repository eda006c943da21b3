"""The `rstformer` command. Each subcommand imports what it needs, so that `--help` answers at once."""

import argparse
import io
import json
import logging
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from rstformer.defaults import SUMMARIZER, Backend, Variant
from rstformer.errors import InputError
from rstformer.files import decode, read_text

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
    except (InputError, OSError) as error:
        log.error("rstformer: error: %s", error)
        return 2
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="rstformer", description="Discourse-aware summarisation of long documents.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    summarize = commands.add_parser("summarize", help="summarise text files")
    summarize.add_argument("files", nargs="+", metavar="FILE", help="a text file, or - for standard input")
    summarize.add_argument("--model", default=SUMMARIZER, help="an export, LED or BART (default: %(default)s)")
    summarize.add_argument("--discourse", choices=get_args(Variant), help="default: what the model was trained with")
    summarize.add_argument("--max_source_tokens", type=int, metavar="N", help="default: the model's own length")
    summarize.add_argument("--attention_backend", choices=get_args(Backend), default="auto", help="default: auto")
    summarize.set_defaults(run=_summarize)

    for name, purpose in _LIGHTNING_COMMANDS.items():
        commands.add_parser(name, help=purpose)

    export = commands.add_parser("export", help="turn a run's best checkpoint into a model folder")
    export.add_argument("run_dir", type=Path, metavar="RUN_DIR")
    export.add_argument("out_dir", type=Path, metavar="OUT_DIR")
    export.set_defaults(run=_export)

    score = commands.add_parser("score", help="ROUGE of any system's predictions")
    score.add_argument("file", type=Path, metavar="FILE", help="JSON Lines of id, reference and prediction")
    score.set_defaults(run=_score)
    return parser


def _summarize(options: argparse.Namespace) -> int:
    """One bad file costs only its own summary."""
    texts = dict(_readable(options.files))
    if texts:
        from rstformer.summarizer import Summarizer

        summarizer = Summarizer.from_pretrained(options.model, options.discourse, options.max_source_tokens)
        summarizer.model.config.attention_backend = options.attention_backend
        for name, summary in zip(texts, summarizer(list(texts.values()), progress=True), strict=True):
            print(f"==> {name} <==\n{summary}\n" if len(options.files) > 1 else summary)
    return 0 if len(texts) == len(set(options.files)) else 2


def _readable(names: list[str]) -> Iterator[tuple[str, str]]:
    for name in names:
        try:
            text = decode(sys.stdin.buffer.read(), "standard input") if name == "-" else read_text(Path(name))
            if text.startswith(("%PDF-", "{\\rtf")):
                raise InputError(f"{name}: this is a PDF or RTF file; save it as plain text")
            if not text.strip():
                raise InputError(f"{name}: the file is empty")
            yield name, "\n".join(line.rstrip() for line in text.strip().splitlines())
        except InputError as error:
            log.error("rstformer: error: %s", error)


def _export(options: argparse.Namespace) -> None:
    from rstformer.training.export import export

    export(options.run_dir, options.out_dir)
    log.info("Wrote %s", options.out_dir)


def _score(options: argparse.Namespace) -> None:
    from rstformer.evaluation.predictions import score_file

    print(json.dumps(score_file(options.file), indent=2))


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
