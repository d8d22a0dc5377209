"""The problems that ship with the package: one step of arithmetic, in each of the five languages."""

import tomllib
from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from hopperline.domains.language.detection import LANGUAGES
from hopperline.records import seeded_uniform

_NAMES = ("Anna", "Clara", "Eva", "Laura", "Maria", "Nina", "Sara")


@cache
def _texts() -> dict[str, dict[str, list[str]]]:
    return tomllib.loads(Path(__file__).with_name("sample.toml").read_text(encoding="utf-8"))


def reply(shape: str, language: str, **values: object) -> str:
    _, reasoning, answer = (text.format(**values) for text in _texts()[shape][language])
    return f"<think>{reasoning}</think>{answer}"


def problems() -> Iterator[dict[str, Any]]:
    for x, y in product(range(2, 13), range(2, 10)):
        shapes = {
            "sum": (x, y, x + y),
            "difference": (x + y, y, x),
            "product": (x, y, x * y),
            "quotient": (x * y, y, x),
        }
        for shape, (a, b, c) in shapes.items():
            group = f"{shape} of {a} and {b}"
            name = _NAMES[int(seeded_uniform(0, "name", group) * len(_NAMES))]
            for language in LANGUAGES:
                things = _texts()["things"][language]
                values = {
                    "a": a,
                    "b": b,
                    "c": c,
                    "name": name,
                    "things": things[int(seeded_uniform(0, group) * len(things))],
                }
                yield {
                    "question": _texts()[shape][language][0].format(**values),
                    "language": language,
                    "answer": c,
                    "reference": reply(shape, language, **values),
                    "group": group,
                }
