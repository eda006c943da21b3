"""The real job scripts on a real Slurm."""

import json
import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest

from tests.training.runs import assert_same_weights, checkpoint
from tests.training.slurm import running_slurm, wait_for

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def slurm():
    if not shutil.which("slurmctld") or os.geteuid():
        pytest.fail(
            "these tests start Slurm: run them as root, with slurmctld, slurmd, slurm-client and munge installed"
        )
    with tempfile.TemporaryDirectory() as folder, running_slurm(Path(folder)) as started:  # a short path, for sockets
        started.environment["RSTFORMER"] = str(Path(sys.executable).with_name("rstformer"))
        yield started


def test_a_study_and_a_requeued_job_end_with_the_same_weights(slurm, toy_settings, tmp_path):
    settings = [*toy_settings, f"--data.cache_dir={tmp_path / 'cache'}", "--data.num_workers=1"]
    stage = {"settings": {"config": "experiments/multi_lexsum.yaml"}, "systems": {"typed": None}}
    (tmp_path / "study.yaml").write_text(json.dumps({"one": stage | {"report": {"metrics": "rouge"}}}))
    study = ["study", str(tmp_path / "study.yaml"), "--slurm", f"--out={tmp_path}"]
    options = {"PREPARE_OPTIONS": "--array=0-1", "GPU_OPTIONS": "--gpus-per-node=2"}
    submitted = slurm(slurm.environment["RSTFORMER"], *study, *(f"--set={s[2:]}" for s in settings), **options)
    *_, trained, tested, reported = (word.strip(",") for word in submitted.split() if word.strip(",").isdigit())
    assert slurm.finish(reported) == "COMPLETED", "".join(map(slurm.output, (trained, tested, reported)))
    assert "Parsing" not in slurm.output(trained)
    assert "| typed |" in (tmp_path / "one" / "report-tables" / "table2.md").read_text()
    whole = tmp_path / "one" / "typed" / "seed-42"
    assert json.loads((whole / "test" / "scores.json").read_text())["documents"] == 5

    log, hold = tmp_path / "seen", tmp_path / "hold"
    log.touch()
    hold.touch()
    witness = {
        "class_path": "tests.training.spies.Witness",
        "init_args": {"log": str(log), "hold": str(hold), "hold_at": 7},
    }
    arguments = [*settings, f"--run_dir={tmp_path / 'requeued'}", f"--trainer.callbacks={json.dumps([witness])}"]
    job = slurm("sbatch", "--parsable", "--gpus-per-node=2", "slurm/train_multilexsum.sh", *arguments)
    wait_for(lambda: "Traceback" in slurm.output(job) or len(log.read_text().splitlines()) == 14, "step 7 of 10")
    assert "Traceback" not in slurm.output(job), slurm.output(job)
    slurm("scancel", "--batch", "--signal=USR1", job)  # what --signal=B:USR1 sends before the time limit
    time.sleep(3)
    hold.unlink()
    assert slurm.finish(job) == "COMPLETED", slurm.output(job)
    assert "continues from step 7" in slurm.output(job)
    assert "Restarts=1" in slurm("scontrol", "show", "job", job)
    seen = log.read_text().splitlines()
    assert (len(set(seen)), Counter(line.split()[0] for line in seen)) == (20, {"0": 10, "1": 10})
    assert checkpoint(whole)["global_step"] == 10
    assert_same_weights(tmp_path / "requeued", whole)


def test_tasks_that_differ_from_gpus_fail_at_once(slurm):
    job = slurm("sbatch", "--parsable", "--gpus-per-node=2", "--ntasks-per-node=1", "slurm/train_elife.sh")
    assert slurm.finish(job) == "FAILED"
    assert "1 tasks per node for 2 GPUs" in slurm.output(job)
