"""The kinds of task that are made from mined paragraphs. The split is mined once, for all of them."""

import heapq
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from hopperline.console import log, progress
from hopperline.data.parallel import cores, ordered_map
from hopperline.domains.cobol.corpus.library import Library
from hopperline.domains.cobol.execution.host import dialects_for
from hopperline.domains.cobol.execution.judge import ParagraphTask
from hopperline.domains.cobol.mining.builder import MinedTaskBuilder
from hopperline.domains.cobol.mining.cache import CachedMiner, MinedProgram, missing_copybooks, tally
from hopperline.domains.cobol.mining.miner import Miner
from hopperline.domains.cobol.tasks.base import C, CobolTaskSet, ParagraphTaskSet, programs_of
from hopperline.domains.cobol.tasks.scripts import paragraph_scripts
from hopperline.domains.cobol.toolchain.compiler import check_compiler
from hopperline.domains.decontamination import find_contaminated
from hopperline.domains.interface import Domain, Split
from hopperline.records import Document, Surveyed, Task, seeded_uniform
from hopperline.workdir.layout import CACHE

_PROGRAMS_AHEAD = 32  # one large program takes as long as dozens of small ones
_TRIES_A_PROGRAM = 20


class MinedTaskSet(CobolTaskSet[C]):
    pool = "mined"
    shares_program = True

    @abstractmethod
    def from_paragraph(self, builder: MinedTaskBuilder) -> Iterable[C]:
        """The first `builder.most` are used. Give none that would be unfair, or would not fit the budget."""

    def build(self, split: Split) -> Iterator[C]:
        for program in _mined(self.domain, split):
            yield from (self.for_task(each).parse(each) for each in program.tasks(self.kind))

    def survey(self, split: Split) -> Iterator[Surveyed]:
        mined = {(each.source, each.path): each for each in _mined(self.domain, split)}
        for document in programs_of(split):
            program = mined.get((document.source, document.path))
            rejected = program.rejected if program else []
            yield Surveyed(
                source=document.source,
                path=document.path,
                lines=document.text.count("\n"),
                held_out=split.name == "val",
                testable=len(program.kept) if program else None,
                untestable=Counter(row.reason for row in rejected),
                missing=missing_copybooks(rejected),
            )


class MinedParagraphTaskSet(MinedTaskSet[ParagraphTask], ParagraphTaskSet):
    """A mined kind whose answer is the paragraph. It needs only a `kind` and `from_paragraph`."""

    def scripts(self, tasks: Sequence[ParagraphTask], training: Iterable[Task]) -> dict[str, list[str]]:
        return paragraph_scripts(self, tasks, training)


def _mined(domain: Domain, split: Split) -> list[MinedProgram]:
    if "mined" not in split.shared:
        split.shared["mined"] = _mine(domain, split)
    return split.shared["mined"]


def _mine(domain: Domain, split: Split) -> list[MinedProgram]:
    settings = domain.recipe.mining
    kinds = {kind: each for kind, each in domain.task_sets.items() if isinstance(each, MinedTaskSet)}
    # The default kinds are cheap, and are kept so that asking for one later needs no more mining.
    mine = CachedMiner(
        Miner(dialects_for(settings.dialect), domain.sandbox),
        Library(list(split.documents("includes"))),
        {kind: each.from_paragraph for kind, each in kinds.items() if each.is_default_suite or kind in split.kinds},
        settings,
        split.name == "val",
        check_compiler(domain.sandbox),
        split.workdir / CACHE / "mined",
    )
    count = sum(1 for _ in programs_of(split))
    if 0 < settings.max_programs < count:
        found = _mine_some(domain, split, mine)
    else:
        found = _mine_each(mine, programs_of(split), count)
    split.unused.extend(row for program in found for row in program.unused())
    split.counts["mined"] = tally(found)
    if missing := split.counts["mined"]["missing_copybooks"]:
        costs = ", ".join(f"{name} ({paragraphs})" for name, paragraphs in islice(missing.items(), 8))
        log.warning("These missing copybooks cost the most paragraphs. Add them to a source: %s", costs)
    return found


def _mine_each(mine: CachedMiner, programs: Iterable[Document], count: int) -> list[MinedProgram]:
    found = []
    with progress("mining programs", count) as advance:
        for program in ordered_map(mine, programs, cores(), _PROGRAMS_AHEAD):
            found.append(program)
            advance(1)
    return found


def _mine_some(domain: Domain, split: Split, mine: CachedMiner) -> list[MinedProgram]:
    """A program counts towards `mining.max_programs` only if it gives a task that the other side does not give away."""
    most, seed = domain.recipe.mining.max_programs, domain.recipe.seed
    waiting = heapq.nsmallest(
        _TRIES_A_PROGRAM * most, programs_of(split), lambda it: seeded_uniform(seed, "mine", it.id)
    )
    found: list[MinedProgram] = []
    while waiting and most:
        some, waiting = _mine_each(mine, waiting[:most], len(waiting[:most])), waiting[most:]
        tasks = [domain.task_set(it).parse(it) for each in some for kind in mine.kinds for it in each.tasks(kind)]
        leaking = find_contaminated(domain, split.workdir, tasks, split.other)
        most -= len({task.origin.key[:2] for task in tasks if task.id not in leaking})
        found += some
    return found
