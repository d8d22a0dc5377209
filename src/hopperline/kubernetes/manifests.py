"""Renders the manifests as `envsubst "$ENVSUBST_VARS"` does."""

from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import Any

import yaml

from hopperline.pipeline import STAGES

Object = dict[str, Any]

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the manifests. An editable install reads those of its checkout.
_ROOT = _PACKAGE / "manifests" if (_PACKAGE / "manifests").is_dir() else _PACKAGE.parents[1]

PREFLIGHT = "preflight"
PIPELINE, PIPELINE_FILE = "pipeline", "kubernetes/pipeline.yaml"
"""The job that submits the others, under `submit --detach`."""
BROWSE = "kubernetes/browse.yaml"
FETCH = "fetch"
_STAGE_FILES = [(each.name, f"{each.folder}/{next((_ROOT / each.folder).glob('*job.yaml')).name}") for each in STAGES]
_FIRST_ON_GPUS = next(number for number, stage in enumerate(STAGES) if stage.trains)
FILES = {
    PREFLIGHT: "kubernetes/preflight.yaml",
    **dict(_STAGE_FILES[:_FIRST_ON_GPUS]),
    FETCH: "kubernetes/fetch.yaml",
    **dict(_STAGE_FILES[_FIRST_ON_GPUS:]),
}
"""Each job's manifest, in the order of running."""


def render(file: str, variables: Mapping[str, str]) -> list[Object]:
    return list(yaml.safe_load_all(Template((_ROOT / file).read_text()).safe_substitute(variables)))


def kind_of(stage: str) -> str:
    return "Job" if stage in (PIPELINE, FETCH) or FILES[stage].endswith("/job.yaml") else "RayJob"


def pods_of(workload: Object) -> list[Object]:
    """A Pod for each template, since a workload is accepted even when its pods would be refused."""
    spec = workload["spec"]
    if cluster := spec.get("rayClusterSpec"):
        groups = [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]
        templates = [spec["submitterPodTemplate"], *(group["template"] for group in groups)]
    else:
        templates = [spec["template"]]
    named = {"generateName": f"{workload['metadata']['name']}-"}
    return [
        {"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"] | named, "spec": template["spec"]}
        for template in templates
    ]
