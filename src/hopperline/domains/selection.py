"""What stages 03 and 05 share: drawing tasks from one side, and keeping those that are clear of the other."""

import heapq
import pickle
import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import IO, Any, Self

from hopperline.data.decontamination import contains_answer, find_overlaps
from hopperline.domains.interface import Split
from hopperline.recipe.tasks import TaskLimits
from hopperline.records import Rejected, Task, seeded_uniform
from hopperline.stages import CACHE, Context

SIDES = {"train": "training", "val": "validation"}
OVER_MAX_TASKS = "over max_tasks"
# How many candidates are held for each that is wanted, since many will prove to leak.
_SPARE = 8


@dataclass(frozen=True, order=True)
class Candidate:
    """Enough of a task to choose it by. The task itself waits on disk, since one can hold a whole program."""

    lot: float
    id: str
    kind: str
    document: tuple[str, str]
    offset: int


class TaskPool:
    """One side's candidates, in an order that the seed fixes."""

    def __init__(self, context: Context, side: str, kinds: Collection[str], limits: TaskLimits) -> None:
        self._context, self._limits = context, limits
        self._spool: IO[bytes] = tempfile.TemporaryFile(dir=context.out)  # noqa: SIM115
        self.rejected: list[Rejected] = []
        self.unused: list[Rejected] = []
        """The parts of documents that gave no task at all."""
        self.counts: dict[str, Any] = {}
        includes, cache = list(context.documents("includes")), context.workdir / CACHE
        best: dict[str, list[tuple[float, Candidate]]] = defaultdict(list)
        own, training = (partial(context.documents, table) for table in (side, "train"))
        for batch in context.domain.tasks(Split(side, own, includes, kinds, limits, cache, training)):
            self.unused += batch.rejected
            self.counts |= batch.counts
            for task in (task for task in batch.tasks if task.kind in kinds):
                self._offer(task, best[task.kind])
        self.candidates = sorted(candidate for heap in best.values() for _, candidate in heap)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def _offer(self, task: Task, heap: list[tuple[float, Candidate]]) -> None:
        lot = seeded_uniform(self._context.recipe.seed, "task", task.id)
        capped = task.kind not in self._context.domain.whole_suites
        full = capped and len(heap) >= _SPARE * max(self._limits.max_tasks, 500)
        if self._context.domain.has_corpus and task.reference and contains_answer(task.prompt_text, task.reference):
            self.reject(task, "prompt holds its answer")
        elif full and lot > -heap[0][0]:
            self.reject(task, OVER_MAX_TASKS)
        else:
            if full:
                self.reject(heapq.heappop(heap)[1], OVER_MAX_TASKS)
            document = task.origin.source, task.origin.path
            heapq.heappush(heap, (-lot, Candidate(lot, task.id, task.kind, document, self._spool.tell())))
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

    def clear_of(self, side: str) -> None:
        self.drop(find_contaminated(self._context, self.tasks(), side), f"answer overlaps the {SIDES[side]} side")

    def choose(self, candidates: Iterable[Candidate], flawed_too: bool) -> tuple[list[Task], Counter[str]]:
        """The first that the limits allow, and how many of them have each flaw. Flawed ones come last, if at all."""
        limits, domain = self._limits, self._context.domain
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
            if candidate.kind in domain.whole_suites:
                kept.append(self.task(candidate))
            elif has_room(candidate):
                if not (flaw := domain.flaw(task := self.task(candidate))):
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
        if any(kind in pool for pool in self._context.domain.pools.values() for kind in kinds):
            causes = f" ({_commonest(self.unused)})" if self.unused else ""
            return f"no part that can be run{causes} gives one within mining.max_prompt_chars"
        return f"no document has a suitable part within {table}.max_answer_chars and {table}.max_prompt_chars"


def _commonest(rows: Iterable[Rejected]) -> str:
    reasons = Counter(": ".join(filter(None, [row.reason, row.detail])) for row in rows)
    return "; ".join(f"{count} x {why}" for why, count in reasons.most_common(5))


def find_contaminated(context: Context, tasks: Iterable[Task], side: str) -> set[str]:
    """The ids of the tasks whose answer overlaps a document of that side."""
    texts = context.domain.normalized_views(context.documents(side), list(context.documents("includes")))
    return find_overlaps(((task.id, lines) for task in tasks for lines in context.domain.answer_views(task)), texts)


def by_kind(candidates: Iterable[Candidate]) -> dict[str, list[Candidate]]:
    ordered = sorted(candidates, key=lambda each: each.kind)
    return {kind: list(members) for kind, members in groupby(ordered, key=lambda each: each.kind)}
