"""The kinds of task that are made from mined paragraphs. The split is mined once, for all of them."""

import heapq
from abc import abstractmethod
from collections.abc import Iterable, Iterator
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
from hopperline.domains.cobol.toolchain.compiler import check_compiler
from hopperline.domains.interface import Domain, Split
from hopperline.records import Document, seeded_uniform
from hopperline.workdir.files import read_rows
from hopperline.workdir.layout import CACHE

_PROGRAMS_AHEAD = 32  # one large program takes as long as dozens of small ones


class MinedTaskSet(CobolTaskSet[C]):
    pool = "mined"

    @abstractmethod
    def from_paragraph(self, builder: MinedTaskBuilder) -> Iterable[C]:
        """The first three are used. Give none where the task would not be fair, or would not fit the budget."""

    def build(self, split: Split) -> Iterator[C]:
        if "mined" not in split.shared:
            split.shared["mined"] = _mine(self.domain, split)
        for program in split.shared["mined"]:
            yield from read_rows(program.tasks_file(self.kind), self.row)


class MinedParagraphTaskSet(MinedTaskSet[ParagraphTask], ParagraphTaskSet):
    """A mined kind whose answer is the paragraph. It needs only a `kind` and `from_paragraph`."""


def _mine(domain: Domain, split: Split) -> list[MinedProgram]:
    settings, seed = domain.recipe.mining, domain.recipe.seed
    chosen: Iterable[Document] = programs_of(split)
    count = sum(1 for _ in programs_of(split))
    if 0 < (most := settings.max_programs) < count:
        chosen, count = heapq.nsmallest(most, chosen, key=lambda each: seeded_uniform(seed, "mine", each.id)), most
    mine = CachedMiner(
        Miner(dialects_for(settings.dialect), domain.sandbox),
        Library(list(split.documents("includes"))),
        {kind: each.from_paragraph for kind, each in domain.task_sets.items() if isinstance(each, MinedTaskSet)},
        settings.max_prompt_chars,
        settings.max_answer_chars,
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
