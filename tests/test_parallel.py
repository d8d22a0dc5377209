import operator
import os
import signal
import time
from itertools import count, islice

import psutil
import pytest

from hopperline.corpus.parallel import batches, ordered_map
from hopperline.errors import HopperlineError


def test_results_come_in_order_from_other_processes_and_the_input_is_read_only_a_little_ahead():
    taken = count()
    results = ordered_map(operator.neg, taken, cores=2, ahead=3)
    assert list(islice(results, 50)) == [-number for number in range(50)]
    assert next(taken) <= 56
    assert len(set(ordered_map(operator.call, [os.getpid] * 20, cores=2)) - {os.getpid()}) == 2


def test_an_error_in_a_worker_is_raised_here_and_busy_workers_are_ended():
    before = psutil.Process().children()
    with pytest.raises(TypeError, match="str"):
        list(ordered_map(time.sleep, ["soon", 600], cores=2))
    assert psutil.Process().children() == before


def test_a_killed_worker_is_an_error_and_not_a_hang():
    with pytest.raises(HopperlineError, match="out of memory"):
        list(ordered_map(signal.raise_signal, [signal.SIGKILL] * 9, cores=2))


def test_batches_keep_every_item_in_order():
    assert list(batches([1, 2, 9, 1, 1], int, 3)) == [[1, 2], [9], [1, 1]]
