"""`hopperline preflight`, in one process. test_ray_jobs.py runs it on Ray."""

import re
import resource
import shutil
from types import SimpleNamespace

import pytest

from hopperline.commands.node_checks import NodeChecks, judge_saving, judge_transport
from hopperline.domains.registry import resolve
from hopperline.recipe.loading import load_recipe

from driving import hopperline, receipt


def preflight(workdir, *arguments, expect=0):
    return hopperline("preflight", "--recipe=smoke", "--workdir", workdir, *arguments, expect=expect)


def test_a_sound_machine_passes_and_is_left_as_it_was(tmp_path):
    said = preflight(tmp_path).out
    assert re.findall(r"(?m)^ok +(\w+)", said) == ["disk", "storage", "model", "scoring"]
    assert "sandbox Landlock" in said
    assert [path.name for path in tmp_path.iterdir()] == [".locks"]


def test_every_fault_is_reported_and_nothing_is_trained(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    outcome = preflight(tmp_path, "--train", "--set=cluster.gpus_per_node=1", f"--set=model.name={tmp_path}", expect=2)
    assert re.findall(r"(?m)^missing +(\w+)", outcome.out) == ["GPU", "model", "scoring"]
    assert "01-collect" not in outcome.err


def test_scoring_is_tried_on_the_heads_node_as_well_as_the_workers(tmp_path, monkeypatch):
    nodes = iter(["gpu-0", "cpu-0"])
    monkeypatch.setattr("hopperline.commands.node_checks._node_name", lambda: next(nodes))
    assert re.findall(r"(?m)^ok +scoring +([\w-]+)", preflight(tmp_path).out) == ["gpu-0", "cpu-0"]


def test_too_little_space_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    assert "failed on disk" in preflight(tmp_path, expect=2).err


def test_a_volume_that_is_not_shared_or_does_not_hold_the_heads_lock_fails(tmp_path):
    recipe, _ = resolve("smoke")
    for scratch, cause in ((tmp_path / "unseen", "ReadWriteMany"), (tmp_path, "file lock does not hold")):
        (fault,) = (item for item in NodeChecks(recipe, scratch)() if item.state == "missing")
        assert cause in fault.detail


def test_a_low_limit_on_locked_memory_is_found_with_no_all_reduce(tmp_path, monkeypatch):
    monkeypatch.setenv("NCCL_NET", "IB")
    recipe, _ = resolve("smoke", ["cluster.nodes=2"])
    limits = resource.getrlimit(resource.RLIMIT_MEMLOCK)
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, limits[1]))
    try:
        found = {item.subject: item for item in NodeChecks(recipe, tmp_path)()}
    finally:
        resource.setrlimit(resource.RLIMIT_MEMLOCK, limits)
    assert found["RDMA"].state == "missing"
    assert "only 64 KiB" in found["RDMA"].detail


@pytest.mark.parametrize(
    ("networks", "asked", "passes"),
    [
        (["IB", "IB"], "IB", True),
        (["AWS Libfabric"], "Libfabric", True),
        (["Socket"], None, False),
        (["IB", "Socket"], None, False),
        (["Socket"], "Socket", True),
        ([], "IB", False),
    ],
)
def test_a_fall_back_to_tcp_fails_unless_tcp_was_asked_for(networks, asked, passes):
    log = "".join(f"worker:41:41 [0] NCCL INFO Using network {name}\n" for name in networks)
    assert (judge_transport(log, asked).state != "missing") == passes


@pytest.mark.rehearsal
def test_the_trial_saves_resumes_and_projects_the_steps_of_the_real_run(prepared_copy, finished):
    outcome = preflight(prepared_copy, "--train", "--set=grpo.warm.steps=500")
    assert re.findall(r"(\w+) continues from checkpoint-1", outcome.err) == ["cpt", "grpo"]
    assert "warm step 3/3" in outcome.err
    assert outcome.err.count("reused from") == 4
    real = [str(receipt(finished, folder)["counts"]["steps"]) for folder in ("04-cpt", "06-grpo")]
    assert re.findall(r"so (\d+) steps take about", outcome.out) == real
    assert not (prepared_copy / "04-cpt").exists()


def test_the_volumes_speed_is_set_against_the_time_that_an_evicted_pod_has_to_save():
    assert "needs 437 MB/s" in judge_saving(load_recipe("cobol-32b"), 220e6)
    assert "needs" not in judge_saving(load_recipe("cobol-32b"), 900e6)


def test_the_finding_on_storage_says_how_long_a_checkpoint_would_take(tmp_path):
    assert re.search(r"MB/s, at which a checkpoint of \S+ GB takes", " ".join(preflight(tmp_path).out.split()))


@pytest.fixture
def on_a_broken_fabric(tmp_path, monkeypatch):
    """Gives the findings of one rank of two, whose all-reduce fails as NCCL's does."""

    def all_reduce(_):
        raise RuntimeError("NCCL error: unhandled system error")

    monkeypatch.setattr("hopperline.train.ranks.count", lambda: 2)
    monkeypatch.setattr("hopperline.train.ranks.tcp_group", lambda: None)
    monkeypatch.setattr("hopperline.train.ranks.gather", lambda value, group=None: [value] * 2)
    monkeypatch.setattr("torch.distributed.get_world_size", lambda: 2)
    monkeypatch.setattr("torch.distributed.all_reduce", all_reduce)
    recipe, _ = resolve("smoke", ["cluster.nodes=2"])
    return lambda: {item.subject: item for item in NodeChecks(recipe, tmp_path)()}


def test_a_pod_with_no_rdma_device_is_told_so_and_tries_no_all_reduce(on_a_broken_fabric, tmp_path, monkeypatch):
    monkeypatch.setenv("NCCL_NET", "IB")
    monkeypatch.setattr("hopperline.commands.node_checks._LEAST_MEMLOCK", 0)
    monkeypatch.setattr("hopperline.commands.node_checks._RDMA_DEVICES", tmp_path)
    found = on_a_broken_fabric()
    assert "has no device. Check FABRIC" in found["RDMA"].detail
    assert "all-reduce" not in found


def test_a_fabric_whose_plugin_is_missing_is_named_before_the_all_reduce(on_a_broken_fabric, tmp_path, monkeypatch):
    monkeypatch.setenv("NCCL_NET", "Libfabric")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.setattr("hopperline.commands.node_checks._LEAST_MEMLOCK", 0)
    monkeypatch.setattr("hopperline.commands.node_checks._RDMA_DEVICES", tmp_path)
    (tmp_path / "uverbs0").touch()
    assert "Build IMAGE with EFA_INSTALLER" in on_a_broken_fabric()["RDMA"].detail
    (tmp_path / "libnccl-net-ofi.so").touch()
    assert on_a_broken_fabric()["RDMA"].state == "ok"


def test_a_failed_all_reduce_keeps_the_other_findings_and_nccls_warning(on_a_broken_fabric, tmp_path, monkeypatch):
    (log := tmp_path / "nccl.log").write_text("worker:41:41 [0] NCCL WARN Call to ibv_reg_mr failed\n")
    monkeypatch.setenv("NCCL_DEBUG_FILE", str(log))
    found = on_a_broken_fabric()
    assert (found["scoring"].state, found["all-reduce"].state) == ("ok", "missing")
    assert "Call to ibv_reg_mr failed; NCCL error" in found["all-reduce"].detail
