"""The kinds that need a teacher, `write` and `explain`, and its tickets for `edit` and `repair`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from textwrap import dedent, indent

from hopperline.domains.cobol.answers import find_answer
from hopperline.domains.cobol.execution.judge import judge
from hopperline.domains.cobol.syntax.tokens import Unminable
from hopperline.domains.cobol.tasks.base import CobolTaskSet
from hopperline.domains.cobol.tasks.requests import RequestBuilder, RequestTask, RequestTaskSet
from hopperline.domains.cobol.tasks.scripts import paragraph_scripts
from hopperline.domains.interface import Domain, Split
from hopperline.domains.teacher import round_trip
from hopperline.domains.teacher.asking import Teacher
from hopperline.domains.teacher.kinds import ExplainKind, WriteKind, as_kind
from hopperline.domains.teacher.round_trip import Subject, Unusable
from hopperline.records import Task


class WriteTask(RequestTask):
    heading: str
    """The declarations, and the paragraph's header."""


class ExplainTask(WriteTask):
    code: str
    rewritten: str
    """What the teacher wrote from `reference`."""


class Write(WriteKind[WriteTask], RequestTaskSet[WriteTask]):
    row = WriteTask

    def from_listing(self, requests: RequestBuilder) -> Iterator[WriteTask]:
        """With no prompt yet. Mining is cached apart from the teacher's work."""
        if requests.builder.body_fits:
            for _, failures in requests.tried(["  CONTINUE.\n"], str, self.domain.sandbox):
                yield WriteTask(**requests.row("", "", "the whole paragraph", failures), heading=requests.heading())

    def undescribed(self, split: Split) -> Iterable[WriteTask]:
        return RequestTaskSet.build(self, split)

    def demonstration(self, task: WriteTask) -> str:
        return f"```cobol\n{task.reference}```"

    def scripts(self, tasks: Sequence[WriteTask], training: Iterable[Task]) -> dict[str, list[str]]:
        return paragraph_scripts(self, tasks, training)

    def subject(self, task: WriteTask) -> Subject:
        return Subject("cobol", f"the paragraph {task.paragraph}", task.heading, task.reference, self.judge_of(task))


class Explain(ExplainKind[ExplainTask], CobolTaskSet[ExplainTask]):
    row = ExplainTask
    writing = Write


def proposed_tasks(domain: Domain, split: Split, kind: str) -> Iterator[RequestTask]:
    """The teacher's tickets, for `edit` or `repair`. None without a teacher."""
    if not domain.recipe.teacher.url:
        return
    write = Write(domain)

    def propose(teacher: Teacher, task: WriteTask) -> tuple[str, str, list[int]]:
        failed: list[int] = []
        old, ticket = round_trip.propose(teacher, write.subject(task), kind, partial(_failing, write, task, failed))
        return old, ticket, failed

    for task, (old, ticket, failed) in write.teach(split, f"tickets for {kind}", propose):
        own = {"prompt": write.subject(task).to_change(old, ticket), "faulty": old, "counted": failed}
        yield RequestTask(**as_kind(task, kind) | own | {"change": "a teacher's ticket"})


def _failing(write: Write, task: WriteTask, failed: list[int], block: str) -> str:
    """Adds the tests that the block fails to `failed`. Its comments go, since they may point to the change."""
    body = find_answer(f"```cobol\n{block}```", "free", "paragraph", task.paragraph).text
    lines = (line.partition("*>")[0].rstrip() for line in body.splitlines() if not line.lstrip().startswith("*"))
    old, unpacked = indent(dedent("".join(f"{line}\n" for line in lines if line)), "  "), task.unpack()
    try:
        results = judge(unpacked, unpacked.harness.reader.read(old, "free"), write.domain.sandbox).results
    except Unminable:
        results = []
    failed += (number for number, (passed, _) in enumerate(results) if not passed)
    if not failed or not old:
        raise Unusable("no test notices the change" if results else "the old code does not compile")
    return old
