"""What runs inside Ray: the wrapper around each worker's work, and the mailbox that links it to the driver."""

import logging
import os
import sys
import threading
import traceback
import uuid
import warnings
from collections.abc import Callable
from typing import Any

import ray
import ray.train
import torch
from ray.train.torch.config import (
    TorchConfig,
    _set_torch_distributed_env_vars,
    _setup_torch_process_group,
    _TorchBackend,
)

from hopperline.console import log
from hopperline.data.parallel import cores
from hopperline.errors import HopperlineError, RestartableError, Terminated
from hopperline.launchers.local_ray import RENDEZVOUS


class _OneMachineBackend(_TorchBackend):
    def on_start(self, worker_group: Any, config: Any) -> None:
        worker_group.execute(_set_torch_distributed_env_vars)
        options = {"backend": config.backend, "world_size": len(worker_group), "timeout_s": config.timeout_s}
        store = f"file://{os.environ[RENDEZVOUS]}/{uuid.uuid4().hex}"
        ray.get(
            [
                worker_group.execute_single_async(
                    rank, _setup_torch_process_group, world_rank=rank, init_method=store, **options
                )
                for rank in range(len(worker_group))
            ]
        )


class OneMachineConfig(TorchConfig):
    """Workers meet through a file. torch's TCP store listens on every interface, and asks DNS about each client."""

    @property
    def backend_cls(self) -> type:
        return _OneMachineBackend


class Mailbox:
    """Ray's own forwarding of output merges like lines, and can lose the last ones. This loses none."""

    def __init__(self) -> None:
        self._lines: list[tuple[int, str]] = []
        self._outcomes: dict[int, Any] = {}
        self._aborted = False

    def write(self, level: int, line: str) -> None:
        self._lines.append((level, line))

    def finish(self, rank: int, outcome: Any) -> None:
        self._outcomes[rank] = outcome

    def collect(self) -> tuple[list[tuple[int, str]], dict[int, Any]]:
        lines, self._lines = self._lines, []
        return lines, self._outcomes

    def abort(self) -> None:
        self._aborted = True

    def aborted(self) -> bool:
        return self._aborted


class _ToDriver(logging.Handler):
    def __init__(self, mailbox: Any) -> None:
        super().__init__()
        self._mailbox = mailbox

    def emit(self, record: logging.LogRecord) -> None:
        ray.get(self._mailbox.write.remote(record.levelno, record.getMessage()))


def work_on_ray(work: Callable[[], Any], mailbox: Any) -> None:
    """Posts the result or the error, and returns either way: the driver decides what follows."""
    warnings.simplefilter("ignore", FutureWarning)  # DeepSpeed earns one from torch on every collective call
    if not ray.get_gpu_ids():
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # a recipe for CPUs stays on them, whatever the node has
    context = ray.train.get_context()
    rank = context.get_world_rank()
    # Ray Train would print every library's INFO records, with a traceback for each that it cannot write as JSON.
    logging.basicConfig(level=logging.WARNING, force=True)
    log.handlers[:], log.propagate = [_ToDriver(mailbox)], False
    log.setLevel(logging.INFO)
    place = f"on {ray.util.get_node_ip_address()}{''.join(f', GPU {gpu}' for gpu in ray.get_gpu_ids())}"
    log.info("worker %d is process %d %s", rank, os.getpid(), place)
    log.setLevel(logging.INFO if rank == 0 else logging.WARNING)
    torch.set_num_threads(max(1, cores() // context.get_local_world_size()))  # Ray would leave it one

    done = threading.Event()
    threading.Thread(target=_obey_abort, args=(mailbox, done), daemon=True).start()
    outcome: Any
    try:
        result = work()
        outcome = result if rank == 0 else None
    except (HopperlineError, Terminated) as error:
        outcome = error
    except Exception as error:  # often only the sign that another worker is gone
        traceback.print_exc(file=sys.stderr)
        outcome = RestartableError(f"Worker {rank} failed with {type(error).__name__}: {error}")
    finally:
        done.set()
    ray.get(mailbox.finish.remote(rank, outcome))


def _obey_abort(mailbox: Any, done: threading.Event) -> None:
    """Nothing can interrupt a rank that waits in a collective call, so it leaves from another thread."""
    while not done.wait(1):
        try:
            if not ray.get(mailbox.aborted.remote()):
                continue
        except ray.exceptions.RayError:  # the driver has gone
            pass
        os._exit(1)
