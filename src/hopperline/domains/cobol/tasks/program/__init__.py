"""`program`: a whole program from a requirement, which is composed from parts."""

import random
from collections.abc import Iterator

from hopperline.domains.cobol.syntax.statements import has_statement
from hopperline.domains.cobol.syntax.tokens import tokenise
from hopperline.domains.cobol.tasks.base import CobolTaskSet, score_verdict
from hopperline.domains.cobol.tasks.coboleval.answers import as_free
from hopperline.domains.cobol.tasks.exercise import NEW, SEEN, mark_shape
from hopperline.domains.cobol.tasks.program.batches import draw_batches, encode
from hopperline.domains.cobol.tasks.program.judging import ProgramTask, ProgramTest, find_program, judge_program
from hopperline.domains.cobol.tasks.program.oracle import expected_lines
from hopperline.domains.cobol.tasks.program.reference import write_reference
from hopperline.domains.cobol.tasks.program.request import write_request
from hopperline.domains.cobol.tasks.program.spec import draw_shape, draw_terms
from hopperline.domains.interface import Domain, Split
from hopperline.records import Origin, Score

KIND = "program"


class Programs(CobolTaskSet[ProgramTask]):
    kind = KIND
    row = ProgramTask
    from_sources = False
    default_with_requests = True

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain)
        self.is_default_suite &= self.recipe.benchmarks.programs > 0

    def build(self, split: Split) -> Iterator[ProgramTask]:
        return (draw_task(split.name, number, self.recipe.seed) for number in range(1, split.limits.programs + 1))

    def score(self, task: ProgramTask, completion: str) -> Score:
        program = find_program(completion)
        verdict = judge_program(task, program, self.domain.sandbox)
        idle = not has_statement(tokenise(as_free(program)))
        return score_verdict(self, verdict, verdict.credit, float(not verdict.errors), idle, program)


def draw_task(side: str, number: int, seed: int) -> ProgramTask:
    """On the validation side, every second task has a shape that training never has."""
    rng, held_out = random.Random(f"{KIND} {seed} {side} {number}"), side == "val"
    mark, shape = NEW if held_out and number % 2 else SEEN, draw_shape(rng)
    while mark_shape(shape.logic, seed) != mark:
        shape = draw_shape(rng)
    terms, batches = draw_batches(shape, draw_terms(rng, held_out), rng)
    expected = {name: expected_lines(shape, terms, records) for name, records in batches.items()}
    # What can be written without reading the input earns no partial credit.
    known = (expected["the example"], expected["no records"])
    example = encode(shape, batches["the example"], readable=True)
    request = write_request(shape, terms, example, expected["the example"], rng, held_out)
    return ProgramTask(
        id=f"{KIND}:{side}:{number}",
        domain="cobol",
        kind=KIND,
        prompt=[{"role": "user", "content": request}],
        reference=write_reference(shape, terms),
        origin=Origin(source="programs", path=shape.report, name=shape.name),
        marks=[mark],
        format="free",
        files=(terms.file, "report.txt") if shape.channel == "file" else None,
        tests=[
            ProgramTest(name=name, input=encode(shape, batches[name]), expected=lines, counts=lines not in known)
            for name, lines in expected.items()
        ],
    )
