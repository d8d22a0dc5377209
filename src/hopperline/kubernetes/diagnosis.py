"""From what Kubernetes says of a job and its pods, to its state and the cause in plain words."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from hopperline.errors import AlarmError, HopperlineError, InputError, Terminated
from hopperline.kubernetes.manifests import Object

Phase = Literal["absent", "queued", "waiting", "stuck", "running", "finished", "failed"]

_EXITS = {
    InputError.exit_code: "the recipe or an input is wrong, so it was not retried",
    AlarmError.exit_code: "a training alarm stopped it, so it was not retried",
    Terminated.exit_code: "it was stopped, and continues when it is submitted again",
}
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
# A registry that is busy or out of reach may answer the kubelet's next try. These answers will not change.
_PULL_REFUSED = re.compile(r"(?i)InvalidImageName|NeverPull|not found|manifest unknown|unauthorized|denied|forbidden")
_START_FAILURES = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError", "CrashLoopBackOff")
# The first that the scheduler's message holds.
_UNSCHEDULABLE = {
    "persistentvolumeclaim": "its volume is missing or not bound. Check PVC and STORAGE_CLASS",
    "Insufficient nvidia.com/gpu": "it needs {nvidia.com/gpu} GPUs on one node. Free a node, or add one",
    "Insufficient memory": "it needs {memory} of memory on one node. Lower {role}_MEMORY",
    "Insufficient cpu": "it needs {cpu} CPUs on one node. Lower {role}_CPUS",
    "Insufficient": "no node offers the fabric's devices. Check FABRIC",
    "anti-affinity": "each worker pod needs a node of its own. Add a node",
    "untolerated taint": "it does not tolerate the nodes' taints. Check {nodes}_TOLERATIONS",
    "node affinity/selector": "no node has its labels. Check {nodes}_NODE_SELECTOR",
}
_OPERATOR_REASONS = {
    "JobStatusCheckTimeoutExceeded": (
        "the KubeRay operator could not reach Ray's dashboard. If the head was running, the network policy shut it "
        "out: check KUBERAY_NAMESPACE, and that the operator does not call through the API server"
    ),
    "PreRunningDeadlineExceeded": (
        "its pods did not all start in twice cluster.wait_minutes, so it gave back those that had. Submit it again: "
        "`hopperline status` says what they wait for"
    ),
}
# What Ray, or the operator, says once a head has gone.
_HEAD_LOST = re.compile(r"Job supervisor actor died|Submitter completed but Ray job not found")
_CONTACT_LOST = (
    "SubmissionFailed", "JobStatusCheckTimeoutExceeded", "JobDeploymentStatusTransitionGracePeriodExceeded",
)  # fmt: skip
_NO_RAY_JOB = (
    "its submitter runs, and the operator has seen no job in Ray. If that lasts, check KUBERAY_NAMESPACE, and that "
    "IMAGE has a `python`"
)


@dataclass(frozen=True)
class State:
    phase: Phase
    """`stuck` is a wait that time alone will not end."""
    detail: str = ""
    exit_code: int = HopperlineError.exit_code
    """What `submit` exits with, if it stops here."""
    evicted: bool = False
    """It failed because its pods were taken away, so it may well finish if it is submitted again."""

    @property
    def active(self) -> bool:
        return self.phase in ("queued", "waiting", "stuck", "running")


def diagnose(workload: Object, pods: Sequence[Object], warnings: Sequence[Object]) -> State:
    status = workload.get("status", {})
    if ended := (_rayjob_end if workload["kind"] == "RayJob" else _job_end)(status, pods):
        return ended
    if workload["spec"].get("suspend"):
        return State("queued", "it is suspended, as Kueue keeps a job until its queue has room")
    troubles = sorted(
        filter(None, (diagnose_pod(pod, warnings) for pod in pods)), key=lambda state: state.phase != "stuck"
    )
    pod_runs = any(pod["status"]["phase"] == "Running" for pod in output_pods(pods))
    if status.get("jobStatus") if workload["kind"] == "RayJob" else pod_runs:
        return State("running", next(_out_of_memory(pods), troubles[0].detail if troubles else ""))
    if troubles:
        return troubles[0]
    if pod_runs:
        return State("waiting", _NO_RAY_JOB)
    if refusal := _latest(warnings, workload["metadata"]["uid"], status.get("rayClusterName")):
        return State("waiting", refusal)
    if workload["kind"] == "RayJob" and not status:
        return State("waiting", "the KubeRay operator has not taken it up. If that lasts, check that the operator runs")
    return State("waiting", "it is starting")


def diagnose_queue(workloads: Sequence[Object]) -> State | None:
    """Why Kueue holds a job back, from the Workload that it made for it."""
    for status in (each.get("status", {}) for each in workloads[-1:]):
        unmet = [each for each in status.get("conditions", []) if each["type"] == "QuotaReserved"]
        said = [each.get("message") for each in unmet if each["status"] != "True"]
        said += (each.get("message") for each in status.get("admissionChecks", []) if each["state"] != "Ready")
        if cause := "; ".join(filter(None, said)):
            return State("queued", f"Kueue says: {cause}. Check the queue's quota, and its name in JOB_LABELS")
    return None


def output_pods(pods: Sequence[Object]) -> list[Object]:
    """The pods whose log is the stage's output: a Job's own, or a RayJob's submitters."""
    return [pod for pod in pods if "ray.io/node-type" not in pod["metadata"]["labels"]]


