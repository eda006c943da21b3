"""study: many runs and their reports from one file."""

import signal
from argparse import ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from rstformer.cli.options import add_command, count
from rstformer.cli.results import check_report
from rstformer.files import naming


def add_commands(commands: Any) -> None:
    command = add_command(commands, "study", study)
    command.add_argument("file", type=Path, metavar="FILE", help="such as experiments/studies/small.yaml")
    command.add_argument("--stage", action="append", default=[], metavar="NAME", help="only this stage; may repeat")
    command.add_argument("--out", type=Path, metavar="DIR", help="default: runs/ and the file's name")
    command.add_argument(
        "--set", type=_option, action="append", default=[], metavar="KEY=VALUE", help="a setting of fit, for every run"
    )
    where = command.add_mutually_exclusive_group()
    where.add_argument("--jobs", type=count, default=1, metavar="N", help="runs at once, which share the CPU's cores")
    where.add_argument("--slurm", action="store_true", help="submit the runs as jobs, and return")


def _option(text: str) -> str:
    if "=" not in text:
        raise ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return f"--{text}"


def study(options: Namespace) -> None:
    """Start or continue a study: train, evaluate and compare its systems."""
    from rstformer.training.commands import quiet_lightning
    from rstformer.training.launch import LocalStudy, submit
    from rstformer.training.study import read_study

    quiet_lightning()
    plans = read_study(options.file, options.stage, options.out or Path("runs") / options.file.stem, options.set)
    for plan in plans:
        with naming(f"{options.file}: stage {plan.folder.name}: report"):
            check_report(plan.report)
    if options.slurm:
        submit(plans)
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # else `kill` would leave the runs going
    try:
        LocalStudy(options.jobs).run(plans)
    finally:
        signal.signal(signal.SIGTERM, before)
