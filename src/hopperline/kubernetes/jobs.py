"""One stage of one run on the cluster: its state, its output, and its end."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from math import inf

from hopperline.console import log, printable
from hopperline.errors import HopperlineError, InputError
from hopperline.kubernetes import volume
from hopperline.kubernetes.api import POLL_SECONDS, Api, Refused, Unreachable
from hopperline.kubernetes.diagnosis import State, diagnose, diagnose_queue, output_pods
from hopperline.kubernetes.manifests import FETCH, FILES, PIPELINE, PREFLIGHT, Object, kind_of
from hopperline.kubernetes.variables import read_facts
from hopperline.pipeline import STAGES, choose_stages
from hopperline.stages import Stage
from hopperline.workdir.locks import LOCKS
from hopperline.workdir.receipts import CHECKPOINTS, STOP

_OUTAGE_SECONDS = 600
STEP_LINE = re.compile(r"(\w+ step \d+/\d+)  .*  left (\S+)")
_LINES_TO_FIND_A_STEP = 200
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# $1 is the lock, $2 the request to stop, and $3 the checkpoints.
# The request is renewed each time, since a driver that is still starting removes it.
_ASK_TO_STOP = """
if [ -e "$1" ] && ! flock -sn "$1" true; then
  test ! -d "${2%/*}" || touch "$2"
  echo running
elif [ -d "$3" ]; then
  ls -v "$3"
