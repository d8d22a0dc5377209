"""The variables that the manifests take: the cluster's facts from env_vars, and the job's shape from a recipe."""

import json
import math
import re
import shlex
from collections.abc import Iterable, Mapping
from contextlib import chdir, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import StrictInt, StrictStr, TypeAdapter, ValidationError

from hopperline import RELEASE
from hopperline.domains.registry import with_domain
from hopperline.errors import InputError
from hopperline.kubernetes.volume import as_pods_see
from hopperline.recipe import Recipe
from hopperline.recipe.loading import IN_RELEASE, load_recipe, released_recipes

Variables = dict[str, str]
_REQUEST = "RECIPE_REQUEST"
# The anchors are those of a RayJob's first group of workers.
_REMAINDER_GROUP = (
    "- {groupName: remainder, replicas: 1, minReplicas: 1, maxReplicas: 1, rayStartParams: {}, template: "
    "{metadata: *worker-metadata, spec: {<<: *worker, containers: "
    '[{<<: *container, resources: {limits: {<<: *limits, nvidia.com/gpu: "%d"}}}]}}}'
)


@dataclass(frozen=True)
class _Text:
    """envsubst quotes nothing, so a pattern also keeps a value from being read as YAML or as shell."""

    pattern: str
    wanted: str

    def accepts(self, value: str) -> bool:
        return re.fullmatch(self.pattern, value, re.ASCII) is not None


@dataclass(frozen=True)
class _Json:
    shape: Any
    wanted: str

    def accepts(self, value: str) -> bool:
        try:
            TypeAdapter(self.shape).validate_json(value)
        except ValidationError:
            return False
        return value.isprintable()


