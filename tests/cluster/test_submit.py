"""submit, status, logs and cancel, on a real API server. No pod runs here: test_real_jobs.py has those that do."""

import json

import pytest

from cluster.control_plane import eventually, free_port
from cluster.terminal import Terminal
from driving import wait_for, write_files

pytestmark = pytest.mark.slow
SUCCEEDED = {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"}
APPROVAL = {"api-approved.kubernetes.io": "unapproved"}
RUNNING = {"jobDeploymentStatus": "Running", "jobStatus": "RUNNING"}


def failed(code, output):
    """In the words of Ray's job supervisor, which the operator copies."""
    message = f"Job entrypoint command failed with exit code {code}, last available logs:\n{output}"
    return {"jobDeploymentStatus": "Failed", "jobStatus": "FAILED", "reason": "AppFailed", "message": message}


@pytest.fixture
def jobs(cluster, namespace):
    """Each Job's and RayJob's name, and its uid."""
    return lambda: {
        item["metadata"]["name"]: item["metadata"]["uid"] for item in cluster.get(namespace, "jobs,rayjobs")["items"]
    }


def test_dry_run_asks_the_server_and_changes_nothing(cluster, namespace, user):
    user.apply("04-cpt/rayjob.yaml")
    cluster.answers("get", "-n", namespace, "configmap/kube-root-ca.crt")  # a controller adds it in its own time
    before = cluster.get(namespace, "jobs,rayjobs,pods,configmaps")
    lines = user.run("hopperline submit --dry-run").out.splitlines()
    assert [line.split()[3] for line in lines] == ["start,"] * 4 + ["attach,"] + ["start,"] * 3
    refused = user.but(FABRIC="gke").run("hopperline submit --dry-run", expect=2).err
    assert "04-cpt/rayjob.yaml cannot run" in refused
    assert "violates PodSecurity" in refused
    assert cluster.get(namespace, "jobs,rayjobs,pods,configmaps") == before


def test_submit_goes_in_order_stops_at_an_alarm_and_then_reruns_only_that(cluster, namespace, user, jobs):
    with user.started("hopperline submit eval grpo cpt") as (process, output):
        assert wait_for(jobs, process).keys() == {"cobol-cpt"}
        cluster.report(namespace, "rayjob", "cobol-cpt", SUCCEEDED)
        wait_for(lambda: "cobol-grpo" in jobs(), process)
        cluster.report(namespace, "rayjob", "cobol-grpo", failed(3, "step 9\nerror: Alarm: KL ran away.\n"))
        assert process.wait(60) == 3
    assert "cobol-grpo failed: a training alarm stopped it" in output.read_text()
    assert "It said: Alarm: KL ran away." in output.read_text()
    first = jobs()
    assert first.keys() == {"cobol-cpt", "cobol-grpo"}

    with user.started("hopperline submit cpt grpo") as (process, output):
        wait_for(lambda: jobs().get("cobol-grpo") not in (None, first["cobol-grpo"]), process)
        cluster.report(namespace, "rayjob", "cobol-grpo", SUCCEEDED)
        assert process.wait(60) == 0
    assert jobs()["cobol-cpt"] == first["cobol-cpt"]

    def plan(options):
        return user.run(f"hopperline submit cpt grpo --dry-run {options}").out

    assert plan("").count("would skip") == 2
    assert "skip, since its RayJob has finished\ngrpo        accepted; would start" in plan("--set grpo.kl=0.1")
    assert "would start, since cpt has run since" in plan("--set cpt.epochs=2")


@pytest.mark.parametrize(
    ("options", "marked", "attempts"), [("", False, 2), ("--resume-from 5", False, 1), ("", True, 1)]
)
def test_an_evicted_stage_is_submitted_again_unless_it_was_cancelled_or_would_go_back(
    cluster, namespace, user, jobs, options, marked, attempts
):
    seen = {None}
    with user.but(RUN_OPTIONS=options).started("hopperline submit cpt --set cluster.max_restarts=1") as (
        process,
        output,
    ):
        for _ in range(attempts):
            seen.add(wait_for(lambda: (uid := jobs().get("cobol-cpt")) not in seen and uid, process))
            if marked:
                mark = "from hopperline.kubernetes.jobs import *; StageJob(Api('%s'), 'cobol', 'cpt')._mark_cancelled()"
                user.run(f'python -P -c "{mark % namespace}"')
            cluster.report(namespace, "rayjob", "cobol-cpt", failed(143, ""))
        assert process.wait(60) == 143
    assert output.read_text().count("is submitted again (1 of 1)") == attempts - 1


def test_a_detached_run_goes_on_with_its_own_rights_alone(cluster, namespace, user, jobs, tmp_path):
    """The test plays the kubelet: it runs the pod's command with the pod's files and its account's token."""
    assert "without --detach" in user.run("hopperline submit --detach preflight", expect=2).err
    assert user.run("hopperline submit --detach --dry-run").out.count("would start") == 8
    assert jobs() == {}
    with user.started("hopperline submit --detach rl-prompts grpo eval") as (process, _):
        (pod,) = wait_for(lambda: cluster.get(namespace, "pods")["items"], process)
        cluster.report(namespace, "pod", pod["metadata"]["name"], {"phase": "Running"})
        assert process.wait(60) == 0
    assert "hopperline cancel pipeline" in user.run("hopperline submit grpo", expect=2).err

    (container,), settings = pod["spec"]["containers"], json.loads(cluster.kubeconfig.read_text())
    token = cluster.kubectl("create", "token", "-n", namespace, pod["spec"]["serviceAccountName"]).stdout
    settings["users"][0]["user"]["token"] = token.strip()
    files = cluster.get(namespace, "configmap", pod["spec"]["volumes"][0]["configMap"]["name"])["data"]
    folder = write_files(tmp_path / "pod", files | {"config": json.dumps(settings)})
    inside = Terminal(folder, {"NAMESPACE": namespace}, folder / "config")
    for forbidden in ("get secrets", "delete job cobol-pipeline", "get rayjob other-grpo"):
        assert "Forbidden" in inside.run(f"kubectl -n {namespace} {forbidden}", expect=1).err

    command = " ".join(container["command"]).replace(container["volumeMounts"][0]["mountPath"], str(folder))
    with inside.started(command) as (process, output):
        selector = "--selector=hopperline/stage=rl-prompts"
        (worker,) = wait_for(lambda: cluster.get(namespace, "pods", selector)["items"], process)
        cluster.report(namespace, "pod", worker["metadata"]["name"], {"phase": "Succeeded"})
        first = wait_for(lambda: jobs().get("cobol-grpo"), process)
        cluster.report(namespace, "rayjob", "cobol-grpo", failed(143, ""))
        wait_for(lambda: jobs().get("cobol-grpo") not in (None, first), process)
        cluster.report(namespace, "rayjob", "cobol-grpo", SUCCEEDED)
        wait_for(lambda: "cobol-eval" in jobs(), process)
        cluster.report(namespace, "rayjob", "cobol-eval", failed(2, "error: No tasks.\n"))
        assert process.wait(60) == 2, output.read_text()

    assert user.run("hopperline status").out.split()[:2] == ["pipeline", "running"]
    user.run("hopperline cancel")
    assert "cobol-pipeline" not in jobs()
    again = user.run("hopperline submit --detach eval --set cluster.wait_minutes=0.01", expect=1)
    assert "cobol-pipeline is waiting" in again.err


def test_submit_attaches_to_what_was_applied_by_hand_unless_the_recipe_differs(cluster, namespace, user, jobs):
    user.apply("04-cpt/rayjob.yaml")
    cluster.report(namespace, "rayjob", "cobol-cpt", RUNNING)
    before = jobs()
    assert "hopperline cancel cpt" in user.run("hopperline submit cpt --set cpt.epochs=2", expect=2).err
    with user.started("hopperline submit cpt --set grpo.kl=0.1") as (process, output):
        wait_for(lambda: "attaching" in output.read_text(), process)
        cluster.report(namespace, "rayjob", "cobol-cpt", SUCCEEDED)
        assert process.wait(60) == 0
    assert jobs() == before


def test_submit_reads_the_recipe_as_it_is_now_and_not_as_it_was_sourced(cluster, namespace, user, tmp_path):
    recipe = tmp_path / "mine.toml"
    recipe.write_text('extends = "smoke"\n[cluster]\nwait_minutes = 0.01\n')
    user.but(RECIPE="mine.toml").run(f"sed -i '1a seed = 77' {recipe}; hopperline submit cpt", expect=1)
    assert "seed = 77" in cluster.get(namespace, "configmap", "cobol-cpt")["data"]["recipe.toml"]


def test_a_wait_that_lasts_is_explained_and_a_mended_setting_replaces_the_job(
    cluster, namespace, tolerant, add_node, jobs
):
    def submit():
        """Once the job exists this attaches to it, so it can be repeated until the scheduler has spoken."""
        return user.run("hopperline submit collect --set cluster.wait_minutes=0.01", expect=1).err

    add_node("small", "small", memory="8Gi")
    user = tolerant
    eventually(submit, lambda said: "it needs 16Gi of memory on one node. Lower JOB_MEMORY" in said)
    first = jobs()
    user = tolerant.but(JOB_MEMORY="1Gi", CPU_NODE_SELECTOR='{"pool": "other"}')
    assert "env_vars changed while it waited" in submit()
    eventually(submit, lambda said: "Check CPU_NODE_SELECTOR" in said)
    assert jobs()["cobol-collect"] != first["cobol-collect"]

    user.run("hopperline cancel")
    assert cluster.get(namespace, "jobs,pods,configmaps", "-l", "hopperline/run")["items"] == []
    assert "Nothing is running" in user.run("hopperline cancel").err
    assert "runs/cobol/logs/collect.log" in user.run("hopperline logs collect", expect=2).err


def test_status_names_a_queue_a_quota_and_a_missing_operator(cluster, namespace, user):
    cluster.kubectl("create", "quota", "none", "-n", namespace, "--hard=pods=0")
    eventually(lambda: cluster.get(namespace, "quota", "none").get("status"))
    user.apply("01-collect/job.yaml", "04-cpt/rayjob.yaml", "06-grpo/rayjob.yaml")
    cluster.kubectl("patch", "-n", namespace, "rayjob/cobol-grpo", "--type=merge", "-p", '{"spec": {"suspend": true}}')
    status = eventually(lambda: user.run("hopperline status").out, lambda out: "exceeded quota" in out)
    lines = {line.split()[0]: line for line in status.splitlines()}
    assert "KubeRay operator has not taken it up" in lines["cpt"]
    assert lines["grpo"].split()[1] == "queued"
    assert lines["eval"].split() == ["eval", "absent"]


def test_a_wait_in_a_queue_ends_with_kueues_own_reason(cluster, namespace, user):
    anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {"group": "kueue.x-k8s.io", "scope": "Namespaced", "names": {"plural": "workloads", "kind": "Workload"}}
    spec["versions"] = [{"name": "v1beta2", "served": True, "storage": True, "schema": anything}]
    definition = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec}
    cluster.create(definition | {"metadata": {"name": "workloads.kueue.x-k8s.io", "annotations": APPROVAL}})
    cluster.answers("get", "workloads")
    user.apply("04-cpt/rayjob.yaml")
    cluster.kubectl("patch", "-n", namespace, "rayjob/cobol-cpt", "--type=merge", "-p", '{"spec": {"suspend": true}}')
    labels = {"kueue.x-k8s.io/job-uid": cluster.get(namespace, "rayjob", "cobol-cpt")["metadata"]["uid"]}
    refusal = {"type": "QuotaReserved", "status": "False", "message": "resource rdma/ib unavailable in ClusterQueue"}
    workload = {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "Workload", "status": {"conditions": [refusal]}}
    cluster.create(workload | {"metadata": {"name": "cpt", "namespace": namespace, "labels": labels}})
    said = user.run("hopperline submit cpt --set cluster.queue_hours=0.0001", expect=1).err
    assert "has not started: Kueue says: resource rdma/ib unavailable in ClusterQueue" in said
    assert "cluster.queue_hours" in said


