"""What no API server checks: the KubeRay operator's own rules, and Hopperline's promises."""

import json
import os
import re
import shlex
import shutil
import stat
import subprocess
import tomllib
from contextlib import ExitStack, contextmanager

import pytest
import tomli_w

from hopperline.kubernetes.manifests import FILES, pods_of, render
from hopperline.kubernetes.variables import RecipeRequest
from hopperline.recipe.loading import shipped_recipes
from hopperline.workdir.locks import lock
from hopperline.workdir.receipts import checkpoints_in

from cluster.control_plane import eventually
from cluster.terminal import MANIFESTS, Terminal
from driving import ROOT, hopperline, log_of, run, started, wait_for, write_files


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return Terminal(tmp_path_factory.mktemp("example")).but(RUN="n" * 37).variables()


@pytest.fixture(scope="module")
def objects(example):
    return [item for file in MANIFESTS for item in render(file, example)]


def of_kind(objects, *kinds):
    found = [item for item in objects if item["kind"] in kinds]
    assert found
    return found


def all_pods(objects):
    workloads = of_kind(objects, "Job", "RayJob", "Deployment")
    return [*of_kind(objects, "Pod"), *(pod for workload in workloads for pod in pods_of(workload))]


def gpus(pod):
    return sum(
        int(container["resources"]["limits"].get("nvidia.com/gpu", 0)) for container in pod["spec"]["containers"]
    )


def worker_gpus(rayjob):
    groups = rayjob["spec"]["rayClusterSpec"]["workerGroupSpecs"]
    return [gpus(group["template"]) for group in groups for _ in range(group["replicas"])]


def test_every_rayjob_keeps_the_rules_that_the_operator_enforces(objects):
    """Those of KubeRay 1.7's ValidateRayJobMetadata, ValidateRayJobSpec and ValidateRayClusterSpec that can apply."""
    for rayjob in of_kind(objects, "RayJob"):
        spec, cluster = rayjob["spec"], rayjob["spec"]["rayClusterSpec"]
        assert re.fullmatch(r"[a-z]([a-z0-9-]{0,45}[a-z0-9])?", rayjob["metadata"]["name"])
        assert spec["shutdownAfterJobFinishes"], "ttlSecondsAfterFinished and Kueue's `suspend` need it"
        assert spec["ttlSecondsAfterFinished"] >= 0
        assert spec["backoffLimit"] == 0
        assert not spec.keys() & {"submissionMode", "clusterSelector", "deletionStrategy"}
        assert not cluster.keys() & {"networkPolicy", "tlsOptions", "historyServerOptions"}, "behind feature gates"
        assert cluster["authOptions"] == {"mode": "token"}
        assert tuple(map(int, cluster["rayVersion"].split("."))) >= (2, 52)
        assert f"\nray=={cluster['rayVersion']}\n" in (ROOT / "image-requirements.txt").read_text()
        assert re.fullmatch(r"[\w ./=-]+", spec["entrypoint"]), "two shells read it"
        assert spec["submitterPodTemplate"]["spec"]["restartPolicy"] == "Never"
        for group in cluster["workerGroupSpecs"]:
            assert 1 <= group["minReplicas"] == group["replicas"] == group["maxReplicas"]
        for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
            assert "resources" not in group
            assert "labels" not in group["rayStartParams"]
        for pod in pods_of(rayjob):
            (container,) = pod["spec"]["containers"]
            assert not container.keys() & {"command", "args"}, "the operator writes them"


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        *((name, ()) for name in shipped_recipes()),
        ("cobol-32b", ("grpo.workers=4", "cpt.workers=12", "cpt.batch_size=48")),
        ("cobol-32b", ("cluster.nodes=1", "cpt.workers=2", "grpo.workers=2", "grpo.tensor_parallel=4")),
    ],
)
def test_gpu_requests_equal_the_processes_that_start(example, name, overrides):
    request = RecipeRequest(name, overrides)
    recipe, variables = request.resolve(), example | request.variables()
    processes = {"04-cpt": recipe.cpt.workers, "06-grpo": recipe.grpo.processes, "07-eval": recipe.eval.tensor_parallel}
    for folder, count in processes.items():
        rayjob = render(f"{folder}/rayjob.yaml", variables)[-1]
        asked = worker_gpus(rayjob)
        assert sum(asked) == (count if recipe.cluster.gpus_per_node else 0)
        assert 1 <= len(asked) <= recipe.cluster.nodes
        assert max(asked) <= recipe.cluster.gpus_per_node
        assert [gpus(pod) for pod in pods_of(rayjob)[:2]] == [0, 0]
        if folder == "06-grpo" and recipe.cluster.gpus_per_node:
            assert max(asked) >= recipe.grpo.tensor_parallel


