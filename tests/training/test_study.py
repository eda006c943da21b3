"""`rstformer study`, from its file to its reports."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from statistics import fmean

import pytest

from rstformer.cli import main
from rstformer.training import launch
from rstformer.training.study import read_study
from tests.evaluation.test_report import read_csv
from tests.training.runs import assert_same_weights

STUDY = """
variants:
  settings:
    data: {source: $CORPUS}
    trainer.limit_val_batches: 0
  systems:
    plain: {model.discourse: none}
    typed:
  seeds: [1, 2]
  split: validation
  compare: ["plain:typed"]
  report: {metrics: rouge, baselines: lead3}
"""


@pytest.fixture
def study(tmp_path, toy_settings, corpus, monkeypatch):
    """Runs a study's text. Its commands run in this process, which spares each its start-up."""

    class Command:
        def __init__(self, call, stdout, **_):
            self.returncode = main(call[3:])
            print("The last line.", file=stdout)

        def wait(self):
            return self.returncode

        def terminate(self):
            pass

    monkeypatch.setenv("CORPUS", str(corpus))
    monkeypatch.setattr(launch, "Popen", Command)
    monkeypatch.setattr("signal.signal", lambda *_: None)  # only the main thread may
    settings = [f"--set={setting[2:]}" for setting in toy_settings if "data.source" not in setting]

    def run(text, *options):
        (tmp_path / "study.yaml").write_text(text)
        return main(["study", str(tmp_path / "study.yaml"), f"--out={tmp_path / 'out'}", *settings, *options])

    return run


def test_a_study_trains_as_fit_does_pools_its_seeds_and_continues(study, tmp_path, toy_settings):
    assert study(STUDY, "--set=trainer.max_steps=3") == 0
    stage = tmp_path / "out" / "variants"
    alone = ["--seed_everything=2", "--trainer.max_steps=3", f"--run_dir={tmp_path / 'alone'}"]
    assert main(["fit", *toy_settings, *alone]) == 0
    assert_same_weights(stage / "typed" / "seed-2", tmp_path / "alone")

    plain, typed = (
        [json.loads((stage / name / f"seed-{seed}/validation/scores.json").read_text()) for seed in (1, 2)]
        for name in ("plain", "typed")
    )
    means = {row["System"]: row for row in read_csv(stage / "report-tables" / "table2.csv")}
    assert (list(means), means["Lead-3"]["Loss"]) == (["Lead-3", "plain", "typed"], "")
    for column, key in {"Loss": "loss", "ROUGE-1": "rouge1"}.items():
        assert float(means["typed"][column]) == pytest.approx(fmean(run[key] for run in typed), abs=1e-5)
    loss = read_csv(stage / "report-tables" / "differences.csv")[0]
    by_seed = [one["loss"] - other["loss"] for one, other in zip(plain, typed, strict=True)]
    assert (loss["System"], loss["Against"], loss["Metric"]) == ("plain", "typed", "Loss")
    assert float(loss["Difference"]) == pytest.approx(fmean(by_seed), abs=1e-6)
    assert [float(each) for each in loss["By seed"].lstrip("'").split(",")] == pytest.approx(by_seed, abs=1e-4)

    written = {path: path.stat().st_mtime_ns for path in stage.glob("*/*/checkpoints/*")}
    assert study(STUDY, "--set=trainer.max_steps=3") == 0
    assert len(written) == 4
    assert written == {path: path.stat().st_mtime_ns for path in written}

    (stage / "plain" / "seed-2").rename(stage / "typed" / "seed-3")
    assert main(["report", str(stage / "typed"), "--split=validation", "--metrics=rouge"]) == 2


def test_training_without_validation_parses_only_the_training_split(toy_settings, tmp_path):
    own = ["--trainer.limit_val_batches=0", "--trainer.max_steps=1", "--data.max_train_documents=2"]
    assert main(["fit", *toy_settings, *own, f"--data.cache_dir={tmp_path}", f"--run_dir={tmp_path / 'run'}"]) == 0
    assert len([path for path in (tmp_path / "parses-v1").rglob("*") if path.is_file()]) == 2


