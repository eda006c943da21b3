"""Runs that are killed, or run out of disk, continue to the same weights."""

import multiprocessing
import os
import random
import signal
import subprocess

import pytest
import torch

from rstformer.cli import main
from tests.training.runs import assert_same_weights, checkpoint

pytestmark = pytest.mark.cluster
KILLS = {"parse": 6, "step": 7, "write": 7}


def fit(arguments, kill=None):
    """In a child process. `kill` is (phase, n, share): die that share of the way through the phase's n-th event."""
    from rstformer.training import run_folder
    from rstformer.training.module import SummaryModule

    torch.set_num_threads(1)
    if kill:
        phase, countdown, share = kill
        events = iter(range(countdown, -1, -1))

        def arm(owner, name, file_of=None):
            original = getattr(owner, name)

            def armed(*args, **kwargs):
                result = original(*args, **kwargs)
                if next(events) == 0:
                    if file_of:  # leave what a write cut short leaves
                        path = file_of(*args)
                        os.truncate(path, int(share * os.path.getsize(path)))
                    os.kill(os.getpid(), signal.SIGKILL)
                return result

            setattr(owner, name, armed)

        if phase == "parse":
            import numpy

            arm(numpy, "savez_compressed", lambda file: (file.flush(), file.name)[1])
        elif phase == "step":
            arm(SummaryModule, "training_step" if share < 0.5 else "optimizer_step")
        else:
            arm(torch, "save", lambda _, file: (file.flush(), file.name)[1])
            arm(run_folder, "save_file", lambda _, path, __: path)
    raise SystemExit(main(["fit", *arguments]))


def in_child(*arguments):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["rstformer.training.commands", "rstformer.discourse.builtin.parser"])
    child = context.Process(target=fit, args=arguments)
    child.start()
    child.join()
    return child.exitcode


@pytest.fixture(scope="module")
def settings(toy_settings):
    return [*toy_settings, "--trainer.max_epochs=5", "--patience=9", "--checkpoint_minutes=0"]


@pytest.fixture(scope="module")
def uninterrupted(settings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("uninterrupted")
    assert in_child([*settings, f"--run_dir={folder}", f"--data.cache_dir={folder / 'cache'}"]) == 0
    return folder


def test_twenty_kills(settings, uninterrupted, tmp_path):
    rng, run = random.Random(0), tmp_path / "run"
    later = rng.sample(["step"] * KILLS["step"] + ["write"] * KILLS["write"], KILLS["step"] + KILLS["write"])
    arguments, parses, step = [*settings, f"--run_dir={run}", f"--data.cache_dir={tmp_path / 'cache'}"], {}, 0
    for phase in ["parse"] * KILLS["parse"] + later:
        assert (
            in_child(arguments, (phase, rng.randint(0, 2 if phase == "parse" else 5), rng.random())) == -signal.SIGKILL
        )
        now = {path: path.stat().st_mtime_ns for path in (tmp_path / "cache").rglob("*.npz")}
        assert parses.items() <= now.items()
        reached = checkpoint(run)["global_step"] if (run / "checkpoints" / "last.ckpt").exists() else 0
        assert reached >= step
        parses, step = now, reached
    assert step > 10  # the kills spread over more than one epoch
    assert in_child(arguments) == 0
    assert_same_weights(run, uninterrupted)
    assert sorted(path.name for path in (run / "checkpoints").iterdir()) == ["best.safetensors", "last.ckpt"]


def test_a_full_disk(settings, uninterrupted, tmp_path, capfd):
    """The checkpoints' folder is a real file system, with room for one checkpoint but not for the next."""
    folder = tmp_path / "checkpoints"
    folder.mkdir()
    size = (uninterrupted / "checkpoints" / "last.ckpt").stat().st_size
    arguments = [*settings, f"--run_dir={tmp_path}", f"--data.cache_dir={uninterrupted / 'cache'}"]
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size * 3 // 2}", "tmpfs", folder], check=True)
    try:
        assert in_child(arguments) == 2
        assert checkpoint(tmp_path)["global_step"] == 1
        assert [path.name for path in folder.iterdir()] == ["last.ckpt"]
        subprocess.run(["mount", "-o", f"remount,size={size * 5}", folder], check=True)
        assert in_child(arguments) == 0
        assert_same_weights(tmp_path, uninterrupted)
    finally:
        subprocess.run(["umount", folder], check=True)
