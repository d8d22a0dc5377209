"""`hopperline submit`: the chosen stages, one after another."""

import hashlib
import json
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from urllib.parse import urlsplit

from hopperline.console import log
from hopperline.errors import HopperlineError, InputError
from hopperline.kubernetes import volume
from hopperline.kubernetes.api import Api, Refused
from hopperline.kubernetes.diagnosis import State
from hopperline.kubernetes.jobs import StageJob
from hopperline.kubernetes.manifests import FILES, PIPELINE, PREFLIGHT, Object, pods_of, render
from hopperline.kubernetes.variables import Variables
from hopperline.pipeline import STAGES
from hopperline.recipe import Cluster
from hopperline.workdir.layout import READS

_DIGEST = "hopperline/manifest"


class StageFailed(HopperlineError):
    def __init__(self, message: str, exit_code: int) -> None:
        super().__init__(message)
        self.exit_code = exit_code


@dataclass(frozen=True)
class Plan:
    """All that carrying out the stages needs, here or in a pod."""

    run: str
    namespace: str
    manifests: dict[str, list[Object]]
    """By stage, in the order of running."""
    wait_minutes: float
    queue_minutes: float
    resubmissions: int
    """The most for one stage."""


def make_plan(jobs: Sequence[StageJob], variables: Variables, cluster: Cluster) -> Plan:
    """What the last stage would be refused for is found now, and not after a day of training."""
    if any(job.stage_name == PIPELINE for job in jobs):
        raise InputError("The pipeline is not a stage. `hopperline submit --detach` starts it.")
    require_shared_objects(jobs[0].api, variables)
    _require_environment(jobs, tomllib.loads(render(FILES["grpo"], variables)[0]["data"]["recipe.toml"]))
    manifests = {job.stage_name: _add_digest(render(FILES[job.stage_name], variables)) for job in jobs}
    for job in jobs:
        require_accepted(job, FILES[job.stage_name], manifests[job.stage_name])
    # The same command again would go back to that step, and drop all that had been trained since.
    resubmissions = 0 if "--resume-from" in variables["RUN_OPTIONS"] else cluster.max_restarts
    waits = cluster.wait_minutes, 60 * cluster.queue_hours
    return Plan(variables["RUN"], variables["NAMESPACE"], manifests, *waits, resubmissions)


def submit(api: Api, plan: Plan) -> None:
    if (pipeline := StageJob(api, plan.run, PIPELINE)).state().active:
        raise InputError(
            f"{pipeline.name} is already submitting this run's stages. See `hopperline logs pipeline --follow`, or "
            "take over after `hopperline cancel pipeline`, which leaves the stage running."
        )
    carry_out(api, plan)


def describe(api: Api, plan: Plan) -> Iterator[str]:
    return (f"{job.stage_name:<12}accepted; would {action}, since {why}" for job, action, why in _actions(api, plan))


def carry_out(api: Api, plan: Plan) -> None:
    for job, action, why in _actions(api, plan):
        if action == "skip":
            log.info("%s: skipped, since %s", job.name, why)
            continue
        log.info("%s: %sing, since %s", job.name, action, why)
        if action == "start":
            _start(job, plan)
        state = job.follow(plan.wait_minutes, plan.queue_minutes)
        for attempt in range(1, plan.resubmissions + 1):
            if not state.evicted or job.is_cancelled():
                break
            log.warning("%s was evicted, and is submitted again (%d of %d)", job.name, attempt, plan.resubmissions)
            _start(job, plan)
            state = job.follow(plan.wait_minutes, plan.queue_minutes)
        _require_finished(job, state)


def _actions(api: Api, plan: Plan) -> Iterator[tuple[StageJob, str, str]]:
    """Each is decided only when it is asked for."""
    started: set[str] = set()
    for name, objects in plan.manifests.items():
        action, why = _decide(job := StageJob(api, plan.run, name), objects, started)
        if action != "skip" and job.stage:
            started.add(job.stage.folder)
        yield job, action, why


def _start(job: StageJob, plan: Plan) -> None:
    job.remove()
    for item in plan.manifests[job.stage_name]:
        job.api.create(item)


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


def require_accepted(job: StageJob, file: str, objects: list[Object]) -> None:
    """Asks the API server, and changes nothing. It cannot judge what refers to an account or a role yet to be made."""
    for item in (*objects, *pods_of(objects[-1])):
        if job.stage_name == PIPELINE and item["kind"] in ("RoleBinding", "Pod"):
            continue
        try:
            job.api.create(item, dry_run=True)
        except Refused as error:
            if "exceeded quota" in str(error):
                log.warning("%s may have to wait. %s", job.name, error)
            # A name is found taken only after validation. And a user may start jobs with no right to create pods.
            elif error.status != 409 and not (item["kind"] == "Pod" and "cannot create resource" in str(error)):
                raise InputError(f"{file} cannot run. {error}") from None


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
    if job.stage_name == PREFLIGHT:
        return "start", "it checks the cluster as it is now"
    for stage in STAGES:
        if job.stage and stage.folder in READS[job.stage.folder]:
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
        limit = "cluster.queue_hours" if state.phase == "queued" else "cluster.wait_minutes"
        raise HopperlineError(
            f"{job.name} has not started: {state.detail}\nIt is still on the cluster. Submit again once that is "
            f"mended or {limit} is raised, or run `hopperline cancel`."
        )
    else:
        kept = volume.log_file(job.run, job.stage_name)
        raise StageFailed(f"{job.name} failed: {state.detail}\nThe volume keeps its log, as {kept}", state.exit_code)
