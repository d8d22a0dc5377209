"""Work folders that the tests of every stage share. Tests copy one before they change it."""

import os
import shutil

import pytest

from hopperline.sandbox.native import build_native
from hopperline.workdir.layout import suite_files

from driving import CPU_STAGES, ROOT, run

# The models are tiny, so more threads gain nothing, and on a busy machine they spend their time waiting for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")

STARTS_RAY = {"test_topology.py", "test_ray_jobs.py", "test_parallel.py", "test_releases.py"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share a process, for their fixtures. Two Rays would contend for a port, and take longest."""
    items.sort(key=lambda item: item.path.name not in STARTS_RAY)
    for item in items:
        item.add_marker(pytest.mark.xdist_group("ray" if item.path.name in STARTS_RAY else item.path.stem))


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    """The four CPU stages of `smoke`."""
    workdir = tmp_path_factory.mktemp("prepared")
    run(workdir, *CPU_STAGES)
    return workdir


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """All seven stages of `smoke`."""
    workdir = tmp_path_factory.mktemp("finished")
    run(workdir)
    return workdir


@pytest.fixture(scope="session")
def without_landlock():
    """The start of a command for which `landlock_create_ruleset` fails with ENOSYS."""
    return [build_native(ROOT / "tests/old_kernel.c"), "444", "38"]


@pytest.fixture
def prepared_copy(prepared, tmp_path):
    return shutil.copytree(prepared, tmp_path / "work")


@pytest.fixture
def finished_copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "work")


@pytest.fixture
def before_grpo(finished_copy):
    shutil.rmtree(finished_copy / "06-grpo")
    return finished_copy


@pytest.fixture
def only_suites(monkeypatch):
    """Narrows evaluation to these suites, since scoring takes most of its time."""
    from hopperline.evaluate import eval_set

    def narrow(*names):
        def files(workdir):
            return {suite: path for suite, path in suite_files(workdir).items() if suite in names}

        monkeypatch.setattr(eval_set, "suite_files", files)

    return narrow
