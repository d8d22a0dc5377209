"""A stand-in for KubeRay 1.7's operator, after its RayJob and RayCluster controllers: `kuberay.py KUBECONFIG HOSTS`.

It makes the head, the workers and the submitter with the commands, probes and variables that the operator gives them,
makes a lost pod again, and reports a RayJob's status by the operator's rules. It keeps no RayCluster: the RayJob owns
the pods. The head's headless Service is a line in a file in the folder HOSTS, which the cluster's DNS reads.
"""

import copy
import json
import math
import ssl
import sys
import time
from datetime import datetime
from pathlib import Path

import httpx
from kubernetes.utils import parse_quantity

LIBRARIES = "libraries"
"""A claim with the test's own site-packages, which stand in for those of the GPU image."""
_FINALIZER = "ray.io/rayjob-finalizer"
_AGENT_PORT, _SUBMITTER_SECONDS, _CHECK_SECONDS = 52365, 30, 300
_ENDS = ("SUCCEEDED", "FAILED", "STOPPED")


def _variables(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def _token(cluster):
    reference = {"secretKeyRef": {"name": cluster, "key": "auth_token"}}
    return [*_variables(RAY_AUTH_MODE="token"), {"name": "RAY_AUTH_TOKEN", "valueFrom": reference}]


def _with_libraries(spec):
    spec.setdefault("volumes", []).append({"name": LIBRARIES, "persistentVolumeClaim": {"claimName": LIBRARIES}})
    mount = {"name": LIBRARIES, "mountPath": f"/{LIBRARIES}", "readOnly": True}
    spec["containers"][0].setdefault("volumeMounts", []).append(mount)
    return spec["containers"][0]


def ray_pod(group, role, cluster, head_name):
    pod = copy.deepcopy(group["template"])
    container = _with_libraries(pod["spec"])
    limits, address = container["resources"]["limits"], f"{head_name if role == 'worker' else '127.0.0.1'}:6379"
    options = {
        "num-cpus": math.ceil(parse_quantity(limits["cpu"])),
        "memory": int(parse_quantity(limits["memory"])),
        "metrics-export-port": 8080,
        "dashboard-agent-listen-port": _AGENT_PORT,
        "block": "true",
        **({"address": address} if role == "worker" else {"dashboard-host": "0.0.0.0"}),
        **group["rayStartParams"],
    }
    flags = [f"--{name}" if value == "true" else f"--{name}={value}" for name, value in sorted(options.items())]
    start = " ".join(["ray start", *["--head"] * (role == "head"), *flags])
    container |= {"command": ["/bin/bash", "-c", "--"], "args": [f"ulimit -n 65536; {start}"]}
    container["env"] += _token(cluster)
    if role == "worker":
        small = {"cpu": "200m", "memory": "256Mi"}
        waiting = {
            "name": "wait-gcs-ready",
            "args": [f"until ray health-check --address {address}; do sleep 5; done"],
            "resources": {"limits": small, "requests": small},
        }
        shared = ("image", "command", "securityContext", "env", "volumeMounts")
        pod["spec"]["initContainers"] = [waiting | {key: copy.deepcopy(container[key]) for key in shared}]
    container["env"] += _variables(
        RAY_ADDRESS=address, RAY_PORT="6379", RAY_CLUSTER_NAME=cluster, RAY_USAGE_STATS_KUBERAY_IN_USE="1",
        RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE="1", KUBERAY_GEN_RAY_START_CMD=start,
    )  # fmt: skip
    probe = {"httpGet": {"path": "/api/healthz", "port": _AGENT_PORT}, "periodSeconds": 5}
    probe["timeoutSeconds"] = 5 if role == "head" else 2
    container["livenessProbe"] = probe | {"initialDelaySeconds": 30, "failureThreshold": 120}
    container["readinessProbe"] = probe | {"initialDelaySeconds": 10, "failureThreshold": 10}
    pod["metadata"]["labels"] |= {"ray.io/cluster": cluster, "ray.io/node-type": role}
    pod["metadata"]["labels"]["ray.io/group"] = group.get("groupName", "headgroup")
    pod["metadata"]["generateName"] = f"{cluster}-{role}-"
    return pod


def submitter(spec, status):
    template, url, job = (
        copy.deepcopy(spec["submitterPodTemplate"]),
        f"http://{status['dashboardURL']}",
        status["jobId"],
    )
    answer = f"urllib.request.urlopen('{url}/api/gcs_healthz', timeout=10).read()"
    script = [
        f"until python -c \"import urllib.request; exit(b'success' not in {answer})\" >/dev/null 2>&1",
        "do echo Waiting for Ray; sleep 2; done",
        f"if ! ray job status --address {url} {job} >/dev/null 2>&1",
        f"then ray job submit --address {url} --no-wait --submission-id {job} -- {spec['entrypoint'].strip()}",
        "fi",
        f"ray job logs --address {url} --follow {job}",
    ]
    container = _with_libraries(template["spec"])
    container |= {"command": ["/bin/bash", "-ce", "--"], "args": [" ; ".join(script)]}
    container["env"] += _variables(
        PYTHONUNBUFFERED="1", RAY_DASHBOARD_ADDRESS=status["dashboardURL"], RAY_JOB_SUBMISSION_ID=job
    )
    container["env"] += _token(status["rayClusterName"])
    return {"backoffLimit": spec["submitterConfig"]["backoffLimit"], "template": template}


def _condition(item, *types):
    found = item.get("status", {}).get("conditions", [])
    return next((each for each in found if each["type"] in types and each["status"] == "True"), None)


def _age(stamp):
    return time.time() - datetime.fromisoformat(stamp).timestamp()


def _now():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def _failed(reason, message):
    return {"jobDeploymentStatus": "Failed", "reason": reason, "message": message}


class RayJob:
    def __init__(self, api, rayjob, hosts):
        self.api, self.hosts = api, hosts
        self.metadata, self.spec, self.status = rayjob["metadata"], rayjob["spec"], rayjob.get("status", {})
        self.name, space = self.metadata["name"], self.metadata["namespace"]
        self.cluster = f"{self.name}-{self.metadata['uid'][:5]}"
        self.head_name = f"{self.cluster}-head-svc.{space}.svc.cluster.local"
        self.core, self.jobs = f"/api/v1/namespaces/{space}", f"/apis/batch/v1/namespaces/{space}/jobs"
        self.path = f"/apis/ray.io/v1/namespaces/{space}/rayjobs/{self.name}"
        self.pods = api.get(f"{self.core}/pods", params={"labelSelector": f"ray.io/cluster={self.cluster}"}).json()
        self.pods = self.pods["items"]

    def patch(self, part, change):
        headers = {"Content-Type": "application/merge-patch+json"}
        self.api.patch(self.path + part, content=json.dumps(change), headers=headers).raise_for_status()

    def create(self, path, item):
        owner = {"apiVersion": "ray.io/v1", "kind": "RayJob", "name": self.name, "uid": self.metadata["uid"]}
        item["metadata"]["ownerReferences"] = [owner | {"controller": True, "blockOwnerDeletion": True}]
        answer = self.api.post(path, json=item)
        assert answer.is_success or answer.status_code == 409, answer.text

    def of_group(self, name):
        return [pod for pod in self.pods if pod["metadata"]["labels"]["ray.io/group"] == name]

    def ask_ray(self, method, route=""):
        addresses = [pod["status"]["podIP"] for pod in self.of_group("headgroup") if "podIP" in pod["status"]]
        if not addresses:
            return None
        url, token = f"http://{addresses[0]}:8265/api/jobs/{self.cluster}{route}", self.metadata["uid"]
        try:
            return httpx.request(method, url, headers={"Authorization": f"Bearer {token}"}, timeout=2, trust_env=False)
        except httpx.TransportError:
            return None

    def reconcile(self):
        phase = self.status.get("jobDeploymentStatus")
        if "deletionTimestamp" in self.metadata:
            if _FINALIZER in (finalizers := self.metadata["finalizers"]):
                if self.status.get("jobStatus") not in _ENDS:
                    self.ask_ray("POST", "/stop")
                self.patch("", {"metadata": {"finalizers": [each for each in finalizers if each != _FINALIZER]}})
        elif phase in ("Complete", "Failed"):
            for pod in self.pods if _age(self.status["endTime"]) > self.spec["ttlSecondsAfterFinished"] else ():
                self.api.delete(f"{self.core}/pods/{pod['metadata']['name']}")
        elif change := {None: self.begin, "Initializing": self.start, "Running": self.watch}[phase]():
            ended = {"endTime": _now()} if change.get("jobDeploymentStatus") in ("Complete", "Failed") else {}
            self.patch("/status", {"status": change | ended})

    def begin(self):
        self.patch("", {"metadata": {"finalizers": [_FINALIZER]}})
        token = {"metadata": {"name": self.cluster}, "stringData": {"auth_token": self.metadata["uid"]}}
        self.create(f"{self.core}/secrets", token)
        names = {"jobId": self.cluster, "rayClusterName": self.cluster, "dashboardURL": f"{self.head_name}:8265"}
        return {"jobDeploymentStatus": "Initializing", "startTime": _now(), **names}

    def keep_pods(self):
        """Returns whether they are all ready."""
        cluster, ready = self.spec["rayClusterSpec"], True
        for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
            role, own = "worker" if "groupName" in group else "head", self.of_group(group.get("groupName", "headgroup"))
            for _ in range(group.get("replicas", 1) - len(own)):
                self.create(f"{self.core}/pods", ray_pod(group, role, self.cluster, self.head_name))
            ready &= sum(bool(_condition(pod, "Ready")) for pod in own) == group.get("replicas", 1)
        addresses = (pod["status"].get("podIP") for pod in self.of_group("headgroup"))
        record, file = "".join(f"{each} {self.head_name}\n" for each in addresses if each), self.hosts / self.cluster
        if not file.exists() or file.read_text() != record:
            file.write_text(record)
        return ready

    def start(self):
        if _age(self.status["startTime"]) > self.spec["preRunningDeadlineSeconds"]:
            return _failed("PreRunningDeadlineExceeded", "The RayJob has passed its deadline to start.")
        if not self.keep_pods():
            return None
        self.create(self.jobs, {"metadata": {"name": self.name}, "spec": submitter(self.spec, self.status)})
        return {"jobDeploymentStatus": "Running"}

    def watch(self):
        if (since := self.status.get("jobStatusCheckFailureStartTime")) and _age(since) > _CHECK_SECONDS:
            return _failed("JobStatusCheckTimeoutExceeded", "Checks of the job's status keep failing.")
        self.keep_pods()
        ended = _condition(self.api.get(f"{self.jobs}/{self.name}").json(), "Complete", "Failed")
        if ended and _age(ended["lastTransitionTime"]) > _SUBMITTER_SECONDS:
            reason = "JobDeploymentStatusTransitionGracePeriodExceeded"
            return _failed(reason, "The submitter finished, and the job did not.") | {"jobStatus": "FAILED"}
        if ended and ended["type"] == "Failed":
            by_app = self.status.get("jobStatus") == "FAILED"
            return _failed("AppFailed", self.status["message"]) if by_app else _failed("SubmissionFailed", "")
        answer = self.ask_ray("GET")
        if answer is not None and answer.status_code == 404:
            return ended and _failed("AppFailed", "Submitter completed but Ray job not found in RayCluster.")
        if answer is None or not answer.is_success:
            return None if since else {"jobStatusCheckFailureStartTime": _now()}
        job = answer.json()
        change = {"jobStatus": job["status"], "message": job["message"], "jobStatusCheckFailureStartTime": None}
        if ended and job["status"] in _ENDS:
            change |= {"jobDeploymentStatus": "Complete"}
            change |= _failed("AppFailed", job["message"]) if job["status"] == "FAILED" else {}
        return change


def main(kubeconfig, hosts):
    settings = json.loads(kubeconfig.read_text())
    server, user = settings["clusters"][0]["cluster"], settings["users"][0]["user"]
    trust = ssl.create_default_context(cafile=server["certificate-authority"])
    headers = {"Authorization": f"Bearer {user['token']}"}
    with httpx.Client(base_url=server["server"], verify=trust, headers=headers, timeout=60, trust_env=False) as api:
        while True:
            for rayjob in api.get("/apis/ray.io/v1/rayjobs").json()["items"]:
                try:
                    RayJob(api, rayjob, hosts).reconcile()
                except httpx.HTTPError as error:  # it was deleted meanwhile
                    print(error, flush=True)
            time.sleep(3)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