def test_a_rayjob_has_a_deadline_to_start_and_autoscalers_leave_its_pods_alone(objects):
    for rayjob in of_kind(objects, "RayJob"):
        assert rayjob["spec"]["preRunningDeadlineSeconds"] == 3600
        for pod in pods_of(rayjob)[1:]:
            assert pod["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "false"
            assert pod["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"] == "true"


def test_the_models_and_the_heads_image_are_fetched_with_no_gpu_before_the_first_is_asked_for(example):
    assert list(FILES).index("fetch") == list(FILES).index("cpt") - 1
    (fetching,), (_, head, _) = (pods_of(render(FILES[name], example)[-1]) for name in ("fetch", "cpt"))
    (ours,), (theirs,) = fetching["spec"]["containers"], head["spec"]["containers"]
    assert (gpus(fetching), ours["image"]) == (0, theirs["image"])
    assert all(each in ours["env"] for each in theirs["env"] if each["name"].startswith("HF_"))


def test_fetching_downloads_each_model_of_the_hub_once(monkeypatch, tmp_path):
    asked = []
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda name, **_: asked.append(name) or name)
    others = [{"name": "a", "model": "x/a"}, {"name": "b", "model": str(tmp_path)}, {"name": "c", "model": "x/base"}]
    recipe = {"model": {"name": "x/base"}, "eval": {"models": others}}
    (tmp_path / "recipe.toml").write_text(tomli_w.dumps(recipe))
    hopperline("fetch", "--recipe", tmp_path / "recipe.toml", "--workdir", tmp_path)
    assert asked == ["x/base", "x/a"]


def test_every_stage_gets_the_run_options(example):
    for file in (name for name in MANIFESTS if name[0] == "0"):
        assert "--force" in json.dumps(render(file, example | {"RUN_OPTIONS": "--force"}))


def test_grpo_has_two_rdma_workers_of_8_gpus(example):
    rayjob = render("06-grpo/rayjob.yaml", example)[-1]
    assert worker_gpus(rayjob) == [8, 8]
    assert pods_of(rayjob)[2]["spec"]["containers"][0]["resources"]["limits"]["rdma/ib"] == 8


def test_secrets_come_from_secrets_and_shared_memory_is_the_pods_own(objects):
    for pod in all_pods(objects):
        (container,) = pod["spec"]["containers"]
        for variable in container.get("env", []):
            if re.search("TOKEN|KEY", variable["name"]):
                assert variable["valueFrom"]["secretKeyRef"].get("optional", False) == (variable["name"] == "HF_TOKEN")
        if container["name"] in ("head", "worker", "vllm"):
            (shm,) = (mount["name"] for mount in container["volumeMounts"] if mount["mountPath"] == "/dev/shm")
            assert {"name": shm, "emptyDir": {"medium": "Memory"}} in pod["spec"]["volumes"]


def test_the_policies_close_every_pod_and_open_ray_only_to_ray_and_its_operator(objects):
    policies = {policy["metadata"]["name"]: policy["spec"] for policy in of_kind(objects, "NetworkPolicy")}

    def selects(selector, pod):
        return selector["matchLabels"].items() <= pod["metadata"]["labels"].items()

    for pod in all_pods(objects):
        on_ray = pod["spec"]["containers"][0]["name"] in ("submitter", "head", "worker")
        assert selects(policies["hopperline-closed"]["podSelector"], pod)
        assert selects(policies["hopperline-no-internet"]["podSelector"], pod)
        assert selects(policies["hopperline-ray"]["podSelector"], pod) == on_ray
        assert selects(policies["hopperline-ray"]["ingress"][0]["from"][0]["podSelector"], pod) == on_ray
    assert "ingress" not in policies["hopperline-closed"]
    assert [rule.get("ports") for rule in policies["hopperline-ray"]["ingress"]] == [
        None,
        [{"port": 8265}],
        [{"port": 9464}],
    ]


