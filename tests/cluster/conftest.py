import itertools
import json
import os

import pytest

from cluster import stand_ins
from cluster.control_plane import RAYJOB_SCHEMA, control_plane, eventually
from cluster.images import build_images
from cluster.node import CGROUPS
from cluster.terminal import SHARED, Terminal

_numbers = itertools.count()


@pytest.fixture
def terminal(tmp_path):
    return Terminal(tmp_path)


@pytest.fixture(scope="session")
def rayjob_schema():
    if not RAYJOB_SCHEMA.exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"KubeRay's schema is not at {RAYJOB_SCHEMA}")


@pytest.fixture(scope="session")
def archives(tmp_path_factory):
    if os.geteuid() or not (CGROUPS / "memory").is_dir():
        pytest.skip("the kubelet's drill needs root, and cgroup v1")
    return build_images(tmp_path_factory.mktemp("images"))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, rayjob_schema):
    with control_plane(tmp_path_factory.mktemp("control-plane")) as running:
        yield running


@pytest.fixture
def namespace():
    return f"test-{next(_numbers)}"


@pytest.fixture
def user(cluster, namespace, tmp_path):
    """A shell on the cluster, in a new namespace that has the shared objects. The volume is tmp_path/volume."""
    (tmp_path / "volume").mkdir()
    (tmp_path / "volume").chmod(0o777)
    cluster.create(stand_ins.volume(namespace, tmp_path / "volume"))
    terminal = Terminal(tmp_path, {"NAMESPACE": namespace}, cluster.kubeconfig, cluster.prefix)
    terminal.apply(*SHARED, "kubernetes/network-policy.yaml")
    eventually(lambda: cluster.get(namespace, "pvc", "hopperline")["status"], lambda pvc: pvc["phase"] == "Bound")
    return terminal


@pytest.fixture
def add_node(cluster, namespace):
    """Adds a simulated node, for this test and its pods alone.

    Pods that earlier tests left are still waiting for a node, and would race this test's for its GPUs.
    """
    yield lambda name, pool, **capacity: cluster.create(stand_ins.node(name, pool, namespace, **capacity))
    cluster.kubectl("delete", "nodes", "--all")


@pytest.fixture
def tolerant(user, namespace):
    """A shell whose pods may go on the nodes of `add_node`."""
    tolerations = json.dumps([stand_ins.taint(namespace)])
    return user.but(CPU_TOLERATIONS=tolerations, GPU_TOLERATIONS=tolerations)
