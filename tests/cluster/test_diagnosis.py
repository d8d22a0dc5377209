"""What `status` says, given objects in the words of the scheduler, the kubelet and the KubeRay operator."""

import pytest

from hopperline.kubernetes.diagnosis import diagnose

LIMITS = {"nvidia.com/gpu": "8", "cpu": "32", "memory": "768Gi"}


def pod(role, phase="Pending", **status):
    labels = {} if role == "submitter" else {"ray.io/node-type": role}
    return {
        "metadata": {"name": role, "uid": role, "labels": labels},
        "spec": {"containers": [{"resources": {"limits": LIMITS}}]},
        "status": {"phase": phase, **status},
    }


def state(*pods, **status):
    status = {"jobDeploymentStatus": "Running", **status}
    return diagnose({"kind": "RayJob", "metadata": {"uid": "job"}, "spec": {}, "status": status}, pods, [])


def test_a_rayjob_is_running_only_once_ray_has_the_job():
    looping = state(pod("submitter", "Running"))
    assert looping.phase == "waiting"
    assert "`python`" in looping.detail
    assert state(pod("submitter", "Running"), jobStatus="PENDING").phase == "running"


@pytest.mark.parametrize(
    ("reason", "fix"),
    [("JobStatusCheckTimeoutExceeded", "KUBERAY_NAMESPACE"), ("PreRunningDeadlineExceeded", "cluster.wait_minutes")],
)
def test_the_operators_deadlines_are_explained(reason, fix):
    ended = state(jobDeploymentStatus="Failed", reason=reason)
    assert ended.phase == "failed"
    assert fix in ended.detail


@pytest.mark.parametrize(
    ("reason", "message", "phase"),
    [
        ("ErrImagePull", "failed to do request: dial tcp: i/o timeout", "waiting"),
        ("ImagePullBackOff", 'Back-off pulling image "image:1"', "waiting"),
        ("ErrImagePull", "image:1: not found", "stuck"),
        ("ErrImagePull", "unexpected status: 401 Unauthorized", "stuck"),
        ("InvalidImageName", "", "stuck"),
    ],
)
def test_a_failed_pull_is_waited_out_unless_the_registry_has_refused(reason, message, phase):
    container = {"image": "image:1", "state": {"waiting": {"reason": reason, "message": message}}}
    found = state(pod("head", containerStatuses=[container]))
    assert found.phase == phase
    assert "cannot pull the image image:1" in found.detail


@pytest.mark.parametrize(
    ("reasons", "fix"),
    [
        ("3 Insufficient nvidia.com/gpu, 5 Insufficient rdma/ib.", "Check FABRIC"),
        ("3 Insufficient nvidia.com/gpu, 3 Insufficient rdma/ib, 5 Insufficient memory.", "Lower WORKER_MEMORY"),
        ("5 Insufficient nvidia.com/gpu, 5 Insufficient rdma/ib, 3 Insufficient memory.", "it needs 8 GPUs"),
        ("2 Insufficient nvidia.com/gpu, 3 node(s) didn't match Pod's node affinity/selector.", "it needs 8 GPUs"),
    ],
)
def test_what_the_cpu_nodes_lack_is_not_taken_for_the_cause(reasons, fix):
    condition = {"reason": "Unschedulable", "message": f"0/5 nodes are available: {reasons} preemption: none"}
    assert fix in state(pod("worker", conditions=[condition])).detail


def test_a_killed_init_container_is_not_blamed_on_the_workers_memory():
    killed = {
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"reason": "OOMKilled"}},
    }
    assert "ENABLE_INIT_CONTAINER_INJECTION" in state(pod("worker", initContainerStatuses=[killed])).detail
    assert "Raise WORKER_MEMORY" in state(pod("worker", containerStatuses=[killed])).detail


@pytest.mark.parametrize(
    ("reason", "job", "message", "evicted"),
    [
        ("AppFailed", "FAILED", "Job entrypoint command failed with exit code 143, last available logs", True),
        ("AppFailed", "FAILED", "Job supervisor actor died: The actor died because its node has died.", True),
        ("AppFailed", "RUNNING", "Submitter completed but Ray job not found in RayCluster.", True),
        ("SubmissionFailed", "RUNNING", "Job submission has failed. Reason: BackoffLimitExceeded.", True),
        ("JobStatusCheckTimeoutExceeded", "RUNNING", "Job status checks have been failing since", True),
        ("JobStatusCheckTimeoutExceeded", "", "Job status checks have been failing since", False),
        ("AppFailed", "FAILED", "Job entrypoint command failed with exit code 3, last available logs", False),
        ("", "STOPPED", "Job was intentionally stopped.", False),
    ],
)
def test_a_job_whose_head_was_taken_away_is_told_from_one_that_failed_or_was_stopped(reason, job, message, evicted):
    ended = state(jobDeploymentStatus="Failed", jobStatus=job, reason=reason, message=message)
    assert (ended.phase, ended.evicted) == ("failed", evicted)
