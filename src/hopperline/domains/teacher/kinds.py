"""`write` and `explain`, in any language. A domain supplies the code, and the way to run it."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from hopperline.domains.answers import split_reasoning
from hopperline.domains.decontamination import find_contaminated
from hopperline.domains.interface import Domain, Split, TaskSet
from hopperline.domains.requests import NEAREST, nearest_answers, some_training_tasks
from hopperline.domains.teacher import round_trip
from hopperline.domains.teacher.asking import Teacher, teacher_of
from hopperline.domains.teacher.round_trip import Subject, Unusable
from hopperline.records import Score, Task, seeded_uniform

T = TypeVar("T", bound=Task)
R = TypeVar("R")


class WriteKind(TaskSet[T]):
    kind = "write"

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain)
        self.is_default_suite = self.trains_by_default = bool(self.recipe.teacher.url)

    @abstractmethod
    def undescribed(self, split: Split) -> Iterable[T]:
        """A task with no prompt, for each piece of code that tests would miss if it did nothing."""

    @abstractmethod
    def subject(self, task: T) -> Subject: ...

    def judge_of(self, task: T) -> Callable[[str], bool]:
        return lambda reply: bool(self.score(task, reply).passed)

    def build(self, split: Split) -> Iterator[T]:
        for task, (description, _) in self.described(split):
            yield task.model_copy(update={"prompt": self.subject(task).to_write(description)})

    def described(self, split: Split) -> list[tuple[T, tuple[str, str]]]:
        if "described" not in split.shared:
            split.shared["described"] = self.teach(
                split, "descriptions", lambda teacher, task: round_trip.describe(teacher, self.subject(task))
            )
        return split.shared["described"]

    def teach(self, split: Split, label: str, work: Callable[[Teacher, T], R]) -> list[tuple[T, R]]:
        """Does `work` on each chosen piece, and counts why the rest is not kept."""
        teacher = teacher_of(self.recipe, "Each of the kinds write and explain")

        def attempt(task: T) -> R | Unusable:
            try:
                return work(teacher, task)
            except Unusable as why:
                return why

        tasks = self._choose(split)
        done = list(zip(tasks, teacher.map(label, attempt, tasks), strict=True))
        tally = Counter(str(each) if isinstance(each, Unusable) else "kept" for _, each in done)
        split.counts.setdefault("teacher", {})[label] = {"kept": 0} | dict(tally)
        return [(task, each) for task, each in done if not isinstance(each, Unusable)]

    def _choose(self, split: Split) -> list[T]:
        """None that also stands on the other side, so that nothing held out is shown on the way to training data."""
        if "to teach" not in split.shared:
            distinct = list({task.reference: task for task in self.undescribed(split)}.values())
            leaking = find_contaminated(self.domain, split.workdir, distinct, split.other)
            distinct.sort(key=lambda task: seeded_uniform(self.recipe.seed, "teach", task.id))
            most = min(self.recipe.teacher.paragraphs, split.limits.max_tasks)
            split.shared["to teach"] = [task for task in distinct if task.id not in leaking][:most]
        return split.shared["to teach"]


class ExplainKind(TaskSet[T]):
    """Its row is that of `writing`, with the `code`, and what the teacher has `rewritten` from the reference."""

    kind = "explain"
    pool = "mined"
    shares_program = True
    writing: Callable[[Domain], WriteKind[Any]]

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain)
        self._write = type(self).writing(domain)
        self.is_default_suite = self.trains_by_default = self._write.is_default_suite

    def build(self, split: Split) -> Iterator[T]:
        for task, (description, code) in self._write.described(split):
            own = {"prompt": self._write.subject(task).to_explain(), "reference": description}
            yield self.row.model_validate(as_kind(task, self.kind) | own | {"code": task.reference, "rewritten": code})

    def score(self, task: Any, completion: str) -> Score:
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

    def _rewrite(self, task: Task, description: str) -> str:
        request = self._write.subject(task).to_rewrite(description)
        return round_trip.answer(teacher_of(self.recipe, "Judging an explanation"), request)

    def scripts(self, tasks: Sequence[Any], training: Iterable[Task]) -> dict[str, list[str]]:
        nearest = nearest_answers(self, tasks, some_training_tasks(self, training))
        return {NEAREST: nearest, "the code itself": [task.code for task in tasks]}

    def answer_views(self, task: T) -> Iterable[list[str]]:
        return self._write.answer_views(_to_write(task))

    def skeleton(self, task: T) -> Hashable | None:
        return self._write.skeleton(_to_write(task))


def _to_write(task: Any) -> Task:
    return task.model_copy(update={"reference": task.code})


def as_kind(task: Task, kind: str) -> dict[str, object]:
    return dict(task) | {"kind": kind, "id": f"{kind}:{task.id.partition(':')[2]}:teacher"}
