"""`hopperline submit --detach`: a Job on the cluster carries out the plan, so the user's machine may go away."""

from pathlib import Path

from pydantic import TypeAdapter

from hopperline.console import log
from hopperline.errors import HopperlineError, InputError, Terminated
from hopperline.kubernetes.api import Api, Refused, Unreachable
from hopperline.kubernetes.jobs import StageJob
from hopperline.kubernetes.manifests import PIPELINE, PIPELINE_FILE, PREFLIGHT, Object, render
from hopperline.kubernetes.submit import Plan, StageFailed, carry_out, describe, require_accepted
from hopperline.kubernetes.variables import Variables

_PLAN = TypeAdapter(Plan)
_TRY_AGAIN = 75  # sysexits' temporary failure, after which the Job starts another pod


def detach(api: Api, plan: Plan, variables: Variables, *, dry_run: bool) -> None:
    """Returns once the pod runs, since until then nothing would tell the user that it cannot."""
    if PREFLIGHT in plan.manifests:
        raise InputError("The preflight is for you to read. Run `hopperline submit preflight` without --detach.")
    pipeline, objects = StageJob(api, plan.run, PIPELINE), _objects(plan, variables)
    require_accepted(pipeline, PIPELINE_FILE, objects)
    for line in describe(api, plan):  # it also refuses a plan that a running stage contradicts
        print(line)
    if dry_run:
        return
    pipeline.remove()
    for item in objects:
        try:
            api.create(item)
        except Refused as error:
            if error.status != 409:
                raise
            api.delete(item["kind"], pipeline.name)  # the account and its rights, from an earlier time
            api.create(item)
    state = pipeline.follow(plan.wait_minutes, plan.wait_minutes, until_running=True)
    if state.phase not in ("running", "finished"):
        raise HopperlineError(f"{pipeline.name} is {state.phase}: {state.detail}")
    log.info("%s goes on by itself. See `hopperline status`, or `hopperline logs pipeline --follow`.", pipeline.name)


def _objects(plan: Plan, variables: Variables) -> list[Object]:
    account, *others = render(PIPELINE_FILE, variables)
    settings = {
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": account["metadata"], "immutable": True,
        "data": {"plan.json": _PLAN.dump_json(plan).decode()},
    }  # fmt: skip
    return [settings, account, *others]


def carry_out_file(path: Path) -> None:
    """What the Job's pod runs. Its exit code says whether another pod should try."""
    plan = _PLAN.validate_json(path.read_bytes())
    try:
        carry_out(Api(plan.namespace), plan)
    except Unreachable as error:
        raise StageFailed(str(error), _TRY_AGAIN) from None
    except StageFailed as error:
        if error.exit_code == Terminated.exit_code:
            error.exit_code = HopperlineError.exit_code
        raise
