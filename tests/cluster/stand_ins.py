"""What the tests play themselves: the storage provisioner, nodes that only declare capacity, and KubeRay's operator."""

import copy

from hopperline.kubernetes.manifests import pods_of


def volume(name, path):
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name},
        "spec": {
            "accessModes": ["ReadWriteMany"],
            "capacity": {"storage": "4Ti"},
            "storageClassName": "shared-files",
            "claimRef": {"namespace": name, "name": "hopperline"},
            "hostPath": {"path": str(path)},
        },
    }


def taint(owner):
    """It serves as its own toleration."""
    return {"key": "owner", "value": owner, "effect": "NoSchedule"}


def node(name, pool, owner, **capacity):
    capacity = {"cpu": "96", "memory": "1800Gi", "pods": "110", **capacity}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, "pool": pool}},
        "spec": {"taints": [taint(owner)]},
        "status": {"capacity": capacity, "allocatable": capacity},
    }


def ray_pods(rayjob):
    """The submitter, the head and each worker, with the label and the owner that the operator gives them."""
    name = rayjob["metadata"]["name"]
    submitter, head, *groups = pods_of(rayjob)
    counts = [group["replicas"] for group in rayjob["spec"]["rayClusterSpec"]["workerGroupSpecs"]]
    workers = [pod for pod, count in zip(groups, counts, strict=True) for _ in range(count)]
    owner = {"apiVersion": "ray.io/v1", "kind": "RayJob", "name": name, "uid": rayjob["metadata"]["uid"]}
    pods = {}
    for role, pod in {
        "submitter": submitter,
        "head": head,
        **{f"worker-{n}": w for n, w in enumerate(workers)},
    }.items():
        pods[role] = pod = copy.deepcopy(pod)
        pod["metadata"] |= {"name": f"{name}-{role}", "namespace": rayjob["metadata"]["namespace"]}
        pod["metadata"]["ownerReferences"] = [owner | {"blockOwnerDeletion": True}]
        if role != "submitter":
            pod["metadata"]["labels"]["ray.io/node-type"] = role.partition("-")[0]
    return pods


def claimed_folder(namespace, name, path):
    """Another volume, and its claim."""
    made = volume(namespace, path)
    made["metadata"]["name"] = made["spec"]["claimRef"]["name"] = name
    wanted = {"accessModes": ["ReadWriteMany"], "storageClassName": "shared-files", "volumeName": name}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name, "namespace": namespace}}
    return made, claim | {"spec": wanted | {"resources": {"requests": {"storage": "1Gi"}}}}
