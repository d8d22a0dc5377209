"""Real pods under a real kubelet, from the Dockerfile's `cpu` image."""

import json
import os
import re
import shutil
import sysconfig

import pytest

from hopperline.workdir.receipts import checkpoints_in

from cluster import stand_ins
from cluster.control_plane import eventually
from cluster.images import IMAGE
from cluster.node import cluster_with_node
from driving import CPU_STAGES, ROOT, hopperline, receipt, rows, wait_for, write_files

pytestmark = pytest.mark.rehearsal
SAMPLE = ROOT / "src/hopperline/domains/cobol/sample"
FOLDERS = ("01-collect", "02-data-prep", "03-benchmarks", "05-rl-prompts")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, rayjob_schema, archives):
    with cluster_with_node(tmp_path_factory.mktemp("node"), archives) as running:
        yield running


@pytest.fixture
def user(user):
    yield (
        user := user.but(RECIPE="smoke", IMAGE=IMAGE, CPU_IMAGE=IMAGE, JOB_CPUS="1", JOB_MEMORY="2Gi", FABRIC="none")
    )
    user.run('kubectl -n "$NAMESPACE" delete jobs,rayjobs,pods --all')


@pytest.fixture
def workdir(tmp_path):
    return tmp_path / "volume/runs/cobol"


def test_the_cpu_stages_pass_files_through_the_volume_as_a_user_who_is_not_root(user, workdir, prepared):
    for folder, stage in zip(FOLDERS, CPU_STAGES, strict=True):
        user.apply(f"{folder}/job.yaml")
        user.run(f'kubectl -n "$NAMESPACE" wait --for=condition=Complete --timeout=300s job/cobol-{stage}')
        assert f"{folder}: finished" in user.run(f'kubectl -n "$NAMESPACE" logs job/cobol-{stage}').out
        assert f"{folder}: finished" in (workdir / f"logs/{stage}.log").read_text()
        assert (workdir / folder / "receipt.json").stat().st_uid == 10001
        assert receipt(workdir, folder)["outputs"] == receipt(prepared, folder)["outputs"]
    assert "cobc" in receipt(workdir, "05-rl-prompts")["versions"]
    assert {"repair", "exercise"} <= {row["kind"] for row in rows(workdir / "05-rl-prompts/prompts.jsonl")}
    assert user.run("hopperline status").out.count("finished") == 4
    assert user.run(f"hopperline submit {' '.join(CPU_STAGES)}").err.count("skipped") == 4

    user.apply("kubernetes/browse.yaml")
    user.run('kubectl -n "$NAMESPACE" wait --for=condition=Ready pod/cobol-browse')
    user.run(f'kubectl -n "$NAMESPACE" cp cobol-browse:runs/cobol/logs/collect.log {user.folder}/copy')
    assert (user.folder / "copy").read_text() == (workdir / "logs/collect.log").read_text()


def test_the_sandbox_confines_in_a_restricted_pod(cluster, namespace, user, tmp_path):
    volume = tmp_path / "volume"
    for file in ("tests/unruly.cob", "tests/cluster/in_pod.py"):
        shutil.copy(ROOT / file, volume)
    user.apply("kubernetes/browse.yaml")
    user.run('kubectl -n "$NAMESPACE" wait --for=condition=Ready --timeout=300s pod/cobol-browse')
    level = cluster.get(namespace, "namespace", namespace)["metadata"]["labels"]["pod-security.kubernetes.io/enforce"]
    assert level == "restricted"

    seen = json.loads(user.run('kubectl -n "$NAMESPACE" exec cobol-browse -- python3 in_pod.py').out)
    assert seen.pop("check").startswith("Landlock ")
    assert seen == {
        "pod": {"uid": 10001, "CapEff": "0000000000000000", "NoNewPrivs": "1", "Seccomp": "2"},
        "read, unconfined": "the secret",
        "read": "",
        "write its own": "00",
        "write": "37",
        "outside": "the secret",
        "system": "tried to start a process, which is forbidden",
        "connect": "tried to open a socket, which is forbidden",
        "sleep": "ran out of time",
        "flood": "printed too much",
    }


def test_a_missing_upload_is_not_retried_and_a_bundle_then_runs_with_no_network(
    cluster, namespace, user, workdir, tmp_path
):
    code = shutil.copytree(SAMPLE, tmp_path / "private code")
    hopperline("bundle", tmp_path / "bundle", "--recipe=smoke", f"--source={code}")
    user = user.but(RECIPE="bundle/recipe.toml")
    command = f"hopperline submit {' '.join(CPU_STAGES)}"
    failed = user.run(command, expect=2)
    assert "/mnt/hopperline/uploads/bundle/sources/private_code: no such folder" in failed.err
    assert len(cluster.get(namespace, "pods")["items"]) == 1

    assert user.run(f"hopperline upload {tmp_path}/bundle").out == "/mnt/hopperline/uploads/bundle\n"
    streamed = user.run(command).out
    assert [streamed.count(f"{folder}: finished") for folder in FOLDERS] == [1] * 4
    assert user.run("hopperline logs rl-prompts").out in streamed
    assert receipt(workdir, "05-rl-prompts")["counts"]["prompts"] > 0


