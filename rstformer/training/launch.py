"""Carry out a study's plans, on this machine or as Slurm jobs. Every step continues where it stopped."""

import logging
import os
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import Popen
from subprocess import run as run_process
from threading import Lock

import torch

from rstformer.errors import InputError
from rstformer.training.study import Plan, Run

log = logging.getLogger(__name__)
LOG = "study.log"


class LocalStudy:
    """Each command gets a process of its own, which returns all its memory."""

    def __init__(self, jobs: int) -> None:
        self.jobs = jobs
        self._processes: list[Popen[bytes]] = []
        self._environment = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // jobs))} | dict(os.environ)
        self._starting, self._stopped = Lock(), False

    def run(self, plans: list[Plan]) -> None:
        """A failed run costs its stage's report, not the other runs."""
        failures: list[str | None] = []
        with ThreadPoolExecutor(self.jobs) as pool:
            try:
                stages = [[pool.submit(self._train, run, plan.evaluation) for run in plan.runs] for plan in plans]
                for plan, runs in zip(plans, stages, strict=True):
                    failed = [failure for run in runs if (failure := run.result())]
                    failures += failed or [self._command("report", plan.report, plan.folder)]
                    if not failures[-1]:
                        print(plan.folder / "report.html", flush=True)
            finally:
                self._stop()
        if any(failures):
            raise InputError("\n".join(["the same command continues after these failures:", *filter(None, failures)]))

    def _train(self, run: Run, evaluation: str) -> str | None:
        return self._command("fit", run.arguments, run.folder) or self._command(evaluation, run.arguments, run.folder)

    def _command(self, command: str, arguments: list[str], folder: Path) -> str | None:
        """What went wrong, if anything."""
        with self._starting:
            if self._stopped:
                return "stopped"
            folder.mkdir(parents=True, exist_ok=True)
            log.info("%s: %s", folder, command)
            with (folder / LOG).open("a", encoding="utf-8") as output:
                print(f"$ {shlex.join(['rstformer', command, *arguments])}", file=output, flush=True)
                call = [sys.executable, "-m", "rstformer", command, *arguments]
                process = Popen(call, stdout=output, stderr=output, env=self._environment)
            self._processes.append(process)
        if not process.wait() or self._stopped:
            return None
        last = (folder / LOG).read_text(encoding="utf-8", errors="replace").strip().splitlines()[-1]
        failure = f"{folder / LOG}: {command} ended with status {process.returncode}: {last}"
        log.warning("%s", failure)
        return failure

    def _stop(self) -> None:
        with self._starting:
            self._stopped = True
            for process in self._processes:
                process.terminate()


def submit(plans: list[Plan]) -> None:
    """Per stage: prepare, then train and evaluate each run, then report, chained by dependencies."""
    if not Path("slurm/train.sh").is_file():
        raise InputError("slurm/train.sh is not here; submit from the checkout")
    for plan in plans:
        prepared, evaluated = _sbatch("PREPARE_OPTIONS", "prepare", plan.prepare, []), []
        for run in plan.runs:
            trained = _sbatch("GPU_OPTIONS", "train", run.arguments, [prepared])
            evaluated.append(_sbatch("GPU_OPTIONS", "evaluate", [plan.evaluation, *run.arguments], [trained]))
            print(f"{run.folder}: prepare {prepared}, train {trained}, evaluate {evaluated[-1]}")
        print(f"{plan.folder}: report {_sbatch('REPORT_OPTIONS', 'report', plan.report, evaluated)}")


def _sbatch(variable: str, script: str, arguments: list[str], after: list[str]) -> str:
    options = ["--parsable", "--kill-on-invalid-dep=yes", *shlex.split(os.environ.get(variable, ""))]
    options += [f"--dependency=afterok:{':'.join(after)}"] if after else []
    answer = run_process(["sbatch", *options, f"slurm/{script}.sh", *arguments], capture_output=True, text=True)
    if answer.returncode:
        raise InputError(f"sbatch refused slurm/{script}.sh: {answer.stderr.strip()}")
    return answer.stdout.strip().partition(";")[0]
