"""What the preflight runs on every worker. The workers are started as training's are, with their process group."""

import os
import re
import resource
import socket
import time
from collections.abc import Callable, Iterator
from ctypes.util import find_library
from dataclasses import dataclass
from pathlib import Path

from hopperline.commands.doctor import Finding
from hopperline.domains.registry import load_domain
from hopperline.errors import HopperlineError
from hopperline.kubernetes.volume import GRACE_SECONDS
from hopperline.models import sizing
from hopperline.models.loading import ModelSource
from hopperline.recipe import Recipe
from hopperline.recipe.architecture import RANDOM_MODEL, without_network
from hopperline.records import CEILING, FLOOR
from hopperline.workdir.locks import Locked, lock

LOCK = "preflight"
_PROBE_BYTES = 64 * 2**20
_REDUCED_BYTES = {"cuda": 2**30, "cpu": 2**24}
_ROUNDS = 5
_TCP = "Socket"
_RDMA_DEVICES = Path("/dev/infiniband")
_LEAST_MEMLOCK = 2**30
_PLUGINS = {"Libfabric": "Build IMAGE with EFA_INSTALLER", "gIB": "Run Google's gIB installer on the node"}


@dataclass(frozen=True)
class NodeChecks:
    recipe: Recipe
    scratch: Path
    """On the shared volume. The driver holds its lock."""

    def __call__(self) -> list[Finding]:
        """Every rank must call this: it all-reduces."""
        from hopperline.train import ranks

        over_tcp = ranks.tcp_group()  # the findings must arrive even when the fabric is what is broken
        node = _node_name()
        checks: dict[str, Callable[[], str]] = {"GPU": self._check_gpu} if self.recipe.cluster.gpus_per_node else {}
        if os.environ.get("LOCAL_RANK", "0") == "0":
            checks |= {"storage": self._check_storage, "model": self._check_model, "scoring": self._check_scoring}
            if self.recipe.cluster.nodes > 1 and os.environ.get("NCCL_NET", _TCP) != _TCP:
                checks["RDMA"] = _check_rdma
        findings = [_run_check(subject, node, check) for subject, check in checks.items()]
        findings = list(dict.fromkeys(finding for found in ranks.gather(findings, over_tcp) for finding in found))
        if ranks.count() == 1 or any(each.subject in ("GPU", "RDMA") and each.state == "missing" for each in findings):
            return findings
        nodes = len(set(ranks.gather(node, over_tcp)))
        try:
            findings += _time_all_reduce(nodes, bool(self.recipe.cluster.gpus_per_node))
        except (RuntimeError, HopperlineError) as error:
            said = [*re.findall(r"NCCL WARN (.+)", _nccl_log())[:3], *str(error).splitlines()[:1]]
            findings.append(Finding("missing", "all-reduce", f"{node}: {'; '.join(said)}"))
        return findings

    def on_head(self) -> Finding:
        """The head scores in stage 07, on the kind of node on which stages 03 and 05 do."""
        return _run_check("scoring", _node_name(), self._check_scoring)

    def _check_gpu(self) -> str:
        import torch

        if not torch.cuda.is_available():
            raise HopperlineError("torch sees no GPU. Check the device plugin, and that the driver suits the image")
        torch.ones(64, 64, device="cuda").square().sum().item()
        card = torch.cuda.get_device_properties(torch.cuda.current_device())
        # A card is sold with a little more than it offers.
        if (memory := card.total_memory / 1e9) < 0.95 * (wanted := self.recipe.cluster.gpu_memory_gb):
            raise HopperlineError(f"{card.name} has {memory:.0f} GB, and cluster.gpu_memory_gb is {wanted:g}")
        return f"{card.name}, {memory:.0f} GB"

    def _check_storage(self) -> str:
        if not self.scratch.is_dir():
            raise HopperlineError(f"it does not see {self.scratch}, which the head made. Use a ReadWriteMany volume")
        try:
            with lock(self.scratch, LOCK, write=False):
                pass
        except Locked:
            pass
        else:
            raise HopperlineError("the head's file lock does not hold here. Mount NFS with locks, or Lustre with flock")
        data, began = os.urandom(_PROBE_BYTES), time.monotonic()
        with (self.scratch / f"probe-{socket.gethostname()}").open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        rate = _PROBE_BYTES / (time.monotonic() - began)
        return f"shared, with locks; wrote {rate / 1e6:.0f} MB/s{judge_saving(self.recipe, rate)}"

    def _check_model(self) -> str:
        from huggingface_hub import get_safetensors_metadata

        model = self.recipe.model
        if model.name == RANDOM_MODEL:
            return "none to fetch: stage 04 makes it"
        source = ModelSource.named(model.name, model.revision)
        source.config()
        source.tokenizer()
        if not (folder := Path(source.name)).is_dir():
            get_safetensors_metadata(model.name, revision=model.revision)
        elif not any(folder.glob("*.safetensors")):
            raise HopperlineError(f"{folder} has no weights as safetensors")
        return f"{model.name}: its configuration and tokenizer load, and its weights can be reached"

    def _check_scoring(self) -> str:
        domain = load_domain(self.recipe)
        tools = ", ".join(f"{tool} {version}" for tool, version in domain.check_tools().items())
        domain.wait_until_ready()
        if (task := next(filter(None, (each.trial_task() for each in domain.task_sets.values())), None)) is None:
            return f"the domain {domain.name} loads. To try its reward, run `hopperline check-domain`"
        scores = {
            name: domain.score(task, answer).reward for name, answer in domain.task_set(task).baselines(task).items()
        }
        best, empty = scores.get(CEILING), scores[FLOOR]
        if best is None:
            return f"an empty answer scores {empty:.2f} ({tools})"
        said = f"a task's reference scores {best:.2f}, and an empty answer {empty:.2f} ({tools})"
        if best <= empty:
            raise HopperlineError(said)
        return said