def test_upload_continues_checks_and_replaces_only_by_force(cluster, namespace, user, tmp_path):
    files = {"a b/$(id).cbl": "1", "-n\\\né": "2", "old": "3", "weights": os.urandom(50 * 2**20), ".git/config": "4"}
    code, uploads = write_files(tmp_path / "code", files), tmp_path / "volume/uploads"
    write_files(uploads / ".code.partial/code", {"old": "3", "weights": "cut short", "stray": "5"})
    shutil.chown(uploads, 10001)
    for path in uploads.rglob("*"):
        shutil.chown(path, 10001)

    def content(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    assert "Sent 3 of 4 files" in user.run(f"hopperline upload {code}").err
    shutil.rmtree(code / ".git")
    assert (first := content(uploads / "code")) == content(code)
    assert "already" in user.run(f"hopperline upload {code}").err

    (code / "old").unlink()
    write_files(code, {"a b/$(id).cbl": "changed"})
    assert "Add --force" in user.run(f"hopperline upload {code}", expect=2).err
    assert content(uploads / "code") == first
    assert "Sent 1 of 3 files" in user.run(f"hopperline upload {code} --force").err
    assert content(uploads / "code") == content(code)
    assert [path.name for path in uploads.iterdir()] == ["code"]
    eventually(lambda: cluster.get(namespace, "pods")["items"], lambda pods: not pods)


def test_upload_says_so_when_the_volume_cannot_be_written(user, tmp_path):
    (tmp_path / "volume").chmod(0o755)
    assert "Permission denied" in user.run(f"hopperline upload {SAMPLE}", expect=1).err


def test_a_volume_that_only_root_can_write_is_shared_by_one_job(cluster, namespace, user, tmp_path):
    (tmp_path / "volume").chmod(0o755)
    user.but(POD_SECURITY="baseline").apply("kubernetes/namespace.yaml", "kubernetes/share-volume.yaml")
    user.run('kubectl -n "$NAMESPACE" wait --for=condition=Complete --timeout=300s job/hopperline-share-volume')
    user.apply("kubernetes/namespace.yaml")
    assert "01-collect: finished" in user.run("hopperline submit collect").out


def test_submit_names_a_failed_pull_and_an_oom_kill_and_then_succeeds(cluster, namespace, user):
    briefly = "--set cluster.wait_minutes=0.5"  # a registry that is out of reach may come back
    said = user.but(CPU_IMAGE="localhost/absent:1").run(f"hopperline submit collect {briefly}", expect=1).err
    assert "cannot pull the image localhost/absent:1" in said
    said = user.but(JOB_MEMORY="24Mi").run("hopperline submit collect", expect=1).err
    assert "was OOMKilled at its limit of 24Mi. Raise JOB_MEMORY" in said
    assert len(cluster.get(namespace, "pods")["items"]) == 1
    assert "01-collect: finished" in user.run("hopperline submit collect").out


def test_cancel_waits_for_a_checkpoint(cluster, namespace, user, workdir, tmp_path):
    """The head trains by itself, with this machine's torch mounted in, since there is no operator to start Ray."""
    endless = "[cpt]\nmax_steps = 100000\nepochs = 100000\nsave_every_steps = 100000\n"
    user = user.but(RECIPE=write_files(tmp_path, {"long.toml": f'extends = "smoke"\n{endless}'}) / "long.toml")
    user.run("hopperline submit collect data-prep")
    cluster.kubectl("label", "--overwrite", "namespace", namespace, "pod-security.kubernetes.io/enforce=privileged")
    with user.started("hopperline submit cpt") as (submitting, _):
        (rayjob,) = wait_for(lambda: cluster.get(namespace, "rayjobs")["items"], submitting)
        head = stand_ins.ray_pods(rayjob)["head"]
        head["spec"]["volumes"].append({"name": "torch", "hostPath": {"path": sysconfig.get_path("purelib")}})
        (container,) = head["spec"]["containers"]
        container["volumeMounts"].append({"name": "torch", "mountPath": "/site-packages", "readOnly": True})
        container["env"].append({"name": "PYTHONPATH", "value": "/site-packages"})
        del container["lifecycle"]  # so that only `cancel` can be the cause of the checkpoint
        container["command"] = ["sh", "-c", f"trap exit TERM; {rayjob['spec']['entrypoint']}; sleep 1h & wait"]
        cluster.create(head)
        cluster.report(namespace, "rayjob", "cobol-cpt", {"jobDeploymentStatus": "Running", "jobStatus": "RUNNING"})
        log = workdir / "logs/cpt.log"
        wait_for(lambda: log.exists() and re.search("cpt step 2/|Traceback|error:", log.read_text()), submitting)
        assert "cpt step 2/" in log.read_text()

        said = user.run("hopperline cancel").err
        (checkpoint,) = checkpoints_in(workdir / "04-cpt").values()
        assert f"stopped, and has {checkpoint.name}" in said
        assert cluster.get(namespace, "rayjobs,pods", "-l", "hopperline/stage=cpt")["items"] == []
        assert submitting.wait(60) == 1
