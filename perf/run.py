"""Runs each benchmark beside its baseline, and merges the ratios into runs/perf.json."""

import argparse
import importlib
import json
from pathlib import Path

import race

# A benchmark is a context manager of its own name in one of these modules. It sets up, and gives a `race.Race`.
MODULES = {
    "grpo_step": "training",
    "grpo_short": "training",
    "overlap": "overlap",
    "cpt": "training",
    "data_prep": "data_prep",
    "reward": "reward",
    "reward_pool": "reward",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(MODULES)}; all by default")
    parser.add_argument("--rounds", type=int, help="in place of each benchmark's own number")
    parser.add_argument("--out", type=Path, default=Path("runs/perf.json"))
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in MODULES]:
        parser.error(f"there is no benchmark {unknown[0]}. Choose from {', '.join(MODULES)}")
    if options.rounds is not None and options.rounds < 1:
        parser.error("--rounds must be at least 1")
    try:
        results = dict(json.loads(options.out.read_text())) if options.out.exists() else {}
    except (TypeError, ValueError):
        parser.error(f"{options.out} does not hold earlier results. Remove it, or choose another --out")
    options.out.parent.mkdir(parents=True, exist_ok=True)
    for name in options.names or MODULES:
        with getattr(importlib.import_module(MODULES[name]), name)() as contest:
            results[name] = race.run(contest, options.rounds)
        print(race.line(name, results[name]), flush=True)
        options.out.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
