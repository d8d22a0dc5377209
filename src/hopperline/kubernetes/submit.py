"""`hopperline submit`: the chosen stages, one after another."""

import hashlib
import json
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from urllib.parse import urlsplit

from hopperline.console import log
from hopperline.errors import HopperlineError, InputError
from hopperline.kubernetes import volume
from hopperline.kubernetes.api import Api, Refused
from hopperline.kubernetes.diagnosis import State
from hopperline.kubernetes.jobs import StageJob
from hopperline.kubernetes.manifests import FILES, PREFLIGHT, Object, pods_of, render
from hopperline.kubernetes.variables import Variables
from hopperline.pipeline import STAGES
from hopperline.workdir.layout import READS

_DIGEST = "hopperline/manifest"


class StageFailed(HopperlineError):
    def __init__(self, message: str, exit_code: int) -> None:
        super().__init__(message)
        self.exit_code = exit_code


def submit(jobs: Sequence[StageJob], variables: Variables, wait_minutes: float, *, dry_run: bool) -> None:
    # What the last stage would be refused for is found now, and not after a day of training.
    require_shared_objects(jobs[0].api, variables)
    _require_environment(jobs, tomllib.loads(render(FILES["grpo"], variables)[0]["data"]["recipe.toml"]))
    manifests = [_add_digest(render(FILES[job.stage_name], variables)) for job in jobs]
    for job, objects in zip(jobs, manifests, strict=True):
        _dry_run(job, objects)
    started: set[str] = set()
    for job, objects in zip(jobs, manifests, strict=True):
        action, why = _decide(job, objects, started)
        if action != "skip" and job.stage:
            started.add(job.stage.folder)
        if dry_run:
            print(f"{job.stage_name:<12}accepted; would {action}, since {why}")
        elif action == "skip":
            log.info("%s: skipped, since %s", job.name, why)
        else:
            log.info("%s: %sing, since %s", job.name, action, why)
            if action == "start":
                job.remove()
                for item in objects:
                    job.api.create(item)
            _require_finished(job, job.follow(wait_minutes))


def _apply_command(file: str) -> str:
    return f'envsubst "$ENVSUBST_VARS" < kubernetes/{file}.yaml | kubectl apply -f -'


def _require_environment(jobs: Sequence[StageJob], recipe: Object) -> None:
    api, service = jobs[0].api, volume.service_of(recipe["domain"])
    plays = any(job.stage_name in (PREFLIGHT, "grpo", "eval") for job in jobs)
    if plays and urlsplit(recipe["environment"]["url"]).hostname == service and not api.get("Service", service):
        raise InputError(
            f"The namespace {api.namespace} has no Service {service}. Create it: {_apply_command(recipe['domain'])}"
        )


def require_shared_objects(api: Api, variables: Variables) -> None:
    for kind, name, file in (
        ("ServiceAccount", "hopperline", "service-account"),
        ("PersistentVolumeClaim", variables["PVC"], "volume"),
    ):
        if not api.get(kind, name):
            raise InputError(f"The namespace {api.namespace} has no {kind} {name}. Create it: {_apply_command(file)}")
    with suppress(Refused):  # policies are often the administrators' alone to read
        if not api.get("NetworkPolicy", "hopperline-closed"):
            log.warning(
                "No network policy keeps other pods from Ray and vLLM. Create it: %s", _apply_command("network-policy")
            )


def _add_digest(objects: list[Object]) -> list[Object]:
    metadata = objects[-1]["metadata"]
    digest = hashlib.sha256(json.dumps(objects, sort_keys=True).encode()).hexdigest()
    metadata["annotations"] = metadata.get("annotations", {}) | {_DIGEST: digest}
    return objects


def _dry_run(job: StageJob, objects: list[Object]) -> None:
    for item in (*objects, *pods_of(objects[-1])):
        try:
            job.api.create(item, dry_run=True)
        except Refused as error:
            if "exceeded quota" in str(error):
                log.warning("%s may have to wait. %s", job.name, error)
            # A name is found taken only after validation. And a user may start jobs with no right to create pods.
            elif error.status != 409 and not (item["kind"] == "Pod" and "cannot create resource" in str(error)):
                raise InputError(f"{FILES[job.stage_name]} cannot run. {error}") from None


def _decide(job: StageJob, objects: list[Object], started: set[str]) -> tuple[str, str]:
    """Starting a stage needlessly costs only time: its receipt on the volume has the last word."""
    if not (workload := job.workload()):
        return "start", "it has no job"
    state, changed = job.state(), _changed_table(job, objects[0])
    if state.phase in ("failed", "stuck"):
        return "start", "it failed before"
    if state.phase == "running" and changed:
        raise InputError(
            f"{job.name} is running with a recipe that differs in {changed}. Run `hopperline cancel "
            f"{job.stage_name}` first, or choose another RUN."
        )
    if changed:
        return "start", f"the recipe differs in {changed}"
    if state.phase == "running":
        return "attach", "it is running"
    if state.active:
        wanted = objects[-1]["metadata"]["annotations"][_DIGEST]
        same = workload["metadata"].get("annotations", {}).get(_DIGEST, wanted) == wanted
        return ("attach", f"it is {state.phase}") if same else ("start", "env_vars changed while it waited")
    if not job.stage:
        return "start", "it checks the cluster as it is now"
    for stage in STAGES:
        if stage.folder in READS[job.stage.folder]:
            earlier = StageJob(job.api, job.run, stage.name).workload()
            if stage.folder in started or (earlier and _created(earlier) > _created(workload)):
                return "start", f"{stage.name} has run since"
    return "skip", f"its {job.kind} has finished"


def _created(workload: Object) -> str:
    return workload["metadata"]["creationTimestamp"]


def _changed_table(job: StageJob, wanted: Object) -> str | None:
    """The first of the stage's own recipe keys and tables that is not as its job has it."""
    applied = job.api.get("ConfigMap", job.name) or {"data": {"recipe.toml": ""}}
    recipes = [tomllib.loads(settings["data"]["recipe.toml"]) for settings in (applied, wanted)]
    for key in job.stage.keys if job.stage else recipes[1]:
        was, now = (reduce(lambda table, part: table.get(part, {}), key.split("."), recipe) for recipe in recipes)
        if was != now:
            return key
    return None


def _require_finished(job: StageJob, state: State) -> None:
    if state.phase == "finished":
        log.info("%s: finished", job.name)
    elif state.phase == "absent":
        raise HopperlineError(f"{job.name} was deleted before it finished. Submit it again to continue.")
    elif state.active:
        raise HopperlineError(
            f"{job.name} has not started: {state.detail}\nIt is still on the cluster. Submit again once that is "
            "mended, or run `hopperline cancel`."
        )
    else:
        kept = volume.log_file(job.run, job.stage_name)
        raise StageFailed(f"{job.name} failed: {state.detail}\nThe volume keeps its log, as {kept}", state.exit_code)
