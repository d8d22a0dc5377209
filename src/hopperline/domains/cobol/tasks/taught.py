"""The kinds that need a teacher, `write` and `explain`, and its tickets for `edit` and `repair`."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from textwrap import dedent, indent
from typing import TypeVar

from hopperline.domains.answers import split_reasoning
from hopperline.domains.cobol.answers import find_answer
from hopperline.domains.cobol.execution.judge import judge
from hopperline.domains.cobol.syntax.tokens import Unminable
from hopperline.domains.cobol.tasks.base import CobolTaskSet
from hopperline.domains.cobol.tasks.requests import RequestBuilder, RequestTask, RequestTaskSet
from hopperline.domains.cobol.tasks.scripts import paragraph_scripts
from hopperline.domains.decontamination import find_contaminated
from hopperline.domains.interface import Domain, Split
from hopperline.domains.teacher import round_trip
from hopperline.domains.teacher.asking import Teacher, teacher_of
from hopperline.domains.teacher.round_trip import Subject, Unusable
from hopperline.records import Score, Task, seeded_uniform

T = TypeVar("T")


class WriteTask(RequestTask):
    heading: str
    """The declarations, and the paragraph's header."""


class ExplainTask(WriteTask):
    code: str
    rewritten: str
    """What the teacher wrote from `reference`."""


class Write(RequestTaskSet[WriteTask]):
    kind = "write"
    row = WriteTask

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain)
        self.is_default_suite = self.trains_by_default = bool(self.recipe.teacher.url)

    def from_listing(self, requests: RequestBuilder) -> Iterator[WriteTask]:
        """With no prompt yet. Mining is cached apart from the teacher's work."""
        if requests.builder.body_fits:
            for _, failures in requests.tried(["  CONTINUE.\n"], str, self.domain.sandbox):
                yield WriteTask(**requests.row("", "", "the whole paragraph", failures), heading=requests.heading())

    def build(self, split: Split) -> Iterator[WriteTask]:
        for task, (description, _) in self.described(split):
            yield task.model_copy(update={"prompt": self.subject(task).to_write(description)})

    def demonstration(self, task: WriteTask) -> str:
        return f"```cobol\n{task.reference}```"

    def scripts(self, tasks: Sequence[WriteTask], training: Iterable[Task]) -> dict[str, list[str]]:
        return paragraph_scripts(self, tasks, training)

    def subject(self, task: WriteTask) -> Subject:
        def passes(reply: str) -> bool:
            return bool(self.score(task, reply).passed)

        return Subject("cobol", f"the paragraph {task.paragraph}", task.heading, task.reference, passes)

    def described(self, split: Split) -> list[tuple[WriteTask, tuple[str, str]]]:
        if "described" not in split.shared:
            split.shared["described"] = self.teach(
                split, "descriptions", lambda teacher, task: round_trip.describe(teacher, self.subject(task))
            )
        return split.shared["described"]

    def teach(self, split: Split, label: str, work: Callable[[Teacher, WriteTask], T]) -> list[tuple[WriteTask, T]]:
        """Does `work` on each chosen paragraph, and counts why the rest is not kept."""
        teacher = teacher_of(self.recipe, "Each of the kinds write and explain")

        def attempt(task: WriteTask) -> T | Unusable:
            try:
                return work(teacher, task)
            except Unusable as why:
                return why

        tasks = self._paragraphs(split)
        done = list(zip(tasks, teacher.map(label, attempt, tasks), strict=True))
        tally = Counter(str(each) if isinstance(each, Unusable) else "kept" for _, each in done)
        split.counts.setdefault("teacher", {})[label] = {"kept": 0} | dict(tally)
        return [(task, each) for task, each in done if not isinstance(each, Unusable)]

    def _paragraphs(self, split: Split) -> list[WriteTask]:
        """None that also stands on the other side, so that nothing held out is shown on the way to training data."""
        if "paragraphs" not in split.shared:
            distinct = list({task.reference: task for task in super().build(split)}.values())
            leaking = find_contaminated(self.domain, split.workdir, distinct, split.other)
            distinct.sort(key=lambda task: seeded_uniform(self.recipe.seed, "teach", task.id))
            most = min(self.recipe.teacher.paragraphs, split.limits.max_tasks)
            split.shared["paragraphs"] = [task for task in distinct if task.id not in leaking][:most]
        return split.shared["paragraphs"]


class Explain(CobolTaskSet[ExplainTask]):
    kind = "explain"
    row = ExplainTask
    pool = "mined"
    shares_program = True

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain)
        self._write = Write(domain)
        self.is_default_suite = self.trains_by_default = self._write.is_default_suite

    def build(self, split: Split) -> Iterator[ExplainTask]:
        for task, (description, code) in self._write.described(split):
            own = {"prompt": self._write.subject(task).to_explain(), "reference": description}
            yield ExplainTask(**_as_kind(task, self.kind) | own, code=task.reference, rewritten=code)

    def score(self, task: ExplainTask, completion: str) -> Score:
        """An explanation is as good as the code that the teacher writes from it."""
        writing, description = _to_write(task), split_reasoning(completion)[1].strip()
        try:
            code = task.rewritten if description == task.reference else self._rewrite(writing, description)
        except Unusable as why:
            return Score(
                reward=0, passed=False, reason=str(why), idle=True, answer=description, parts={}, metrics={"pass@1": 0}
            )
        score = self._write.score(writing, code)
        own = {"reason": f"the code written from it {score.reason}", "metrics": {"pass@1": score.metrics["pass@1"]}}
        return score.model_copy(update=own | {"answer": description, "reward": score.parts["tests"]})

    def _rewrite(self, task: WriteTask, description: str) -> str:
        request = self._write.subject(task).to_rewrite(description)
        return round_trip.answer(teacher_of(self.recipe, "Judging an explanation"), request)

    def scripts(self, tasks: Sequence[ExplainTask], training: Iterable[Task]) -> dict[str, list[str]]:
        return paragraph_scripts(self, tasks, training) | {"the code itself": [task.code for task in tasks]}

    def answer_views(self, task: ExplainTask) -> Iterable[list[str]]:
        return self._write.answer_views(_to_write(task))

    def skeleton(self, task: ExplainTask) -> Hashable | None:
        return self._write.skeleton(_to_write(task))


def _to_write(task: ExplainTask) -> WriteTask:
    return task.model_copy(update={"reference": task.code})


def _as_kind(task: WriteTask, kind: str) -> dict[str, object]:
    return dict(task) | {"kind": kind, "id": f"{kind}:{task.id.partition(':')[2]}:teacher"}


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
        yield RequestTask(**_as_kind(task, kind) | own | {"change": "a teacher's ticket"})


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