def test_a_failed_run_costs_only_its_own_stage(study, tmp_path, capsys):
    stages = """
    broken: &stage
      settings: {data.source: $CORPUS, trainer.max_steps: 1, trainer.limit_val_batches: 0}
      systems: {a: {data.max_source_tokens: 99999}}
      report: {metrics: rouge, baselines: none}
    sound: {<<: *stage, systems: {a: }}
    """
    assert study(stages) == 2
    captured = capsys.readouterr()
    assert captured.out.splitlines()[-1] == str(tmp_path / "out" / "sound" / "report.html")
    assert "broken/a/seed-42/study.log: fit ended with status 2: The last line." in captured.err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("discourse: none", "discourse: nnoe", "stage variants: system plain: .*nnoe"),
        ("model.discourse", "model.discurse", "system plain: .*discurse"),
        ("seeds:", "seed:", "stage variants: .*seed"),
        ("[1, 2]", "[1, 1]", "no seed twice"),
        ("plain:typed", "plain:tpyed", "'plain:tpyed' is not SYSTEM:CONTROL for two of .*plain, typed"),
        ("metrics: rouge", "metrics: rogue", "stage variants: report: .*rogue"),
        ("metrics: rouge", "metircs: rouge", "stage variants: report: .*metircs"),
        ("$CORPUS", "$NO_CORPUS", "set the environment variable 'NO_CORPUS'"),
        ("    typed:", "    ../typed:", "'../typed' names a folder"),
        ("    typed:", "    plain:", "line 8.*'plain' a second time"),
        ("  seeds: [1, 2]", "  seeds: [1, 2", "line 9"),
    ],
)
def test_a_faulty_study_starts_nothing(study, tmp_path, capsys, old, new, message):
    assert study(STUDY.replace(old, new)) == 2
    assert re.search(f"study.yaml.*{message}", capsys.readouterr().err, re.DOTALL)
    assert not (tmp_path / "out").exists()


def test_the_small_study_is_sound(tmp_path, monkeypatch):
    monkeypatch.setenv("DATA", "corpora")
    monkeypatch.chdir(tmp_path)  # where it finds only the package's own copies
    plans = read_study(Path("experiments/studies/small.yaml"), [], tmp_path, [])
    assert [(plan.folder.name, len(plan.runs)) for plan in plans] == [("recipe", 5), ("gum", 8), ("elife", 6)]


def test_the_grid_script_chains_its_jobs(tmp_path):
    calls, sbatch = tmp_path / "calls", tmp_path / "sbatch"
    sbatch.write_text(f'#!/bin/sh\necho "$@" >> {calls}\nwc -l < {calls}\n')
    sbatch.chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "GPU_OPTIONS": "--nodes=2"}
    environment["RSTFORMER"] = str(Path(sys.executable).with_name("rstformer"))
    command = ["bash", "slurm/submit_grid.sh", "--stage=elife", f"--out={tmp_path}"]
    subprocess.run(command, env=os.environ | environment, check=True, cwd=Path(__file__).parents[2])
    prepare, *jobs, report = (set(shlex.split(line)) for line in calls.read_text().splitlines())
    assert {"slurm/prepare.sh", "--config=experiments/elife.yaml"} < prepare
    assert {"slurm/train.sh", "--nodes=2", "--dependency=afterok:1", "--model.discourse=typed"} < jobs[2]
    assert {"slurm/evaluate.sh", "--dependency=afterok:4", f"--run_dir={tmp_path}/elife/typed/seed-42"} < jobs[3]
    assert {"slurm/report.sh", "--dependency=afterok:3:5:7:9:11:13", "--compare=typed:one_best"} < report
