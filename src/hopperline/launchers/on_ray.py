"""The launcher for many workers: Ray Train, and an actor for each server."""

import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from hopperline.console import log, start_logging
from hopperline.data.parallel import join_ray
from hopperline.errors import HopperlineError, RestartableError
from hopperline.inference.vllm_spec import ServerSpec
from hopperline.launchers.interface import InProcess, Launcher
from hopperline.launchers.local_ray import RENDEZVOUS, local_ray
from hopperline.launchers.server_process import ServerProcess, WatchedServer, watch_server
from hopperline.recipe import Cluster, Recipe
from hopperline.rollout.prefetcher import run_in_background

T = TypeVar("T")

# GPUs decide the placement. A little CPU keeps work off a head node that offers none.
_CPU = 0.1
_GRACE_SECONDS = 5
_ABORT_SECONDS = 45


class _ServerActor(ServerProcess):
    def __init__(self, spec: ServerSpec) -> None:
        import ray

        super().__init__(spec.command, spec.environment, ray.util.get_node_ip_address())

    def gpus(self) -> list[Any]:
        import ray

        return ray.get_gpu_ids()


class OnRay:
    """Joins the Ray that RAY_ADDRESS names, or starts a local one. Neither happens until a stage needs it."""

    def __init__(self, cluster: Cluster, lifetime: ExitStack, storage: Path) -> None:
        self._cluster, self._lifetime, self._storage = cluster, lifetime, storage
        self._ray: Any = None

    def _connect(self) -> Any:
        if self._ray is None and os.environ.get("RAY_ADDRESS"):
            self._ray = self._lifetime.enter_context(join_ray())
        elif self._ray is None:
            log.info("Starting Ray on this machine")
            on_sigterm = signal.getsignal(signal.SIGTERM)
            self._lifetime.enter_context(local_ray())
            signal.signal(signal.SIGTERM, on_sigterm)  # Ray installs one that exits without saving
            self._ray = sys.modules["ray"]
        return self._ray

    def _gpus(self, count: int) -> int:
        return count if self._cluster.gpus_per_node else 0

    def _wait_for(self, processes: int, with_gpus: bool = True) -> None:
        """Waits for free resources, and gives up in the end. Ray itself would wait for ever."""
        wanted = {"CPU": _CPU * processes, "GPU": self._gpus(processes) * with_gpus}
        patience = self._cluster.wait_minutes * 60 if "RAY_ADDRESS" in os.environ else _ABORT_SECONDS
        deadline, told = time.monotonic() + patience, False
        while True:
            free = self._ray.available_resources()
            if not (
                short := [
                    f"{n:g} {kind}, has {free.get(kind, 0):g} free"
                    for kind, n in wanted.items()
                    if free.get(kind, 0) < n - 1e-6
                ]
            ):
                return
            if time.monotonic() > deadline:
                raise HopperlineError(
                    f"Ray lacks resources: the stage needs {'; '.join(short)}. Check the nodes against the recipe's "
                    "[cluster], or raise cluster.wait_minutes."
                )
            if not told:
                log.info("Waiting for Ray's nodes: the stage needs %s", "; ".join(short))
                told = True
            time.sleep(1)

    @contextmanager
    def serve(self, spec: ServerSpec) -> Iterator[WatchedServer]:
        """An actor's GPUs are on one node, and it holds them before any worker is placed, so none is shared."""
        ray = self._connect()
        self._wait_for(spec.gpus)
        actor = ray.remote(_ServerActor).options(num_cpus=_CPU, num_gpus=self._gpus(spec.gpus)).remote(spec)

        def ask(method: Any, seconds: float = _ABORT_SECONDS) -> Any:
            try:
                return ray.get(method.remote(), timeout=seconds)
            except ray.exceptions.GetTimeoutError:
                raise RestartableError(f"The {spec.name} server's actor got no node, or stopped answering.") from None
            except ray.exceptions.RayError as error:
                raise RestartableError(f"The {spec.name} server's actor was lost: {error}") from None

        try:
            url, pid = ask(actor.describe, self._cluster.wait_minutes * 60)
            gpus = "".join(f", GPU {gpu}" for gpu in ask(actor.gpus))
            log.info("%s is starting at %s, as process %d%s", spec.name, url, pid, gpus)
            with watch_server(spec.name, url, partial(ask, actor.poll)) as server:
                yield server
        finally:
            with suppress(RestartableError):
                ask(actor.stop)
            ray.kill(actor)

    def run(self, work: Callable[[], T], workers: int, server: WatchedServer | None = None) -> T:
        ray = self._connect()
        from hopperline.launchers.ray_worker import Mailbox, work_on_ray

        self._wait_for(workers)
        here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        mailbox = ray.remote(Mailbox).options(num_cpus=0, label_selector=here).remote()
        trainer = self.trainer(lambda: work_on_ray(work, mailbox), workers)
        fitted = run_in_background(trainer.fit)
        outcomes: dict[int, Any] = {}

        def relay() -> None:
            lines, posted = ray.get(mailbox.collect.remote())
            outcomes.update(posted)
            for level, line in lines:
                log.log(level, "%s", line)

        def wait(seconds: float) -> None:
            deadline = time.monotonic() + seconds
            while not fitted.done() and time.monotonic() < deadline:
                time.sleep(0.1)
            relay()

        try:
            while not fitted.done() and not _errors(outcomes):
                wait(0.3)
                if server:
                    server.check()
            wait(_GRACE_SECONDS)  # after an alarm they all end by themselves; after one rank's error they do not
            lost = fitted.exception() if fitted.done() else None
        finally:
            ray.get(mailbox.abort.remote())
            wait(_ABORT_SECONDS)
            ray.kill(mailbox)
        if final := [error for error in _errors(outcomes) if not isinstance(error, RestartableError)]:
            raise final[0]
        if lost:
            failures = getattr(lost, "worker_failures", None) or {"": lost}
            causes = (f"Worker {rank} was lost: {_last_line(cause)}" for rank, cause in failures.items())
            raise RestartableError("\n".join(causes))
        if errors := _errors(outcomes):
            raise errors[0]
        return outcomes[0]

    def start(self, work: Callable[[], T]) -> Callable[[], T]:
        """A cluster's head is small, and offers Ray no CPU. So the work goes to a worker's pod."""
        if "RAY_ADDRESS" not in os.environ:
            result = work()
            return lambda: result
        ray = self._connect()
        self._wait_for(1, with_gpus=False)
        task = ray.remote(_outcome_of).options(num_cpus=_CPU, max_retries=self._cluster.max_restarts).remote(work)

        def wait() -> T:
            try:
                outcome = ray.get(task)
            except ray.exceptions.RayTaskError as error:
                raise error.cause from error
            except ray.exceptions.RayError as error:
                raise RestartableError(f"A task on Ray was lost: {_last_line(error)}") from None
            if isinstance(outcome, HopperlineError):
                raise outcome
            return outcome

        return wait

    def trainer(self, function: Callable[[], None], workers: int) -> Any:
        """Ray Train's own restarts stay off: a restart must include the vLLM server, which it knows nothing of."""
        from ray.train import FailureConfig, LoggingConfig, RunConfig, ScalingConfig
        from ray.train.torch import TorchConfig, TorchTrainer

        from hopperline.launchers.ray_worker import OneMachineConfig

        # The first garbles `datasets`, which captures what it prints. The second restarts on its own terms.
        os.environ.update(RAY_TRAIN_ENABLE_PRINT_PATCH="0", RAY_TRAIN_ENABLE_PREEMPTION_WATCHER="0")
        gpus = self._gpus(1)
        return TorchTrainer(
            function,
            scaling_config=ScalingConfig(
                num_workers=workers,
                use_gpu=bool(gpus),
                resources_per_worker={"CPU": _CPU, "GPU": gpus},
                placement_strategy="PACK",
            ),
            # Offloaded weights are on the CPU, where NCCL cannot reach. The timeout leaves the first word on a stall
            # to the watchdog, and lets ranks wait for a server to start.
            torch_config=(OneMachineConfig if RENDEZVOUS in os.environ else TorchConfig)(
                backend="cuda:nccl,cpu:gloo" if gpus else "gloo",
                timeout_s=int(60 * (self._cluster.stall_minutes + self._cluster.wait_minutes)),
            ),
            run_config=RunConfig(
                storage_path=self._lifetime.enter_context(
                    tempfile.TemporaryDirectory(prefix=".ray-", dir=self._storage, ignore_cleanup_errors=True)
                ),
                logging_config=LoggingConfig(log_level="CRITICAL"),  # the driver says what failed, and once
                failure_config=FailureConfig(max_failures=0, controller_failure_limit=3),
            ),
        )


def _outcome_of(work: Callable[[], T]) -> T | HopperlineError:
    start_logging()
    try:
        return work()
    except HopperlineError as error:
        return error


def _errors(outcomes: dict[int, Any]) -> list[BaseException]:
    return [outcome for outcome in outcomes.values() if isinstance(outcome, BaseException)]


def _last_line(error: BaseException) -> str:
    return str(getattr(error, "health_check_failure", error)).strip().rpartition("\n")[2][:400]


def choose_launcher(recipe: Recipe, lifetime: ExitStack, storage: Path, workers: int = 1) -> Launcher:
    on_ray = recipe.needs_ray or workers > 1 or "RAY_ADDRESS" in os.environ
    return OnRay(recipe.cluster, lifetime, storage) if on_ray else InProcess()
