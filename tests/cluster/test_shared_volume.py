"""Network file systems. None can be mounted in a test, so each refusal is made where the kernel would make it."""

import errno
import fcntl
import os
import shutil
import subprocess
import threading
from contextlib import ExitStack

import pytest

from hopperline.workdir.locks import lock

from driving import ROOT, receipt, run


def refusal(code, within="", otherwise=None):
    def refuse(target, *arguments, **options):
        if not str(target).startswith(str(within)):
            return otherwise(target, *arguments, **options)
        raise OSError(code, os.strerror(code))

    return refuse


def test_stages_are_copied_on_a_volume_that_refuses_modes_and_times(finished, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "chmod", refusal(errno.EPERM))
    monkeypatch.setattr(os, "utime", refusal(errno.EPERM))
    assert run(tmp_path / "second", "--from", finished).err.count("reused from") == 7
    assert (tmp_path / "second/07-eval/best").is_symlink()


def test_a_repository_is_collected_onto_a_volume_that_git_does_not_trust(tmp_path, monkeypatch):
    """git refuses a repository that another user seems to own, as all on EFS do."""
    source = shutil.copytree(ROOT / "src/hopperline/domains/cobol/dairy/programs", tmp_path / "source")
    steps = "git init -q && git add . && git -c user.name=Test -c user.email=test@example.com commit -qm Programs"
    subprocess.run(steps, shell=True, cwd=source, check=True)
    (git := tmp_path / "git").write_text(
        f'#!/bin/sh\ncase "$PWD" in */volume/*) export GIT_TEST_ASSUME_DIFFERENT_OWNER=1;; esac\n'
        f'exec {shutil.which("git")} "$@"\n'
    )
    git.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    run(tmp_path / "volume", "collect", "--source", source.as_uri(), settings={"collect.licenses": "all"})
    assert receipt(tmp_path / "volume", "01-collect")["counts"]["files"] == len(list(source.glob("*.cbl")))


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_a_volume_without_locks_is_told_its_mount_option(tmp_path, monkeypatch, code):
    monkeypatch.setattr(fcntl, "flock", refusal(code))
    assert "Mount Lustre with the option `flock`" in run(tmp_path, "collect", expect=2).err


def test_a_lost_machines_lock_is_waited_for(tmp_path):
    with ExitStack() as lease:
        lease.enter_context(lock(tmp_path, "01-collect", write=True))
        (tmp_path / ".locks/01-collect").write_text("process 7 on a-lost-pod\n")
        threading.Timer(3, lease.close).start()
        assert "01-collect: finished" in run(tmp_path, "collect").err


def test_grpo_keeps_an_earlier_step_on_a_volume_that_refuses_modes_and_times(before_grpo, monkeypatch):
    rewards = iter([0.1, 0.9, 0.2])
    monkeypatch.setattr("hopperline.train.validation.Validation.measure", lambda _: {"val_reward": next(rewards)})
    monkeypatch.setattr(os, "chmod", refusal(errno.EPERM, within=before_grpo, otherwise=os.chmod))
    monkeypatch.setattr(os, "utime", refusal(errno.EPERM, within=before_grpo, otherwise=os.utime))
    run(before_grpo, "grpo", settings={"grpo.max_steps": 2, "grpo.val_tasks": 3, "grpo.val_every_steps": 1})
    assert receipt(before_grpo, "06-grpo")["counts"]["best_step"] == 1
