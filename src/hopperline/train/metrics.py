"""metrics.jsonl, and the log line that says the same."""

import json
import math
from pathlib import Path
from typing import Any

from hopperline.workdir.files import atomic_file

Metrics = dict[str, Any]
METRICS = "metrics.jsonl"
SFT_METRICS = "warm_metrics.jsonl"

_SHOWN = {
    "pass_rate": ".3f",
    "kl": ".4f",
    "length": ".0f",
    "zero_variance": ".2f",
    "logprob_gap": ".1e",
    "stale_gap": ".1e",
    "loss": ".4f",
    "val_loss": ".4f",
    "val_reward": ".3f",
    "val_pass_rate": ".3f",
    "grad_norm": ".3g",
    "tokens_per_second": ".0f",
    "flop_utilisation": ".2f",
}


class MetricsFile:
    def __init__(self, folder: Path, name: str = METRICS) -> None:
        self._path = folder / name

    def read(self) -> list[Metrics]:
        """A last line that a kill cut short is left out."""
        lines = self._path.read_bytes().split(b"\n")[:-1] if self._path.exists() else []
        return [json.loads(line) for line in lines]

    def rewind(self, step: int) -> list[Metrics]:
        """Forgets the steps after a checkpoint, since they will be trained again, and returns the rest."""
        rows = [row for row in self.read() if row["step"] <= step]
        with atomic_file(self._path) as file:
            file.writelines(map(_encode, rows))
        return rows

    def append(self, row: Metrics) -> None:
        with self._path.open("ab") as file:
            file.write(_encode(row))


def _encode(row: Metrics) -> bytes:
    """JSON has no NaN."""
    finite = {
        key: None if isinstance(value, float) and not math.isfinite(value) else value for key, value in row.items()
    }
    return json.dumps(finite).encode() + b"\n"


def log_line(name: str, row: Metrics, steps: int) -> str:
    words = [f"{name} step {row['step']}/{steps}"]
    if "reward" in row:
        words += [f"{part} {value:.3f}" for part, value in {"reward": row["reward"], **row["rewards"]}.items()]
    words += [f"{key} {row[key]:{style}}" for key, style in _SHOWN.items() if row.get(key) is not None]
    words += [f"peak_memory {row['peak_memory_gb']:.1f}GB", f"time {row['seconds']:.1f}s"]
    if times := row.get("times"):
        words.append(f"({', '.join(f'{seconds:.1f} {part}' for part, seconds in times.items())})")
    return "  ".join(words)