fi
"""


@dataclass
class StageJob:
    api: Api
    run: str
    stage_name: str
    _lines_seen: dict[str, list[str]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.run}-{self.stage_name}"

    @property
    def kind(self) -> str:
        return kind_of(self.stage_name)

    @property
    def stage(self) -> Stage | None:
        """None for the preflight, the pipeline and the job that fetches."""
        return next((stage for stage in STAGES if stage.name == self.stage_name), None)

    def workload(self) -> Object | None:
        workload = self.api.get(self.kind, self.name)
        if workload and workload["metadata"].get("labels", {}).get("hopperline/run") != self.run:
            raise InputError(f"The {self.kind} {self.name} is not this run's. Choose another RUN.")
        return workload

    def _owned(self, kind: str) -> list[Object]:
        return self.api.find(kind, labelSelector=f"hopperline/run={self.run},hopperline/stage={self.stage_name}")

    def state(self) -> State:
        if not (workload := self.workload()):
            return State("absent")
        state = diagnose(workload, self._owned("Pod"), self.api.find("Event", fieldSelector="type=Warning"))
        if state.phase == "queued":
            with suppress(Refused):  # there may be no Kueue, or no right to ask it
                uid = workload["metadata"]["uid"]
                return diagnose_queue(self.api.find("Workload", labelSelector=f"kueue.x-k8s.io/job-uid={uid}")) or state
        return state

    def progress(self) -> str:
        """The last step that the output tells of, and the time that was then left."""
        for pod in output_pods(self._owned("Pod"))[-1:]:
            with suppress(Unreachable, Refused):
                text = self.api.log(pod["metadata"]["name"], last=_LINES_TO_FIND_A_STEP).decode(errors="replace")
                for step, left in STEP_LINE.findall(text)[-1:]:
                    return f"{step}, about {left} left"
        return ""

    def print_new_output(self) -> None:
        """Asks again and again, since a connection that is held open does not last the days that training does."""
        for pod in output_pods(self._owned("Pod")):
            if pod["status"]["phase"] == "Pending":
                continue
            seen = self._lines_seen.get(uid := pod["metadata"]["uid"], [])
            try:
                text = self.api.log(pod["metadata"]["name"], _shortly_before(seen[-1]) if seen else None)
            except Unreachable:  # its node is gone, and the job's state will say so
                continue
            lines = [line for line in text.decode(errors="replace").split("\n")[:-1] if line[:4].isdigit()]
            known = set(seen)
            for line in lines:
                if line not in known:
                    shown = line.partition(" ")[2].rstrip("\r").rpartition("\r")[2]
                    print(printable(_COLOUR.sub("", shown)), flush=True)
            self._lines_seen[uid] = lines or seen

    def follow(self, wait_minutes: float = inf, queue_minutes: float = inf, *, until_running: bool = False) -> State:
        """Prints the output until the job ends, is stuck, or has waited too long for its pods or in a queue."""
        told, answered = State("absent"), time.monotonic()
        waiting_since = answered
        while True:
            try:
                state = self.state()
                self.print_new_output()
                answered = time.monotonic()
            except Unreachable as error:
                if time.monotonic() - answered > _OUTAGE_SECONDS:
                    raise
                log.warning("%s. Trying again.", error)
                time.sleep(5 * POLL_SECONDS)
                continue
            if state.phase != told.phase:
                waiting_since = answered
            patience = 60 * {"waiting": wait_minutes, "queued": queue_minutes}.get(state.phase, inf)
            if not state.active or state.phase == "stuck" or answered - waiting_since > patience:
                return state
            if until_running and state.phase == "running":
                return state
            if state != told:
                log.info("%s: %s%s", self.name, state.phase, f": {state.detail}" if state.detail else "")
                told = state
            time.sleep(POLL_SECONDS)

    def remove(self) -> None:
        self.api.delete(self.kind, self.name)
        for settings in self._owned("ConfigMap"):
            self.api.delete("ConfigMap", settings["metadata"]["name"])

    def cancel(self) -> None:
        if self.stage and self.stage.trains and self._head():
            self._mark_cancelled()
            self._save_checkpoint(self.stage.folder)
        self.remove()
        again = "--detach" if self.stage_name == PIPELINE else self.stage_name
        log.info("%s: cancelled. `hopperline submit %s` continues it.", self.name, again)

    def _mark_cancelled(self) -> None:
        """The driver ends just as it does when it is evicted, and a `submit` elsewhere would start it again."""
        if not self.api.get("ConfigMap", name := f"{self.name}-cancel"):
            labels = {"hopperline/run": self.run, "hopperline/stage": self.stage_name}
            self.api.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": labels}})

    def is_cancelled(self) -> bool:
        """In this order, since `cancel` removes its mark only after the job."""
        is_marked = any(each["metadata"]["name"] == f"{self.name}-cancel" for each in self._owned("ConfigMap"))
        return is_marked or not (workload := self.workload()) or "deletionTimestamp" in workload["metadata"]

    def _save_checkpoint(self, folder: str) -> None:
        workdir = volume.workdir(self.run)
        paths = (workdir / LOCKS / folder, workdir / folder / STOP, workdir / folder / CHECKPOINTS)
        log.info("%s: waiting for a checkpoint, which comes at the end of the step", self.name)
        deadline = time.monotonic() + volume.GRACE_SECONDS
        while head := self._head():
            if time.monotonic() > deadline:
                log.warning(
                    "%s: no step ended in %d minutes, so it is ended as it is", self.name, volume.GRACE_SECONDS // 60
                )
                break
            try:
                answer = self.api.shell(head, _ASK_TO_STOP, paths).decode().split()
            except HopperlineError:
                time.sleep(POLL_SECONDS)
                if self._head():  # or else it ended, with the driver, between the two calls
                    raise
                break
            if answer != ["running"]:
                log.info("%s: stopped, %s", self.name, f"and has {answer[-1]}" if answer else "with no checkpoint")
                break
            time.sleep(POLL_SECONDS)

    def _head(self) -> Object | None:
        pods = (pod for pod in self._owned("Pod") if pod["metadata"]["labels"].get("ray.io/node-type") == "head")
        return next((pod for pod in pods if pod["status"]["phase"] == "Running"), None)


def stage_jobs(environment: Mapping[str, str], names: list[str]) -> list[StageJob]:
    """The named jobs in order, or with no name every one, the pipeline and the preflight included."""
    stages, every = [name for name in names if name not in (PIPELINE, PREFLIGHT, FETCH)], (PIPELINE, *FILES)
    chosen = {*names, *(stage.name for stage in choose_stages(stages) if stages)} or set(every)
    facts = read_facts(environment, ("RUN", "NAMESPACE"))
    api = Api(facts["NAMESPACE"])
    return [StageJob(api, facts["RUN"], name) for name in every if name in chosen]


def _shortly_before(line: str) -> str | None:
    """Standard output and standard error are stamped apart, so a log's times are only nearly in order."""
    with suppress(ValueError):
        return (datetime.fromisoformat(line.partition(" ")[0]) - timedelta(seconds=2)).isoformat(timespec="seconds")
    return None