def test_the_pipeline_may_get_and_delete_just_what_its_runs_stages_are_made_of(example):
    (role,) = of_kind(render("kubernetes/pipeline.yaml", example), "Role")
    named = {(rule["resources"][0], name) for rule in role["rules"] for name in rule.get("resourceNames", ())}
    made = [item for file in MANIFESTS if file[0] == "0" or "fetch" in file for item in render(file, example)]
    marks = {("configmaps", f"{example['RUN']}-{stage}-cancel") for stage in ("cpt", "grpo")}
    assert named == {(f"{item['kind'].lower()}s", item["metadata"]["name"]) for item in made} | marks
    assert all("resourceNames" in rule for rule in role["rules"] if "delete" in rule["verbs"])


@pytest.mark.parametrize("file", ["04-cpt/rayjob.yaml", "06-grpo/rayjob.yaml", "kubernetes/preflight.yaml"])
def test_the_shell_that_kuberay_starts_a_worker_in_reads_gibs_settings_where_the_node_has_them(example, tmp_path, file):
    (container,) = pods_of(render(file, example)[-1])[2]["spec"]["containers"]
    (mount,) = (each["mountPath"] for each in container["volumeMounts"] if each["name"] == "nccl-plugin")
    variables = {each["name"]: each.get("value", "").replace(mount, str(tmp_path)) for each in container["env"]}

    def start():
        command = ["/bin/bash", "-c", "--", 'echo "${NCCL_IB_TC-unset}"']
        done = subprocess.run(command, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        return done.stdout + done.stderr

    assert start() == "unset\n"
    write_files(tmp_path, {"scripts/set_nccl_env.sh": "export NCCL_IB_TC=52\n"})
    assert start() == "52\n"


@pytest.mark.parametrize(("recipe", "count"), [("cobol-32b", 1), ("cobol-32b@0.1", 8)])
def test_serving_has_its_own_size(example, recipe, count):
    (pod,) = pods_of(render("kubernetes/serve.yaml", example | RecipeRequest(recipe).variables())[0])
    (container,) = pod["spec"]["containers"]
    assert f"--tensor-parallel-size={count}" in container["args"]
    assert (gpus(pod), container["resources"]["limits"]["memory"]) == (count, f"{24 * count}Gi")


def test_a_pods_recipe_file_is_a_recipe(objects, tmp_path):
    text = of_kind(objects, "ConfigMap")[0]["data"]["recipe.toml"]
    (tmp_path / "recipe.toml").write_text(text)
    todays = {table: values for table, values in tomllib.loads(text).items() if table != "in_release"}
    assert tomllib.loads(hopperline("recipes", tmp_path / "recipe.toml").out) == todays


@contextmanager
def hook(example, role, workdir):
    pod = pods_of(render("04-cpt/rayjob.yaml", example)[-1])[role]
    command = shlex.join(pod["spec"]["containers"][0]["lifecycle"]["preStop"]["exec"]["command"])
    with subprocess.Popen(
        command.replace(f"/mnt/hopperline/runs/{example['RUN']}", str(workdir)), shell=True
    ) as process:
        yield process


@pytest.mark.slow
def test_deleting_the_head_saves_a_checkpoint_and_deleting_a_worker_stops_nothing(example, prepared_copy):
    settings = {"cpt.max_steps": 100_000, "cpt.epochs": 100_000, "cpt.save_every_steps": 100_000}
    with started(prepared_copy, "cpt", settings=settings) as driver:
        wait_for(lambda: "cpt step 1/" in log_of(prepared_copy).read_text(), driver)
        with hook(example, 2, prepared_copy) as worker:
            assert worker.wait() == 0
        assert driver.poll() is None
        with hook(example, 1, prepared_copy) as head:
            assert head.wait() == 0
        assert len(checkpoints_in(prepared_copy / "04-cpt")) == 1
        assert eventually(driver.poll) == 143


def test_a_worker_stays_for_a_checkpoint_that_is_asked_for_after_its_hook_began(example, tmp_path):
    (tmp_path / "04-cpt").mkdir()
    with ExitStack() as driver:
        driver.enter_context(lock(tmp_path, "04-cpt", write=True))
        with hook(example, 2, tmp_path) as worker:
            (tmp_path / "04-cpt/.stop").touch()
            with pytest.raises(subprocess.TimeoutExpired):
                worker.wait(3)
            driver.close()
            assert worker.wait(5) == 0


def test_the_log_file_gets_the_progress_and_the_error_and_is_appended_to(tmp_path):
    log = tmp_path / "work/logs/collect.log"
    first = run(tmp_path / "work", "collect", "--log-file", log)
    second = run(tmp_path / "work", "collect", "--log-file", log, settings={"sede": 1}, expect=2)
    assert "01-collect: finished" in first.err
    assert re.sub(r"(?m)^--- .* ---\n", "", log.read_text()) == first.err + second.err


def test_wordle_runs_play_on_the_service_which_only_rays_pods_reach(example):
    deployment, service = render("kubernetes/wordle.yaml", example)
    pod, port = deployment["spec"]["template"], service["spec"]["ports"][0]["port"]
    (container,) = pod["spec"]["containers"]
    assert RecipeRequest("wordle-1gpu").resolve().environment.url == f"http://{service['metadata']['name']}:{port}"
    assert RecipeRequest("wordle-1gpu", ("environment.url=http://mine",)).resolve().environment.url == "http://mine"
    assert f"--port={container['ports'][0]['containerPort']}" in container["command"]
    assert {container[f"{probe}Probe"]["httpGet"]["path"] for probe in ("startup", "readiness", "liveness")} == {
        "/health"
    }
    policy = render("kubernetes/network-policy.yaml", example)[-1]["spec"]
    assert policy["podSelector"]["matchLabels"] == service["spec"]["selector"] == pod["metadata"]["labels"]
    assert policy["ingress"][0]["from"][0]["podSelector"]["matchLabels"]["hopperline/role"] == "ray"


@pytest.mark.parametrize("folder", ["04-cpt", "06-grpo"])
def test_a_worker_finds_the_request_to_stop_although_nfs_still_says_that_it_is_not_there(example, tmp_path, folder):
    """A dangling link is like such a file: the folder lists it, and asking for it by name fails."""
    (tmp_path / folder).mkdir()
    (tmp_path / folder / ".stop").symlink_to("nowhere")
    (tmp_path / "sleep").symlink_to(shutil.which("true"))
    (container,) = pods_of(render(f"{folder}/rayjob.yaml", example)[-1])[2]["spec"]["containers"]
    words = container["lifecycle"]["preStop"]["exec"]["command"]
    command = [word.replace(f"/mnt/hopperline/runs/{example['RUN']}", str(tmp_path)) for word in words]
    with lock(tmp_path, folder, write=True):
        worker = subprocess.Popen(command, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
        with pytest.raises(subprocess.TimeoutExpired):
            worker.wait(1)
    assert worker.wait(30) == 0


def test_the_job_that_shares_the_volume_lets_the_users_group_write_there_and_in_new_folders(example, tmp_path):
    """test_real_jobs.py runs it in a pod."""
    (pod,) = pods_of(render("kubernetes/share-volume.yaml", example | {"USER_ID": str(os.getgid())})[0])
    (container,), user = pod["spec"]["containers"], pod["spec"]["securityContext"]
    assert (user["runAsUser"], user["runAsGroup"]) == (0, os.getgid())
    tmp_path.chmod(0o755)
    (mount,) = container["volumeMounts"]
    subprocess.run([word.replace(mount["mountPath"], str(tmp_path)) for word in container["command"]], check=True)
    assert stat.filemode(tmp_path.stat().st_mode) == "drwxrwsr-x"


def test_the_policies_let_a_scraper_reach_the_trainers_metrics_and_the_servers(objects):
    scraper = {"namespaceSelector": {"matchLabels": {"hopperline/scrapes": "true"}}}
    opened = {
        policy["metadata"]["name"]: rule["ports"]
        for policy in of_kind(objects, "NetworkPolicy")
        for rule in policy["spec"].get("ingress", [])
        if scraper in rule["from"]
    }
    assert opened == {"hopperline-ray": [{"port": 9464}], "hopperline-serve": [{"port": 8000}]}


@pytest.mark.parametrize(("namespace", "port"), [("kube-system", 53), ("openshift-dns", 5353)])
def test_pods_with_no_internet_still_reach_the_clusters_dns(example, namespace, port):
    (policy,) = render("kubernetes/no-internet.yaml", example)
    assert {
        "to": [{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}],
        "ports": [{"port": port, "protocol": "UDP"}, {"port": port, "protocol": "TCP"}],
    } in policy["spec"]["egress"]