def test_a_job_of_that_name_that_is_not_ours_is_left_alone(cluster, namespace, user, jobs):
    cluster.kubectl("create", "job", "cobol-collect", "-n", namespace, "--image=theirs:1")
    for command in ("submit collect", "cancel"):
        assert "is not this run's" in user.run(f"hopperline {command}", expect=2).err
    assert "cobol-collect" in jobs()


def test_what_is_missing_is_named(cluster, user, tmp_path):
    assert "kubernetes/volume.yaml" in user.but(PVC="other").run("hopperline submit", expect=2).err
    assert "Did you mean 'grpo'?" in user.run("hopperline submit gpro", expect=2).err
    assert "No cluster is configured" in Terminal(tmp_path).run("hopperline status", expect=2).err
    settings = json.loads(cluster.kubeconfig.read_text())
    settings["users"][0]["user"]["token"] = "expired"
    (tmp_path / "config").write_text(json.dumps(settings))
    assert "Unauthorized" in Terminal(tmp_path, {}, tmp_path / "config").run("hopperline status", expect=2).err
    settings["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{free_port()}"
    (tmp_path / "config").write_text(json.dumps(settings))
    said = Terminal(tmp_path, {}, tmp_path / "config").run("hopperline status", expect=1).err
    assert said.startswith("error: Cannot reach the API server")


def test_a_cluster_without_kuberay_is_told_to_install_it(cluster, user):
    """Last, since it removes the schema."""
    cluster.kubectl("delete", "crd", "rayjobs.ray.io")
    assert "Install the KubeRay operator" in user.run("hopperline submit", expect=2).err
