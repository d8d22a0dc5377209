"""Serves the last step's metrics to Prometheus, where the environment gives an address."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from hopperline.console import log
from hopperline.train.metrics import Metrics

_HOST, _PORT = "HOPPERLINE_METRICS_HOST", "HOPPERLINE_METRICS_PORT"
_PARTS = {"rewards": "reward_part", "times": "part_seconds"}


@contextmanager
def serve_metrics(run: str, job: str) -> Iterator[Callable[[Metrics], None]]:
    """Yields what to call with each step's row. A metric keeps its value until a row has it again."""
    if not (host := os.environ.get(_HOST)) or not (port := os.environ.get(_PORT)):
        yield lambda _: None
        return
    from prometheus_client import CollectorRegistry, Gauge, start_http_server

    registry, gauges = CollectorRegistry(), dict[str, Gauge]()

    def show(name: str, value: object, **labels: str) -> None:
        if isinstance(value, int | float):
            labels |= {"run": run, "model": job}
            if name not in gauges:
                gauges[name] = Gauge(f"hopperline_{name}", "Of the last step", list(labels), registry=registry)
            gauges[name].labels(**labels).set(value)

    def publish(row: Metrics) -> None:
        for key, value in row.items():
            show(key, value)
        for key, name in _PARTS.items():
            for part, value in row.get(key, {}).items():
                show(name, value, part=part)

    try:
        server, _ = start_http_server(int(port), host, registry)
    except (OSError, ValueError, OverflowError) as error:
        log.warning("Training goes on without serving metrics: %s=%s, %s=%s: %s", _HOST, host, _PORT, port, error)
        yield lambda _: None
        return
    with closing(server.socket):
        try:
            yield publish
        finally:
            server.shutdown()
