import itertools
import os

import pytest

from cluster import stand_ins
from cluster.control_plane import RAYJOB_SCHEMA, control_plane, eventually
from cluster.terminal import SHARED, Terminal

_numbers = itertools.count()


@pytest.fixture
def terminal(tmp_path):
    return Terminal(tmp_path)


@pytest.fixture(scope="session")
def rayjob_schema():
    if not RAYJOB_SCHEMA.exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"KubeRay's schema is not at {RAYJOB_SCHEMA}")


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
    eventually(lambda: cluster.get(namespace, "pvc", "hopperline")["status"]["phase"] == "Bound")
    return terminal
