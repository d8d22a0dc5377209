"""One `submit --detach`, under a real kubelet, on the kind of cluster that a company has.

The volume gives every file another owner and refuses `chmod`, the pods have a proxy in their environment, and the
kernel has no Landlock. kuberay.py plays the operator.
"""

import re
import sys
import sysconfig
from contextlib import ExitStack
from pathlib import Path

import pytest

from cluster import stand_ins
from cluster.control_plane import daemon, eventually
from cluster.images import IMAGE, RAY_IMAGE
from cluster.kuberay import LIBRARIES
from cluster.node import cluster_with_node
from cluster.terminal import SHARED, Terminal
from driving import receipt, rows, write_files

pytestmark = pytest.mark.rehearsal
SPACE, STEPS = "hopperline", 40
SIZES = {"JOB_CPUS": "400m", "JOB_MEMORY": "5Gi", "WORKER_CPUS": "800m", "WORKER_MEMORY": "12Gi"}


@pytest.fixture
def cluster(tmp_path, rayjob_schema, archives, without_landlock):
    for name in ("node", "files", "volume"):
        (tmp_path / name).mkdir()
    with ExitStack() as running:
        cluster = running.enter_context(cluster_with_node(node := tmp_path / "node", archives, without_landlock))
        awkward = ("--force-user=50000", "--force-group=50000", "--perms=a+rwX", "--chmod-deny", "--chown-deny")
        running.enter_context(
            daemon(node, cluster.prefix, "bindfs", "-f", *awkward, tmp_path / "files", tmp_path / "volume")
        )
        operator = (sys.executable, "-P", Path(__file__).with_name("kuberay.py"), cluster.kubeconfig, node / "hosts")
        running.enter_context(daemon(node, cluster.prefix, *operator))
        yield cluster


@pytest.fixture
def user(cluster, tmp_path):
    recipe = write_files(tmp_path, {"mine.toml": f'extends = "smoke-distributed"\ngrpo.max_steps = {STEPS}\n'})
    settings = {"RECIPE": recipe / "mine.toml", "IMAGE": RAY_IMAGE, "CPU_IMAGE": IMAGE, "FABRIC": "none", **SIZES}
    user = Terminal(tmp_path, settings, cluster.kubeconfig, cluster.prefix)
    user.apply(*SHARED, "kubernetes/network-policy.yaml")
    cluster.create(stand_ins.volume(SPACE, tmp_path / "volume"))
    cluster.create(*stand_ins.claimed_folder(SPACE, LIBRARIES, sysconfig.get_path("purelib")))
    proxy = (f"--from-literal={name}_proxy=http://127.0.0.1:1" for name in ("http", "https"))  # in the pod: closed
    cluster.kubectl("create", "secret", "generic", "hopperline-env", "-n", SPACE, *proxy)
    return user


def test_a_detached_run_finishes_all_seven_stages_although_its_head_is_deleted_during_grpo(cluster, user, tmp_path):
    workdir = tmp_path / "files/runs/cobol"

    def has_ended():
        status = cluster.get(SPACE, "job", "cobol-pipeline")["status"]
        return status.get("succeeded") or status.get("failed")

    def grpo_log():
        return path.read_text() if (path := workdir / "logs/grpo.log").exists() else ""

    user.run("hopperline submit --detach")
    eventually(lambda: "grpo step 2/" in grpo_log() or has_ended(), seconds=2400, pause=3)
    assert "grpo step 2/" in grpo_log(), user.run("hopperline logs pipeline").out[-8000:]
    cluster.kubectl("delete", "pod", "-n", SPACE, "--wait=false", "-l", "hopperline/stage=grpo,ray.io/node-type=head")
    eventually(has_ended, seconds=2400, pause=10)

    said = user.run("hopperline logs pipeline").out
    assert user.run("hopperline status").out.count("finished") == 9, said[-8000:]
    assert said.count("cobol-grpo was evicted, and is submitted again (1 of 3)") == 1
    saved = int(re.search(r"grpo continues from checkpoint-(\d+)", grpo_log())[1])
    assert 2 <= saved < STEPS
    steps = list(range(1, STEPS + 1))
    assert list(map(int, re.findall(r"grpo step (\d+)/", grpo_log()))) == steps, "no step is lost, or made twice"
    assert [row["step"] for row in rows(workdir / "06-grpo/metrics.jsonl")] == steps
    assert all(
        receipt(workdir, each)["versions"]["sandbox"].startswith("ptrace") for each in ("03-benchmarks", "07-eval")
    )
    assert (workdir / "07-eval/report.html").stat().st_size
