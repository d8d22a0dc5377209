"""A real kubelet and containerd, with their control plane, in network, mount, PID and cgroup namespaces of their own.

Nothing inside has a route out, and nothing of the host's is changed.
"""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cluster.control_plane import control_plane, daemon, eventually, free_port
from cluster.images import PAUSE

CGROUPS = Path("/sys/fs/cgroup")
_NODE_IP = "10.200.0.1"  # a kubelet refuses a loopback address as its node's
_API_IP = "10.96.0.1"  # the Service `kubernetes`, for which there is no kube-proxy
# A kubelet writes these unless it protects them, and then insists on them. It reads them from files of ours.
_KERNEL = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}


def _hierarchies():
    """Each cgroup v1 hierarchy's controllers, and this process's cgroup in it."""
    rows = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {names: CGROUPS / names.removeprefix("name=") / path.lstrip("/") for _, names, path in rows if names}


@contextmanager
def _own_cgroups():
    """Yields a prefix that runs a command in them. The kubelet's then appear below these, and are removed with them."""
    ours = [parent / f"hopperline-drill-{os.getpid()}" for parent in _hierarchies().values()]
    try:
        for cgroup in ours:
            cgroup.mkdir()
            for name in ("cpuset.cpus", "cpuset.mems"):
                if (cgroup / name).exists():
                    (cgroup / name).write_text((cgroup.parent / name).read_text())
        joining = "".join(f"echo $$ > {cgroup}/cgroup.procs; " for cgroup in ours)
        yield ("sh", "-ec", f'{joining}exec "$@"', "sh")
    finally:

        def removed():
            for cgroup in ours:
                for folder, _, _ in os.walk(cgroup, topdown=False):
                    with suppress(OSError):
                        Path(folder).rmdir()
            return not any(cgroup.exists() for cgroup in ours)

        eventually(removed)


@contextmanager
def _namespaces(folder):
    """Yields a prefix that runs a command in them. Ending their first process ends every other."""
    kinds = ("--net", "--mount", "--pid", "--cgroup")
    with (
        _own_cgroups() as joined,
        daemon(folder, joined, "unshare", *kinds, "--kill-child", "--mount-proc", "catatonit", "-P") as holder,
    ):
        first = eventually(lambda: Path(f"/proc/{holder.pid}/task/{holder.pid}/children").read_text().strip())
        eventually(lambda: Path(f"/proc/{first}/comm").read_text() == "catatonit\n")
        for kind in ("net", "mnt", "pid", "cgroup"):
            assert Path(f"/proc/{first}/ns/{kind}").readlink() != Path(f"/proc/self/ns/{kind}").readlink()
        inside = (*joined, "nsenter", f"--target={first}", *kinds, "--")
        script = ["ip link set lo up", f"mount -t tmpfs none {CGROUPS}"]
        script += (f"ip address add {address}/32 dev lo" for address in (_NODE_IP, _API_IP))
        for names in _hierarchies():
            place, options = CGROUPS / names.removeprefix("name="), f"none,{names}" if "=" in names else names
            script += [f"mkdir {place}", f"mount -t cgroup -o {options} none {place}"]
        for number, (name, value) in enumerate(_KERNEL.items()):
            (folder / f"kernel-{number}").write_text(f"{value}\n")
            script.append(f"mount --bind {folder}/kernel-{number} /proc/sys/{name}")
        script += [f"mount -t tmpfs none {place}" for place in ("/run", "/var/log", "/var/lib")]
        subprocess.run([*inside, "sh", "-ec", "\n".join([*script, "mount --make-rshared /"])], check=True)
        yield inside


def _write_settings(folder):
    (folder / "cni").mkdir()
    (folder / "hosts").mkdir()
    addresses = {"type": "host-local", "subnet": "10.201.0.0/24", "dataDir": str(folder / "addresses")}
    addresses["routes"] = [{"dst": "10.0.0.0/8"}]
    network = {"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": addresses}]}
    (folder / "cni/pods.conflist").write_text(json.dumps(network))
    (folder / "containerd.toml").write_text(f"""
        version = 2
        root = "{folder}/containerd"
        disabled_plugins = ["io.containerd.internal.v1.opt"]
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{PAUSE}"
        restrict_oom_score_adj = true
        disable_apparmor = true
        stream_server_address = "127.0.0.1"
        cni = {{bin_dir = "/usr/lib/cni", conf_dir = "{folder}/cni"}}
    """)
    kubelet = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "address": "127.0.0.1",
        "port": free_port(),
        "healthzPort": 0,
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "protectKernelDefaults": True,
        "makeIPTablesUtilChains": False,
        "failSwapOn": False,
        "oomScoreAdj": 0,
        "resolvConf": "",
        "clusterDNS": [_NODE_IP],
        "clusterDomain": "cluster.local",
        "cpuCFSQuota": False,  # the pods' CPU limits must add up to two cores, and need not slow them
        "volumePluginDir": str(folder / "plugins"),
        "evictionHard": {"nodefs.available": "1Gi"},
        "imageGCHighThresholdPercent": 100,
    }
    (folder / "kubelet.json").write_text(json.dumps(kubelet))


@contextmanager
def cluster_with_node(folder, archives, kernel=()):
    """`kernel` is the start of a command that changes which system calls the pods have."""
    _write_settings(folder)
    with ExitStack() as running:
        inside = running.enter_context(_namespaces(folder))
        cluster = running.enter_context(control_plane(folder, inside))
        server = json.loads(cluster.kubeconfig.read_text())["clusters"][0]["cluster"]["server"].removeprefix("https://")
        names = (f"--hostsdir={folder}/hosts", f"--listen-address={_NODE_IP}", "--bind-interfaces", "--local=/#/")
        for prefix, *command in (
            (inside, "socat", f"TCP-LISTEN:443,bind={_API_IP},fork", f"TCP:{server}"),
            (inside, "dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", *names),
            ((*inside, *kernel), shutil.which("containerd"), f"--config={folder}/containerd.toml"),
        ):
            running.enter_context(daemon(folder, prefix, *command))
        for archive in archives:
            subprocess.run([*inside, "ctr", "-n", "k8s.io", "images", "import", archive], check=True)
        kubelet = (
            f"--config={folder}/kubelet.json",
            f"--kubeconfig={cluster.kubeconfig}",
            f"--root-dir={folder}/kubelet",
            "--hostname-override=localhost",
            f"--node-ip={_NODE_IP}",
        )
        running.enter_context(daemon(folder, inside, "kubelet", *kubelet))
        eventually(lambda: cluster.kubectl("get", "nodes").stdout, lambda nodes: " Ready" in nodes)
        yield cluster