_NAME = _Text(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", "a name of lower-case letters, digits and hyphens")
_DOTTED_NAME = _Text(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?", "a name of lower-case letters, digits, dots and hyphens")
_IMAGE = _Text(
    r"[a-z0-9][\w.:/-]*(:(?!latest$)\w[\w.-]*|@sha256:[0-9a-f]{64})",
    "an image with a digest, or with a tag other than `latest`",
)
_CPUS = _Text(r"(?=.*[1-9])(\d+(\.\d+)?|\d+m)", "a number of CPUs, such as 4 or 500m")
_BYTES = _Text(r"(?=.*[1-9])\d+(\.\d+)?[MGTP]i?", "a size with its unit, such as 16Gi")
_OPTIONS = _Text(r"[\w ./=-]*", "options made of letters, digits, spaces and . / = - _")
_STRINGS = _Json(dict[str, StrictStr], 'a JSON object of strings, on one line, such as {"key": "value"} or {}')
_OBJECTS = _Json(list[dict[str, Any]], 'a JSON list of objects, on one line, such as [{"name": "value"}] or []')

FACTS: Mapping[str, _Text | _Json] = {
    # KubeRay allows a RayJob's name 47 characters, and the longest ending is "-preflight".
    "RUN": _Text(
        r"[a-z]([a-z0-9-]{0,35}[a-z0-9])?", "at most 37 lower-case letters, digits and hyphens, with a letter first"
    ),
    "IMAGE": _IMAGE,
    "CPU_IMAGE": _IMAGE,
    "PULL_SECRETS": _OBJECTS,
    "NAMESPACE": _NAME,
    "KUBERAY_NAMESPACE": _NAME,
    "POD_SECURITY": _Text("restricted|baseline|privileged", "restricted, baseline or privileged"),
    "USER_ID": _Text(r"[1-9]\d{0,9}", "a user's number, and not root's"),
    "PVC": _DOTTED_NAME,
    "STORAGE_CLASS": _DOTTED_NAME,
    "STORAGE_SIZE": _BYTES,
    "WORKER_CPUS": _CPUS,
    "WORKER_MEMORY": _BYTES,
    "GPU_NODE_SELECTOR": _STRINGS,
    "GPU_TOLERATIONS": _OBJECTS,
    "JOB_CPUS": _CPUS,
    "JOB_MEMORY": _BYTES,
    "CPU_NODE_SELECTOR": _STRINGS,
    "CPU_TOLERATIONS": _OBJECTS,
    "JOB_LABELS": _STRINGS,
    "RUN_OPTIONS": _OPTIONS,
    "PREFLIGHT_OPTIONS": _OPTIONS,
    "SERVE_MODEL": _Text(r"\w[\w./-]*", "a folder within the work folder, such as 07-eval/best"),
    "FABRIC_RESOURCES": _Json(dict[str, StrictInt | StrictStr], 'a JSON object, on one line, such as {"rdma/ib": 8}'),
    "FABRIC_ANNOTATIONS": _STRINGS,
    "FABRIC_NODE_SELECTOR": _STRINGS,
    "FABRIC_VOLUME": _Json(dict[str, dict[str, Any]], 'a volume\'s source in JSON, such as {"emptyDir": {}}'),
    "FABRIC_ENV": _STRINGS,
}


def read_facts(environment: Mapping[str, str], names: Iterable[str] = FACTS) -> Variables:
    """Reports every missing or malformed value at once."""
    facts = {name: environment.get(name, "") for name in names}
    if not facts.keys() & environment.keys():
        raise InputError("The cluster's settings are not in the environment. Run `source env_vars` first.")
    faults = [
        f"\n  {name} is {repr(value) if value else 'missing'}. It must be {FACTS[name].wanted}."
        for name, value in facts.items()
        if not FACTS[name].accepts(value)
    ]
    if faults:
        raise InputError(f"Mend these in env_vars, and source it again:{''.join(faults)}")
    return facts


@dataclass(frozen=True)
class RecipeRequest:
    """How the recipe was asked for. It is exported too, so that `submit` reads the file as it is by then."""

    name: str
    overrides: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    folder: str = ""

    @classmethod
    def sourced(cls, environment: Mapping[str, str]) -> "RecipeRequest":
        try:
            return TypeAdapter(cls).validate_json(environment.get(_REQUEST, ""))
        except ValidationError:
            raise InputError("No recipe is in the environment. Run `source env_vars`, or pass --recipe.") from None

    def with_overrides(self, overrides: Iterable[str]) -> "RecipeRequest":
        return replace(self, overrides=(*self.overrides, *overrides))

    def resolve(self, release: str = RELEASE) -> Recipe:
        with chdir(self.folder or "."):
            return as_pods_see(with_domain(load_recipe(self.name, self.overrides, self.sources, release))[0])

    def _for_pods(self, recipe: Recipe) -> dict[str, Any]:
        """Only a pod can see which release began the work folder, so it gets the recipe as each would resolve it."""
        values, earlier = recipe.model_dump(), {}
        for release in released_recipes():
            with suppress(InputError):  # the user's own changes may suit only today's recipe
                then = self.resolve(release).model_dump()
                if changed := {table: value for table, value in then.items() if value != values[table]}:
                    earlier[release] = changed
        return values | ({IN_RELEASE: earlier} if earlier else {})

    def variables(self) -> Variables:
        recipe = self.resolve()
        shape = {**_pods("CPT", recipe, recipe.cpt.workers), **_pods("GRPO", recipe, recipe.grpo.processes)}
        shape |= {
            "EVAL_GPUS": min(recipe.eval.tensor_parallel, recipe.cluster.gpus_per_node),
            "EVAL_TENSOR_PARALLEL": recipe.eval.tensor_parallel,  # for copies of release 0.1's serve.yaml
            "SERVE_GPUS": min(recipe.serving_size, recipe.cluster.gpus_per_node),
            "SERVE_TENSOR_PARALLEL": recipe.serving_size,
            "SERVE_CPUS": 4 * recipe.serving_size,
            "SERVE_MEMORY": f"{24 * recipe.serving_size}Gi",
            "PREFLIGHT_PODS": recipe.cluster.nodes,
            "PREFLIGHT_GPUS": recipe.cluster.gpus_per_node,
            # Twice as long as `submit` waits, so that it can first say why the pods have not started.
            "START_SECONDS": math.ceil(2 * 60 * recipe.cluster.wait_minutes),
        }
        return {name: str(value) for name, value in shape.items()} | {
            "RECIPE_TOML": _yaml_string(tomli_w.dumps(self._for_pods(recipe)))
        }

    def exports(self) -> str:
        variables = self.variables()
        variables["ENVSUBST_VARS"] = " ".join(f"${name}" for name in (*FACTS, *variables))
        variables[_REQUEST] = json.dumps(asdict(replace(self, folder=str(Path.cwd()))))
        return "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())


def _pods(stage: str, recipe: Recipe, processes: int) -> dict[str, int | str]:
    """Whole nodes first, so that a tensor-parallel server finds its GPUs in one pod."""
    gpus = min(processes, recipe.cluster.gpus_per_node)
    pods, remainder = divmod(processes, gpus) if gpus else (min(processes, recipe.cluster.nodes), 0)
    return {
        f"{stage}_PODS": pods,
        f"{stage}_GPUS": gpus,
        # Left out when it is empty, since Kueue before 0.18.5 cannot ask for a group of no pods.
        f"{stage}_REMAINDER_GROUP": _REMAINDER_GROUP % remainder if remainder else "",
        # For copies of release 0.1's manifests.
        f"{stage}_REMAINDER_PODS": min(remainder, 1),
        f"{stage}_REMAINDER_GPUS": remainder,
    }


def _yaml_string(text: str) -> str:
    """One line of ASCII. JSON's own escapes would not do: YAML refuses its surrogate pairs."""
    quoted = json.dumps(text, ensure_ascii=False)
    return re.sub(r"[^ -~]", lambda match: f"\\U{ord(match[0]):08x}", quoted)
