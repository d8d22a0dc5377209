import operator
import os
import pickle
import signal
import subprocess
import sys
import time
from functools import partial
from itertools import count, islice

import psutil
import pytest

from hopperline.data.parallel import _do_pickled_work, batches, ordered_map
from hopperline.errors import HopperlineError
from hopperline.stages import collect

from driving import CPU_STAGES, receipt, run, wait_for


def test_results_come_in_order_from_other_processes_and_the_input_is_read_only_a_little_ahead():
    taken = count()
    results = ordered_map(operator.neg, taken, cores=2, ahead=3)
    assert list(islice(results, 50)) == [-number for number in range(50)]
    assert next(taken) <= 56
    assert len(set(ordered_map(lambda _: time.sleep(0.1) or os.getpid(), range(20), cores=2)) - {os.getpid()}) == 2


def test_quick_work_starts_no_process_and_longer_work_moves_to_them_with_no_item_lost():
    def work(number):
        return time.sleep(0.02) or (number, os.getpid() == here)

    here = os.getpid()
    assert list(ordered_map(work, range(5), cores=2, alone_seconds=60)) == [(number, True) for number in range(5)]
    assert list(ordered_map(work, range(5), cores=2, alone_seconds=0.01)) == [(n, n == 0) for n in range(5)]


def test_a_command_imports_only_its_own_domain_and_a_worker_only_its_corpus():
    def imported(code):
        return subprocess.check_output([sys.executable, "-c", f"import sys; {code}; print(*sys.modules)"], text=True)

    command = imported("import hopperline.cli; hopperline.cli.resolve('smoke')").split()
    assert {"hopperline.domains.code", "hopperline.domains.wordle", "websockets"}.isdisjoint(command)
    worker = imported("import hopperline.stages.collect, hopperline.domains.cobol.corpus").split()
    assert {"hopperline.domains.cobol.mining", "httpx", "numpy"}.isdisjoint(worker)


def test_an_error_in_a_worker_is_raised_here_and_busy_workers_are_ended():
    list(ordered_map(abs, [1, 2], cores=2))  # loky's tracker of semaphores starts, and stays
    before = psutil.Process().children()
    with pytest.raises(TypeError, match="str"):
        list(ordered_map(time.sleep, ["soon", 600], cores=2))
    assert psutil.Process().children() == before


def test_a_killed_worker_is_an_error_and_not_a_hang():
    with pytest.raises(HopperlineError, match="out of memory"):
        list(ordered_map(signal.raise_signal, [signal.SIGKILL] * 9, cores=2))


def test_workers_end_when_their_parent_is_killed():
    code = "from hopperline.data.parallel import ordered_map; import time; list(ordered_map(time.sleep, [600] * 2, 2))"
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL) as parent:
        children = psutil.Process(parent.pid).children
        wait_for(lambda: sum("LokyProcess" in " ".join(each.cmdline()) for each in children()) == 2, parent)
        workers = children()
        parent.kill()
    psutil.wait_procs(workers, timeout=30)
    assert [each for each in workers if each.is_running() and each.status() != psutil.STATUS_ZOMBIE] == []


def test_a_worker_on_ray_unpickles_the_work_once_for_all_its_items():
    work = pickle.dumps(partial(next, iter(range(9))))
    assert [_do_pickled_work(work, None) for _ in range(3)] == [0, 1, 2]


def test_batches_keep_every_item_in_order():
    assert list(batches([1, 2, 9, 1, 1], int, 3)) == [[1, 2], [9], [1, 1]]


@pytest.mark.slow
def test_the_cpu_stages_write_the_same_files_on_one_core_on_two_and_on_ray(tmp_path, monkeypatch):
    from hopperline.launchers.local_ray import local_ray

    def written(name):
        run(tmp_path / name, *CPU_STAGES)
        return [receipt(tmp_path / name, path.name)["outputs"] for path in sorted((tmp_path / name).glob("0*"))]

    monkeypatch.setattr(collect, "BATCH_BYTES", 20_000)
    monkeypatch.setattr(collect, "_WORKERS_START", 1e-9)
    on_all = written("all")
    with local_ray() as ray, monkeypatch.context() as patch:
        patch.setenv("RAY_ADDRESS", ray.address)
        assert os.getpid() not in set(ordered_map(operator.call, [os.getpid] * 4, cores=1))
        assert written("ray") == on_all
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert written("one") == on_all
    finally:
        os.sched_setaffinity(0, allowed)
