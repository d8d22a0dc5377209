"""The manifests, before a real API server and scheduler."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import yaml

from hopperline.kubernetes.manifests import pods_of
from hopperline.recipe.loading import shipped_recipes

from cluster import stand_ins
from cluster.control_plane import eventually
from cluster.terminal import FABRICS, MANIFESTS, SHARED

pytestmark = pytest.mark.slow
STRICT = "--dry-run=server --validate=strict"
RESTRICTED = [file for file in MANIFESTS if file != "kubernetes/share-volume.yaml"]
GPU_NODE = {"nvidia.com/gpu": "8", "rdma/ib": "8"}
# No GPU, one, and two nodes of them. CI tries these on every fabric, and the other recipes on the first.
SIZES = ("smoke", "cobol-1gpu", "cobol-32b")
OTHERS = [recipe for recipe in shipped_recipes() if recipe not in SIZES]
PAIRS = [
    *(pytest.param(fabric, SIZES, id=f"{fabric}-sizes") for fabric in FABRICS),
    pytest.param(FABRICS[0], OTHERS, id=f"{FABRICS[0]}-others"),
    *(pytest.param(fabric, OTHERS, id=f"{fabric}-others", marks=pytest.mark.rehearsal) for fabric in FABRICS[1:]),
]


def admit(cluster, namespace, objects):
    pods = [pod for item in objects if item["kind"] in ("Job", "RayJob", "Deployment") for pod in pods_of(item)]
    arguments = ("create", "-n", namespace, *STRICT.split(), "-f", "-")
    return len(pods), cluster.kubectl(*arguments, objects=pods, check=False)


@pytest.mark.parametrize(("fabric", "recipes"), PAIRS)
def test_every_manifest_and_pod_is_accepted_for_every_recipe(cluster, namespace, user, fabric, recipes):
    user.but(FABRIC=fabric).apply(SHARED[0], "kubernetes/pipeline.yaml")  # a pod is refused until its account exists
    level = cluster.get(namespace, "namespace", namespace)["metadata"]["labels"]["pod-security.kubernetes.io/enforce"]
    assert level == ("privileged" if fabric == "gke" else "restricted")

    def accepted(recipe):
        (folder := user.folder / recipe).mkdir()
        shell, text = replace(user, folder=folder).but(FABRIC=fabric, RECIPE=recipe), folder / "applied.yaml"
        rendering = f'cat {" ".join(RESTRICTED)} | envsubst "$ENVSUBST_VARS" | tee {text}'
        applied = shell.run(f"{rendering} | kubectl apply --cache-dir={cluster.folder}/cache {STRICT} -f -")
        objects = list(yaml.load_all(text.read_text(), yaml.CSafeLoader))
        assert (len(applied.out.splitlines()), applied.err) == (len(objects), "")
        count, admitted = admit(cluster, namespace, objects)
        assert (admitted.stdout.count("created"), admitted.stderr) == (count, "")
        assert count == 7 + 4 * 3 + 2  # the Jobs, each RayJob's submitter, head and worker, and the two servers

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(accepted, recipes))


def test_the_optional_settings_and_an_uneven_recipe_are_accepted(cluster, namespace, user, tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "cobol-32b"\n[grpo]\nworkers = 4\n')
    shell = user.but(
        RECIPE="mine.toml",
        RUN="n" * 37,
        JOB_LABELS='{"kueue.x-k8s.io/queue-name": "research"}',
        PULL_SECRETS='[{"name": "registry"}]',
        GPU_NODE_SELECTOR='{"pool": "h200"}',
        CPU_TOLERATIONS='[{"operator": "Exists"}]',
        FABRIC="hyperpod",
    )
    shell.apply(*MANIFESTS, options=STRICT)
    shell.apply("06-grpo/rayjob.yaml")
    rayjob = cluster.get(namespace, "rayjob", f"{'n' * 37}-grpo")
    assert rayjob["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "research"
    workers = [pod["spec"] for role, pod in stand_ins.ray_pods(rayjob).items() if role.startswith("worker")]
    assert [pod["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] for pod in workers] == ["8", "4"]
    for pod in workers:
        assert pod["nodeSelector"] == {"pool": "h200", "sagemaker.amazonaws.com/node-health-status": "Schedulable"}
        assert pod["imagePullSecrets"] == [{"name": "registry"}]
    assert admit(cluster, namespace, [rayjob])[1].stderr == ""


def test_the_server_does_refuse_a_misspelt_field_and_a_privileged_pod(cluster, namespace, user):
    misspelt = "sed s/ttlSecondsAfterFinished/ttlSeconds/ 06-grpo/rayjob.yaml"
    refused = user.run(f'{misspelt} | envsubst "$ENVSUBST_VARS" | kubectl apply {STRICT} -f -', expect=1)
    assert 'unknown field "spec.ttlSeconds"' in refused.err
    _, admitted = admit(cluster, namespace, user.but(FABRIC="gke").rendered("06-grpo/rayjob.yaml"))
    assert "violates PodSecurity" in admitted.stderr


def test_submit_renders_what_envsubst_and_kubectl_do(user, tmp_path):
    description = "$HOME ${RUN} `id` $(id) 'a' \"b\" \\ #: é 🙂 \x7f \u2028\n- c"
    (tmp_path / "mine.toml").write_text(
        f"description = {json.dumps(description, ensure_ascii=False)}".replace("\x7f", "\\u007f")
    )
    shell = user.but(RECIPE="mine.toml", RUN="no", FABRIC="gke")
    files = [file for file in MANIFESTS if file not in SHARED]
    by_hand = shell.run(
        f'cat {" ".join(files)} | envsubst "$ENVSUBST_VARS" | kubectl create --dry-run=client -o yaml -f -'
    )
    assert list(yaml.safe_load_all(by_hand.out)) == shell.rendered(*files)


def test_applying_another_recipe_over_a_stage_is_an_error_and_replace_does_it(cluster, namespace, user):
    command = 'envsubst "$ENVSUBST_VARS" < 04-cpt/rayjob.yaml | kubectl {} -f -'
    user.run(command.format("apply"))
    assert "immutable" in user.but(RECIPE="cobol-1node").run(command.format("apply"), expect=1).err
    user.but(RECIPE="cobol-1node").run(command.format("replace --force"))
    assert "Coder-14B" in cluster.get(namespace, "configmap", "cobol-cpt")["data"]["recipe.toml"]


def test_two_runs_share_no_object_but_the_shared_ones(user):
    files = [
        file for file in MANIFESTS if file not in SHARED and not re.search("network|internet|wordle|share-volume", file)
    ]
    for run in ("first", "second"):
        assert all(line.endswith(" created") for line in user.but(RUN=run).apply(*files).out.splitlines())


def test_grpo_takes_two_nodes_and_status_explains_the_wait_while_there_is_one(cluster, namespace, tolerant, add_node):
    user = tolerant.but(GPU_NODE_SELECTOR='{"pool": "gpu"}', CPU_NODE_SELECTOR='{"pool": "cpu"}')
    add_node("cpu-0", "cpu")
    add_node("gpu-0", "gpu", **GPU_NODE)
    user.apply("06-grpo/rayjob.yaml")
    pods = stand_ins.ray_pods(cluster.get(namespace, "rayjob", "cobol-grpo"))
    cluster.create(pods["head"], pods["worker-0"], pods["worker-1"])

    def placed(*nodes):
        eventually(
            lambda: [
                (pod["spec"].get("nodeName", ""), pod["status"]) for pod in cluster.get(namespace, "pods")["items"]
            ],
            lambda places: tuple(sorted(node for node, _ in places)) == nodes,
        )

    placed("", "cpu-0", "gpu-0")
    status = eventually(lambda: user.run("hopperline status").out, lambda out: "Insufficient nvidia.com/gpu" in out)
    (line,) = (line for line in status.splitlines() if line.startswith("grpo"))
    assert line.split()[:2] == ["grpo", "waiting"]
    assert "is Pending: it needs 8 GPUs on one node" in line

    add_node("gpu-1", "gpu", **GPU_NODE)
    placed("cpu-0", "gpu-0", "gpu-1")
    eventually(lambda: user.run("hopperline status").out, lambda out: "Pending" not in out)
