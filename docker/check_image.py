"""The GPU image's last step. The base image may change its Python, or put another NCCL over the one that is pinned."""

import sys
from importlib import import_module, metadata
from pathlib import Path

PYTHON = (3, 12)  # the one that `make image-requirements` resolves for
MODULES = ("cpt", "sft", "grpo")


def faults(requirements: str, python: tuple[int, int] = PYTHON) -> list[str]:
    found = [f"Python is {sys.version.split()[0]}, and the pins are for {python}"] * (sys.version_info[:2] != python)
    for name, _, pin in (line.partition("==") for line in requirements.splitlines() if not line.startswith("#")):
        if "nccl" in name or name in ("ray", "torch", "vllm"):
            installed = {each.version.partition("+")[0] for each in metadata.distributions(name=name)}
            if installed != {pin}:
                found.append(f"{name} is pinned to {pin}, and the image has {', '.join(installed) or 'none'}")
    return found


if __name__ == "__main__":
    if wrong := faults((Path(__file__).parents[1] / "image-requirements.txt").read_text()):
        sys.exit("\n".join(wrong))
    for module in MODULES:
        import_module(f"hopperline.train.{module}")
