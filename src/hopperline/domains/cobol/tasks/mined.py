"""The kinds of task that are made from mined paragraphs. The split is mined once, for all of them."""

import heapq
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from hopperline.console import log, progress
from hopperline.data.parallel import cores, ordered_map
from hopperline.domains.cobol.corpus.library import Library
from hopperline.domains.cobol.execution.host import dialects_for
from hopperline.domains.cobol.execution.judge import ParagraphTask
from hopperline.domains.cobol.mining.builder import MinedTaskBuilder
from hopperline.domains.cobol.mining.cache import CachedMiner, MinedProgram, tally
from hopperline.domains.cobol.mining.miner import Miner
from hopperline.domains.cobol.tasks.base import C, CobolTaskSet, ParagraphTaskSet, programs_of
from hopperline.domains.cobol.tasks.scripts import paragraph_scripts
from hopperline.domains.cobol.toolchain.compiler import check_compiler
from hopperline.domains.interface import Domain, Split
from hopperline.records import Document, Task, seeded_uniform
from hopperline.workdir.files import read_rows
from hopperline.workdir.layout import CACHE

_PROGRAMS_AHEAD = 32  # one large program takes as long as dozens of small ones


class MinedTaskSet(CobolTaskSet[C]):
    pool = "mined"
    shares_program = True

    @abstractmethod
    def from_paragraph(self, builder: MinedTaskBuilder) -> Iterable[C]:
        """The first `builder.most` are used. Give none that would be unfair, or would not fit the budget."""

    def build(self, split: Split) -> Iterator[C]:
        if "mined" not in split.shared:
            split.shared["mined"] = _mine(self.domain, split)
        for program in split.shared["mined"]:
            yield from (self.for_task(each).parse(each) for each in read_rows(program.tasks_file(self.kind), Task))


class MinedParagraphTaskSet(MinedTaskSet[ParagraphTask], ParagraphTaskSet):
    """A mined kind whose answer is the paragraph. It needs only a `kind` and `from_paragraph`."""

    def scripts(self, tasks: Sequence[ParagraphTask], training: Iterable[Task]) -> dict[str, list[str]]:
        return paragraph_scripts(self, tasks, training)


def _mine(domain: Domain, split: Split) -> list[MinedProgram]:
    settings, seed = domain.recipe.mining, domain.recipe.seed
    chosen: Iterable[Document] = programs_of(split)
    count = sum(1 for _ in programs_of(split))
    if 0 < (most := settings.max_programs) < count:
        chosen, count = heapq.nsmallest(most, chosen, key=lambda each: seeded_uniform(seed, "mine", each.id)), most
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
    found = []
    with progress("mining programs", count) as advance:
        for program in ordered_map(mine, chosen, cores(), _PROGRAMS_AHEAD):
            found.append(program)
            split.unused.extend(program.rejected)
            advance(1)
    split.counts["mined"] = tally(found)
    if missing := split.counts["mined"]["missing_copybooks"]:
        costs = ", ".join(f"{name} ({paragraphs})" for name, paragraphs in islice(missing.items(), 8))
        log.warning("These missing copybooks cost the most paragraphs. Add them to a source: %s", costs)
    return found
