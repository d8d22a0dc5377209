"""Keeps track of the processes and sockets of a run."""

import contextlib
import ipaddress
import re
import threading

import psutil

from driving import log_of, started, wait_for


class Run:
    def __init__(self, workdir, process):
        self.workdir, self.process = workdir, process
        self.descendants, self.addresses = set(), set()

    @property
    def log(self):
        return log_of(self.workdir).read_text()

    def look(self):
        with contextlib.suppress(psutil.Error):
            self.descendants.update(psutil.Process(self.process.pid).children(recursive=True))
        pids = {self.process.pid, *(process.pid for process in self.descendants)}
        for connection in psutil.net_connections():
            if connection.pid in pids:
                self.addresses.update(end.ip for end in (connection.laddr, connection.raddr) if end)

    def beyond_loopback(self):
        return {text for text in self.addresses if not ipaddress.ip_address(text.removeprefix("::ffff:")).is_loopback}

    def wait_for(self, pattern, count=1, seconds=900):
        """The last match in the log, once there are `count` of them."""
        wait_for(lambda: len(re.findall(pattern, self.log)) >= count, self.process, seconds)
        return re.findall(pattern, self.log)[-1]

    def signal(self, pattern, number):
        """Sends it to the process whose id the log gave last, which must be one of this run's."""
        self.look()
        pid = int(self.wait_for(pattern))
        next(process for process in self.descendants if process.pid == pid).send_signal(number)

    def finish(self, code):
        """Also proves that no process is left behind."""
        assert self.process.wait(1500) == code, self.log[-6000:]
        _, alive = psutil.wait_procs(self.descendants, timeout=90)
        assert [process.cmdline() for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []


@contextlib.contextmanager
def watched(workdir, *arguments, recipe="smoke-distributed", **options):
    with started(workdir, *arguments, recipe=recipe, **options) as process:
        run, done = Run(workdir, process), threading.Event()

        def keep_looking():
            while not done.wait(2):
                run.look()

        looker = threading.Thread(target=keep_looking)
        looker.start()
        try:
            yield run
        finally:
            done.set()
            looker.join()
