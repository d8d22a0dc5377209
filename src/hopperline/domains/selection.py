"""What stages 03 and 05 share: building one side's tasks, and choosing among them within the recipe's limits."""

import heapq
import pickle
import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from hopperline.data.decontamination import contains_answer
from hopperline.domains.decontamination import find_contaminated
from hopperline.domains.interface import Domain, Split
from hopperline.records import Rejected, Task, seeded_uniform

SIDES = {"train": "training", "val": "validation"}
OVER_MAX_TASKS = "over max_tasks"
# How many candidates are held for each that is wanted, since many will prove to leak.
_SPARE = 8


@dataclass(frozen=True, order=True)
class Candidate:
    """Enough of a task to choose it by. The task itself waits on disk, since one can hold a whole program."""

    draw: float
    id: str
    kind: str
    document: tuple[str, str]
    offset: int


class TaskPool:
    """One side's candidates, in an order that the seed fixes."""

    def __init__(self, domain: Domain, split: Split, kinds: Collection[str], scratch: Path) -> None:
        self._domain, self._split = domain, split
        self._spool: IO[bytes] = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115
        self.rejected: list[Rejected] = []
        best: dict[str, list[tuple[float, Candidate]]] = defaultdict(list)
        for kind in (kind for kind in domain.task_sets if kind in kinds):
            for task in domain.task_sets[kind].build(split):
                self._offer(task, best[kind])
        self.candidates = sorted(candidate for heap in best.values() for _, candidate in heap)

    def close(self) -> None:
        self._spool.close()

    def _offer(self, task: Task, heap: list[tuple[float, Candidate]]) -> None:
        draw = seeded_uniform(self._domain.recipe.seed, "task", task.id)
        capped = self._domain.task_set(task).from_sources
        full = capped and len(heap) >= _SPARE * max(self._split.limits.max_tasks, 500)
        if self._domain.corpus and task.reference and contains_answer(task.prompt_text, task.reference):
            self.reject(task, "prompt holds its answer")
        elif full and draw > -heap[0][0]:
            self.reject(task, OVER_MAX_TASKS)
        else:
            if full:
                self.reject(heapq.heappop(heap)[1], OVER_MAX_TASKS)
            document = task.origin.source, task.origin.path
            heapq.heappush(heap, (-draw, Candidate(draw, task.id, task.kind, document, self._spool.tell())))
            pickle.dump(task, self._spool)

    def task(self, candidate: Candidate) -> Task:
        self._spool.seek(candidate.offset)
        return pickle.load(self._spool)

    def tasks(self) -> Iterator[Task]:
        return map(self.task, self.candidates)

    def reject(self, task: Task | Candidate, reason: str, detail: str = "") -> None:
        self.rejected.append(Rejected(id=task.id, reason=reason, detail=detail, kind=task.kind))

    def drop(self, ids: Collection[str], reason: str) -> None:
        for candidate in (each for each in self.candidates if each.id in ids):
            self.reject(candidate, reason)
        self.candidates = [each for each in self.candidates if each.id not in ids]

    def decontaminate(self, side: str) -> None:
        """Drops the tasks whose answer also stands in a document of that side."""
        self.drop(
            find_contaminated(self._domain, self._split.workdir, self.tasks(), side),
            f"answer overlaps the {SIDES[side]} side",
        )

    def choose(self, candidates: Iterable[Candidate], flawed_too: bool) -> tuple[list[Task], Counter[str]]:
        """The first tasks that the limits allow, and a count of their flaws. Flawed references come last, if at all."""
        limits, domain = self._split.limits, self._domain
        kept: list[Task] = []
        waiting: list[tuple[Candidate, str]] = []
        per_document: Counter[tuple[str, str]] = Counter()

        def has_room(candidate: Candidate) -> bool:
            if per_document.total() >= limits.max_tasks:
                self.reject(candidate, OVER_MAX_TASKS)
            elif per_document[candidate.document] >= limits.max_tasks_per_document:
                self.reject(candidate, "over max_tasks_per_document")
            else:
                return True
            return False

        for candidate in candidates:
            if not domain.task_sets[candidate.kind].from_sources:
                kept.append(self.task(candidate))
            elif has_room(candidate):
                if not (flaw := domain.task_sets[candidate.kind].validate_reference(task := self.task(candidate))):
                    kept.append(task)
                    per_document[candidate.document] += 1
                elif flawed_too:
                    waiting.append((candidate, flaw[0]))
                else:
                    self.reject(candidate, *flaw)
        flaws: Counter[str] = Counter()
        for candidate, reason in waiting:
            if has_room(candidate):
                kept.append(self.task(candidate))
                per_document[candidate.document] += 1
                flaws[reason] += 1
        return sorted(kept, key=lambda task: task.id), flaws

    def explain(self, kinds: Collection[str], table: str) -> str:
        """Why no task of these kinds is left."""
        rows = [row for row in self.rejected if (row.model_extra or {})["kind"] in kinds]
        if rows:
            return f"every candidate was dropped ({_commonest(rows)})"
        if any(self._domain.task_sets[kind].pool for kind in kinds):
            causes = f" ({_commonest(self._split.unused)})" if self._split.unused else ""
            return f"no part that can be run{causes} gives one within mining.max_prompt_chars"
        return f"no document has a suitable part within {table}.max_answer_chars and {table}.max_prompt_chars"


def _commonest(rows: Iterable[Rejected]) -> str:
    reasons = Counter(": ".join(filter(None, [row.reason, row.detail])) for row in rows)
    return "; ".join(f"{count} x {why}" for why, count in reasons.most_common(5))


def pools_of(domain: Domain) -> dict[str, list[str]]:
    """The suites of each pool."""
    names = dict.fromkeys(each.pool for each in domain.task_sets.values() if each.pool)
    return {name: [kind for kind, each in domain.task_sets.items() if each.pool == name] for name in names}
