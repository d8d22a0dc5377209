"""Puts a shape into words."""

import random
from collections.abc import Sequence

from hopperline.domains.cobol.tasks.program.spec import Part, Shape, Terms, parts


def write_request(
    shape: Shape, terms: Terms, example: str, output: Sequence[str], rng: random.Random, held_out: bool
) -> str:
    blanks = vars(terms) | {
        "organization": shape.organization,
        "surcharges": ", ".join(f"{code} {percent}%" for code, percent in terms.rates.items()),
        "input": f"```\n{example}```",
        "output": "\n".join(["```", *output, "```"]),
    }

    def say(*chosen: Part) -> list[str]:
        wordings = (part.words[-1] if held_out else rng.choice(part.words[:-1]) for part in chosen if part.words)
        return [wording.format_map(blanks) for wording in wordings]

    frame = parts()["frame"]
    steps = say(*map(shape.part, ("skip", "amount", "stop")))
    paragraphs = [
        " ".join(say(frame["opening"], shape.part("channel"))),
        " ".join(say(shape.part("layout"), frame["values"])),
        "\n".join([*say(frame["steps"]), *(f"{number}. {step}" for number, step in enumerate(steps, 1))]),
        " ".join(say(shape.part("report"), shape.part("style"), frame["total"], frame["numbers"])),
        *say(frame["example"]),
    ]
    return "\n\n".join(paragraphs)