def diagnose_pod(pod: Object, warnings: Sequence[Object]) -> State | None:
    """Why the pod is not running yet."""
    name = pod["metadata"]["name"]
    for container in _containers(pod):
        waiting = container["state"].get("waiting", {})
        said = f"{waiting.get('reason')}: {waiting.get('message', '')}".removesuffix(": ")
        if waiting.get("reason") in _PULL_FAILURES:
            fix = "Check IMAGE, CPU_IMAGE and PULL_SECRETS"
            detail = f"the pod {name} cannot pull the image {container['image']}. {fix} ({said})"
            return State("stuck" if _PULL_REFUSED.search(said) else "waiting", detail)
        if waiting.get("reason") in _START_FAILURES:
            # Not stuck: a Ray pod's Secret or its head can simply be late.
            return State("waiting", next(_out_of_memory([pod]), f"the pod {name} cannot start ({said})"))
    if pod["status"]["phase"] != "Pending":
        return None
    for condition in pod["status"].get("conditions", []):
        if condition.get("reason") == "Unschedulable":
            said = condition["message"].partition(" preemption:")[0]
            return State("waiting", f"the pod {name} is Pending: {_explain_unschedulable(pod, said)} ({said})")
    warning = _latest(warnings, pod["metadata"]["uid"])
    return State("waiting", f"the pod {name} is Pending ({warning})") if warning else None


def _explain_unschedulable(pod: Object, message: str) -> str:
    facts = pod["spec"]["containers"][0]["resources"]["limits"] | _variables_of(pod)
    # A CPU node lacks all that a GPU pod asks for, so the cause is what the most nodes lack.
    lacking = {sign: int(nodes) for nodes, sign in re.findall(r"(\d+) (Insufficient [^\s,]*[^\s,.])", message)}
    for sign in (sign for sign, nodes in lacking.items() if nodes < max(lacking.values())):
        message = message.replace(sign, "")
    causes = (cause for sign, cause in _UNSCHEDULABLE.items() if sign in message)
    return re.sub(r"\{(.+?)\}", lambda match: facts[match[1]], next(causes, "no node can take it"))


def _variables_of(pod: Object) -> dict[str, str]:
    """The prefixes of the variables that set this pod's size and place."""
    worker = pod["metadata"]["labels"].get("ray.io/node-type") == "worker"
    return {"role": "WORKER", "nodes": "GPU"} if worker else {"role": "JOB", "nodes": "CPU"}


def _job_end(status: Object, pods: Sequence[Object]) -> State | None:
    conditions = {item["type"]: item for item in status.get("conditions", []) if item["status"] == "True"}
    if "Complete" in conditions:
        return State("finished")
    if "Failed" not in conditions:
        return None
    for container in _containers(pods[-1]) if pods else []:
        if ended := container["state"].get("terminated"):
            return _failure(ended["exitCode"], ended.get("message", ""), pods[-1:])
    return State("failed", conditions["Failed"].get("message", ""))


def _rayjob_end(status: Object, pods: Sequence[Object]) -> State | None:
    phase, message = status.get("jobDeploymentStatus"), status.get("message", "")
    if phase not in ("Complete", "Failed", "ValidationFailed"):
        return None
    if status.get("jobStatus") == "SUCCEEDED":
        return State("finished")
    if status.get("jobStatus") == "STOPPED":
        return _failure(Terminated.exit_code, "", pods)
    if code := re.search(r"failed with exit code (-?\d+)", message):
        return replace(_failure(int(code[1]), message, pods), evicted=int(code[1]) == Terminated.exit_code)
    reason = status.get("reason") or str(phase)
    has_lost_head = _HEAD_LOST.match(message) or (reason in _CONTACT_LOST and status.get("jobStatus"))
    if has_lost_head and not any(_out_of_memory(pods)):
        return State("failed", f"it lost Ray's head ({reason}: {message[:200]})", evicted=True)
    return State("failed", next(_out_of_memory(pods), _OPERATOR_REASONS.get(reason, f"{reason}: {message[:500]}")))


def _failure(code: int, output: str, pods: Sequence[Object]) -> State:
    errors = re.findall(r"^error: (.*(?:\n  .*)*)", output, re.MULTILINE)
    said = f". It said: {errors[-1]}" if errors else ""
    if code in _EXITS:
        return State("failed", _EXITS[code] + said, code)
    return State("failed", next(_out_of_memory(pods), f"it exited with code {code}{said}"))


def _out_of_memory(pods: Sequence[Object]) -> Iterator[str]:
    for pod in pods:
        for container in _containers(pod):
            states = (container.get(key, {}).get("terminated", {}) for key in ("state", "lastState"))
            if not any(state.get("reason") == "OOMKilled" for state in states):
                continue
            name = pod["metadata"]["name"]
            if container in pod["status"].get("initContainerStatuses", []):
                yield (
                    f"KubeRay's init container in the pod {name} was OOMKilled, at a limit that no variable sets. Run "
                    "the operator with ENABLE_INIT_CONTAINER_INJECTION=false"
                )
            else:
                limit = pod["spec"]["containers"][0]["resources"]["limits"]["memory"]
                yield f"the pod {name} was OOMKilled at its limit of {limit}. Raise {_variables_of(pod)['role']}_MEMORY"


def _containers(pod: Object) -> list[Object]:
    return [*pod["status"].get("initContainerStatuses", []), *pod["status"].get("containerStatuses", [])]


def _latest(warnings: Sequence[Object], uid: str, name: str | None = None) -> str | None:
    about = [
        event
        for event in warnings
        if (event["involvedObject"].get("uid") == uid or (name and event["involvedObject"].get("name") == name))
        and event["reason"] != "FailedScheduling"  # the pod's own condition says whether that still holds
    ]
    return f"{about[-1]['reason']}: {about[-1]['message']}" if about else None
