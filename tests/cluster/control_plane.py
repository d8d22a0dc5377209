"""A real etcd, API server, scheduler and controller manager, on loopback. There is no KubeRay operator."""

import json
import secrets
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from cluster.terminal import PATH, TOOLS
from driving import ROOT

RAYJOB_SCHEMA = ROOT.parent / "shared/data/kuberay/ray.io_rayjobs.yaml"


def eventually(observe, holds=bool, seconds=180, pause=0.3):
    """Returns the first state that `holds`."""
    deadline = time.monotonic() + seconds
    while not holds(state := observe()):
        assert time.monotonic() < deadline, f"it never happened. The last state: {state}"
        time.sleep(pause)
    return state


def free_ports(count):
    with ExitStack() as held:  # all at once, so that they differ
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def free_port():
    return free_ports(1)[0]


@contextmanager
def daemon(folder, prefix, program, *arguments):
    with (folder / f"{Path(program).name}.log").open("w") as log:
        process = subprocess.Popen([*prefix, program, *arguments], stdout=log, stderr=log, env={"PATH": PATH})
        try:
            yield process
        finally:
            process.kill()
            process.wait()


@dataclass(frozen=True)
class ControlPlane:
    folder: Path
    prefix: tuple
    """What a command needs in front of it to reach this cluster."""

    @property
    def kubeconfig(self):
        return self.folder / "kubeconfig"

    def kubectl(self, *arguments, objects=(), check=True):
        options = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder / 'cache'}"]
        done = subprocess.run(
            [*self.prefix, TOOLS / "kubectl", *options, *arguments],
            input="\n".join(map(json.dumps, objects)),
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0 or not check, done.stderr
        return done

    def create(self, *objects):
        self.kubectl("create", "-f", "-", objects=objects)

    def get(self, namespace, *what):
        return json.loads(self.kubectl("get", "-n", namespace, *what, "-o", "json").stdout)

    def answers(self, *arguments):
        eventually(lambda: self.kubectl(*arguments, check=False), lambda done: done.returncode == 0)

    def report(self, namespace, kind, name, status):
        """Writes the status that a kubelet or the operator would."""
        patch = json.dumps({"status": status})
        self.kubectl("patch", "-n", namespace, kind, name, "--subresource=status", "--type=merge", "-p", patch)


@contextmanager
def control_plane(folder, prefix=()):
    assert (TOOLS / "kube-apiserver").exists(), "Kubernetes is not installed. Run: make setup-slow"
    cluster, token = ControlPlane(folder, prefix), secrets.token_hex()
    port, *others = free_ports(3)
    etcd, peer = (f"http://127.0.0.1:{other}" for other in others)
    key = folder / "accounts.key"
    subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(folder / "apiserver.crt")}
    settings = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    }
    cluster.kubeconfig.write_text(json.dumps(settings))
    with ExitStack() as running:

        def start(*command):
            running.enter_context(daemon(folder, prefix, *command))

        start(
            "etcd",
            f"--data-dir={folder / 'etcd'}",
            "--unsafe-no-fsync",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )
        start(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={port}",
            f"--cert-dir={folder}",
            f"--token-auth-file={folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=test",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--kubelet-preferred-address-types=Hostname",
            "--disable-admission-plugins=TaintNodesByCondition",
        )
        cluster.answers("get", "--raw=/readyz")
        cluster.kubectl("create", "-f", RAYJOB_SCHEMA)
        cluster.answers("get", "rayjobs")
        client = (f"--kubeconfig={cluster.kubeconfig}", "--leader-elect=false", "--secure-port=0")
        start("kube-scheduler", *client)
        # A simulated node sends no heartbeat, and must not be declared lost for it.
        trust = f"--root-ca-file={server['certificate-authority']}"  # which a pod gets with its token
        start("kube-controller-manager", *client, trust, "--controllers=*,-node-lifecycle-controller")
        yield cluster