def judge_saving(recipe: Recipe, bytes_a_second: float) -> str:
    """What that rate means for a checkpoint, if the nodes share it."""
    if not (model := without_network(recipe.model.name)):
        return ""
    size = sizing.CHECKPOINT_BYTES * max(sizing.trained_parameters(model, each) for each in (recipe.cpt, recipe.grpo))
    said = f", at which a checkpoint of {size / 1e9:.3g} GB takes {size / bytes_a_second / 60:.0f} minutes"
    if size > GRACE_SECONDS * bytes_a_second:
        said += (
            f". An evicted pod has {GRACE_SECONDS // 60}, so it would lose the steps since the last one. To keep them, "
            f"the volume needs {size / GRACE_SECONDS / 1e6:.0f} MB/s"
        )
    return said


def _node_name() -> str:
    return os.environ.get("NODE_NAME") or socket.gethostname()


def _has_network_plugin() -> bool:
    folders = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    on_path = any(any(Path(folder).glob("libnccl-net*.so*")) for folder in folders)
    return on_path or "NCCL_NET_PLUGIN" in os.environ or any(map(find_library, ("nccl-net", "nccl-net-ofi")))


def _check_rdma() -> str:
    """What would make the all-reduce fail with no word of the cause."""
    if (limit := resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]) != resource.RLIM_INFINITY and limit < _LEAST_MEMLOCK:
        raise HopperlineError(
            f"it may lock only {limit // 1024} KiB of memory. Give the node's runtime LimitMEMLOCK=infinity"
        )
    if not (devices := list(_RDMA_DEVICES.glob("uverbs*"))):
        raise HopperlineError(f"{_RDMA_DEVICES} has no device. Check FABRIC, and the nodes' RDMA device plugin")
    if (network := os.environ.get("NCCL_NET")) in _PLUGINS and not _has_network_plugin():
        raise HopperlineError(f"NCCL_NET is {network}, and it has no libnccl-net plugin. {_PLUGINS[network]}")
    return f"{len(devices)} devices, and memory can be locked"


def _run_check(subject: str, node: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding("ok", subject, f"{node}: {check()}")
    except Exception as error:  # a rank that raised would leave the others waiting for it
        return Finding("missing", subject, f"{node}: {' '.join(str(error).split())}")


def _time_all_reduce(nodes: int, on_gpus: bool) -> Iterator[Finding]:
    import torch
    import torch.distributed as distributed

    from hopperline.train.ranks import gather

    device, ranks = "cuda" if on_gpus else "cpu", distributed.get_world_size()
    values = torch.ones(_REDUCED_BYTES[device] // 4, device=device)
    distributed.all_reduce(values)  # the first also connects
    if not values.eq(ranks).all().item():
        raise HopperlineError("The all-reduce gave a wrong sum. A GPU or a link is faulty.")
    began = time.monotonic()
    for _ in range(_ROUNDS):
        distributed.all_reduce(values)
    values[0].item()  # waits for the GPU
    # Bus bandwidth, as nccl-tests reports it, which can be set against a link's speed.
    rate = _REDUCED_BYTES[device] * _ROUNDS * 2 * (ranks - 1) / ranks / (time.monotonic() - began) / 1e9
    library = "NCCL" if on_gpus else "gloo"
    yield Finding("ok", "all-reduce", f"{rate:.2f} GB/s of bus bandwidth: {library}, {ranks} ranks, nodes: {nodes}")
    if on_gpus and nodes > 1:
        yield judge_transport("\n".join(gather(_nccl_log())), os.environ.get("NCCL_NET"))


def _nccl_log() -> str:
    """kubernetes/preflight.yaml has NCCL write one for each process."""
    path = Path(os.environ.get("NCCL_DEBUG_FILE", "").replace("%p", str(os.getpid())))
    return path.read_text(errors="replace") if path.is_file() else ""


def judge_transport(nccl_log: str, asked: str | None) -> Finding:
    """`asked` is NCCL_NET."""
    used = sorted({name.strip() for name in re.findall(r"Using network (.+)", nccl_log)})
    if _TCP in used and asked != _TCP:
        return Finding(
            "missing", "fabric", "NCCL fell back to TCP. Check FABRIC, and that the pods have their RDMA devices"
        )
    if _TCP in used:
        return Finding("note", "fabric", "TCP, as FABRIC=none asks. Training across nodes will be slow")
    if not used:
        return Finding("missing", "fabric", "NCCL named no network. Set NCCL_DEBUG=INFO and NCCL_DEBUG_FILE")
    if resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] != resource.RLIM_INFINITY:
        return Finding(
            "note", "fabric", f"{', '.join(used)}, with locked memory limited. Raise the node's LimitMEMLOCK"
        )
    return Finding("ok", "fabric", ", ".join(used))
