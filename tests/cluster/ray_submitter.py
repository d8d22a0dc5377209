"""Plays KubeRay for one RayJob: gives a local Ray its pods' environment and mounts, and submits its entrypoint.

It runs in a mount namespace of its own, so that the manifest's paths can be used as they stand.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from hopperline.kubernetes.manifests import pods_of
from hopperline.launchers.local_ray import local_ray


def main(volume, objects):
    *settings, rayjob = objects
    data = {item["metadata"]["name"]: item["data"] for item in settings}
    subprocess.run(["mount", "-t", "tmpfs", "none", "/mnt"], check=True)
    _, head, worker = (pod["spec"] for pod in pods_of(rayjob))

    sources = {source["name"]: source for source in head["volumes"]}
    for mount in head["containers"][0]["volumeMounts"]:
        source, place = sources[mount["name"]], Path(mount["mountPath"])
        if "persistentVolumeClaim" in source:
            place.mkdir()
            subprocess.run(["mount", "--bind", volume, place], check=True)
        elif "configMap" in source:
            place.mkdir()
            for name, text in data[source["configMap"]["name"]].items():
                (place / name).write_text(text)

    # The one node is both head and worker. The optional Secrets are absent.
    for container in (head["containers"][0], worker["containers"][0]):
        for source in container["envFrom"]:
            os.environ.update(data[source["configMapRef"]["name"]] if "configMapRef" in source else {})
        os.environ.update({item["name"]: item["value"] for item in container["env"] if "value" in item})
    os.environ["RAY_AUTH_MODE"] = rayjob["spec"]["rayClusterSpec"]["authOptions"]["mode"]
    os.environ["RAY_AUTH_TOKEN"] = os.urandom(16).hex()

    with local_ray() as ray:
        without_token = os.environ | {"RAY_AUTH_TOKEN": "wrong"}
        listing = ["ray", "job", "list", "--address", ray.dashboard_url]
        assert subprocess.run(listing, env=without_token, capture_output=True).returncode != 0
        # The submitter's own commands, through its shell.
        address = f"--address {ray.dashboard_url}"
        healthy = f"b'success' in urllib.request.urlopen('{ray.dashboard_url}/api/gcs_healthz', timeout=10).read()"
        script = (
            f'until python -c "import urllib.request; exit(not {healthy})" >/dev/null 2>&1 ; do sleep 2 ; done ; '
            f"ray job submit {address} --submission-id test --no-wait -- {rayjob['spec']['entrypoint']} ; "
            f"ray job logs {address} --follow test ; ray job status {address} test"
        )
        subprocess.run(["bash", "-ce", "--", script], check=True)


if __name__ == "__main__":
    main(sys.argv[1], json.load(sys.stdin))
