"""An ordered, streaming map over this machine's cores or a Ray cluster's. The results are the same on either."""

import os
import pickle
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

import psutil

from hopperline.errors import HopperlineError

A = TypeVar("A")
B = TypeVar("B")
_Pool = tuple[Callable[[Any], Callable[[], Any]], Callable[[], int]]
"""`submit(item)`, which returns a call that waits for the result, and `width()`, which gives the number of cores."""
CGROUP = Path("/sys/fs/cgroup")
_work: Callable[[Any], Any]
_unpickle = lru_cache(maxsize=1)(pickle.loads)


def ordered_map(
    work: Callable[[A], B], items: Iterable[A], cores: int, ahead: int = 3, alone_seconds: float = 0
) -> Iterator[B]:
    """Like `map`, on the Ray that RAY_ADDRESS names, or else in `cores` processes. A lone item is done right here.

    `work`, the items and the results must pickle. `work` reaches each process once, so let it carry what is large.
    At most `ahead` items for each core are under way or waiting to be yielded: raise it if their costs are uneven.
    No process is started until the work has taken `alone_seconds` here. That suits items that are all quick.
    """
    items, address = iter(items), os.environ.get("RAY_ADDRESS")
    if alone_seconds and not address:
        for item in items:
            began = time.monotonic()
            result = work(item)
            alone_seconds -= time.monotonic() - began
            yield result
            if alone_seconds <= 0:
                break
    first = list(islice(items, 2))
    if len(first) < 2 or (cores == 1 and not address):
        yield from map(work, chain(first, items))
        return
    with _on_ray(work) if address else in_processes(work, cores) as (submit, width):
        waiting: deque[Callable[[], B]] = deque()
        for item in chain(first, items):
            waiting.append(submit(item))
            while len(waiting) >= ahead * width():
                yield waiting.popleft()()
        while waiting:
            yield waiting.popleft()()


def batches(items: Iterable[A], weigh: Callable[[A], int], weight: int) -> Iterator[list[A]]:
    """Runs of items that weigh about this much together, so that handing one over costs little beside its work."""
    batch: list[A] = []
    total = 0
    for item in items:
        batch.append(item)
        if (total := total + weigh(item)) >= weight:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def cores() -> int:
    """How many cores this process may use. A pod sees all of its node's, and can use only its quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroup v2, and v1
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((CGROUP / name).read_text() for name in files).split())
            return max(1, min(count, quota // period)) if quota > 0 else count
    return count


def free_memory() -> int:
    """The bytes that this process may still take. A pod sees all of its node's, and can use only up to its limit."""
    free = psutil.virtual_memory().available
    for limit, usage, names in (
        ("memory.max", "memory.stat", ("anon", "shmem")),  # cgroup v2, and v1
        ("memory/memory.limit_in_bytes", "memory/memory.stat", ("total_rss", "total_shmem")),
    ):
        with suppress(OSError, ValueError):
            used = dict(line.split() for line in (CGROUP / usage).read_text().splitlines())
            free = min(free, int((CGROUP / limit).read_text()) - sum(int(used.get(name, 0)) for name in names))
    return free


def share_cores() -> None:
    """Call before torch is imported. Its threads would spin while they wait for one that another program holds up."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "2000")  # more is a little quicker alone, and far slower in company
    if cores() < (os.cpu_count() or 1):
        os.environ.setdefault("OMP_NUM_THREADS", str(cores()))


def no_proxy_with(host: str) -> str:
    """A value for `no_proxy`. Ray's and TRL's clients obey `http_proxy`, and no proxy can reach a pod's address."""
    own = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    return "*" if own == "*" else ",".join(filter(None, [own, host]))


def _start_worker(work: Callable[[Any], Any], parent: int) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _do_work(item: Any) -> Any:
    return _work(item)


def _do_pickled_work(work: bytes, item: Any) -> Any:
    """Ray would unpickle the work again for each item, and it can hold every copybook of a source."""
    return _unpickle(work)(item)


@contextmanager
def in_processes(work: Callable[[Any], Any], count: int) -> Iterator[_Pool]:
    import loky

    environment = {"OMP_NUM_THREADS": "1", "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}  # a large program is no leak
    pool = loky.ProcessPoolExecutor(count, initializer=_start_worker, initargs=(work, os.getpid()), env=environment)

    def unless_lost(call: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return call(*arguments)
        except loky.BrokenProcessPool:
            raise HopperlineError(
                "A worker process was lost. If it ran out of memory, allow more, or fewer cores."
            ) from None

    try:
        yield lambda item: partial(unless_lost, unless_lost(pool.submit, _do_work, item).result), lambda: count
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def join_ray() -> Iterator[Any]:
    """The `ray` module, connected to the Ray that RAY_ADDRESS names."""
    try:
        import ray
    except ImportError:
        raise HopperlineError("RAY_ADDRESS is set, and Ray is missing: pip install 'hopperline[cluster]'") from None
    with ExitStack() as lifetime:
        if not ray.is_initialized():
            address, on_sigterm = os.environ["RAY_ADDRESS"], signal.getsignal(signal.SIGTERM)
            try:
                direct = {"no_proxy": no_proxy_with(f"127.0.0.1,{ray.util.get_node_ip_address()}")}
                proxied = any(name.lower() == "http_proxy" for name in os.environ)
                ray.init(address, logging_level="WARNING", runtime_env={"env_vars": direct} if proxied else None)
            except ConnectionError as error:
                raise HopperlineError(f"No Ray answers at RAY_ADDRESS, {address}: {error}") from None
            lifetime.callback(ray.shutdown)
            signal.signal(signal.SIGTERM, on_sigterm)  # Ray installs one that exits without saving
        yield ray


@contextmanager
def _on_ray(work: Callable[[Any], Any]) -> Iterator[_Pool]:
    """Tasks, not actors: Ray repeats those of a lost node, and gives them to nodes that join later."""
    with join_ray() as ray:
        task, shared = ray.remote(num_cpus=1)(_do_pickled_work), ray.put(ray.cloudpickle.dumps(work))
        try:
            yield (
                lambda item: partial(ray.get, task.remote(shared, item)),
                lambda: max(1, int(ray.cluster_resources().get("CPU", 0))),
            )
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except ray.exceptions.RayError as error:
            raise HopperlineError(f"A task on Ray was lost: {str(error).strip().splitlines()[-1]}") from None


@contextmanager
def set_environment(values: Mapping[str, str]) -> Iterator[None]:
    """Sets variables for a while, for libraries and for the processes that they start."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
