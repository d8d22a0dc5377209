"""A test in words: what the paragraph itself sees, sets, performs and sends, in order."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from hopperline.domains.cobol.execution.harness import label
from hopperline.domains.cobol.execution.rewriting import Step
from hopperline.domains.cobol.execution.values import quote
from hopperline.domains.cobol.mining.miner import MinedParagraph
from hopperline.domains.cobol.mining.search import Case
from hopperline.domains.cobol.mining.usage import Use
from hopperline.domains.cobol.syntax.tokens import spell

_MAX_TRACE = 64  # the host's
_STOPS = ("STOP", "GOBACK", "GO", "EXIT")


@dataclass(frozen=True)
class Example:
    given: tuple[str, ...]
    found: tuple[str, ...]
    """What it reads that a stub or another paragraph has set."""
    events: list[tuple[str, list[str]]]

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.given + self.found


def is_external(step: Step) -> bool:
    """A statement whose exact words the tests check, and no example could convey."""
    return step.stub is not None and step.piece.kind not in ("DISPLAY", *_STOPS)


class TraceFormatter:
    def __init__(self, mined: MinedParagraph) -> None:
        self._mined, self._observed = mined, mined.observed
        self.steps = mined.program.rewritten[mined.paragraph.number].steps
        self.externals = list(dict.fromkeys(spell(step.piece.tokens) for step in self.steps if is_external(step)))

    @cached_property
    def _reads(self) -> list[list[Use]]:
        """A WHEN is not a statement, so what it reads counts for its EVALUATE or SEARCH."""
        reads = [list(uses.read) for uses in self._observed.own.steps]
        for step, own in zip(self.steps, reads, strict=True):
            if step.piece.kind == "WHEN" and step.owner is not None:
                reads[step.owner] += own
        counters = self._observed.counters.items()
        return [
            [
                *own,
                *(
                    Use(counter)
                    for counter, table in counters
                    if any(table in use.field.tables or table.parent is use.field for use in own)
                ),
            ]
            for own in reads
        ]

    def _shown(self, name: str, content: bytes) -> str:
        return f"{label(name)} = {self._mined.harness.slots[name].show(content)}"

    def _names(self, uses: list[Use], snapshot: dict[str, bytes]) -> Iterator[str]:
        """A group that is not plain text is given by its fields."""
        for use in uses:
            for name in self._observed.names(use):
                if self._observed.slots[name].usage == "group" and quote(
                    snapshot[name], self._mined.harness.encoding
                ).startswith("X'"):
                    leaves = (Use(each) for each in use.field.family() if not each.children)
                    yield from (leaf for each in leaves for leaf in self._observed.names(each))
                else:
                    yield name

    def example(self, case: Case) -> Example | None:
        """None if it takes too many steps to tell."""
        trace, snapshots = case.run.probes, self._mined.harness.snapshots(case.run)
        if len(trace) >= 2 * _MAX_TRACE:
            return None
        snapshots += snapshots[-1:] * (len(trace) // 2 + 2 - len(snapshots))
        printed = [*trace[1::2], len(case.run.behaviour.output)]
        given: list[str] = []
        events: list[tuple[str, list[str]]] = []
        known: dict[str, bytes] = {}
        setting: dict[str, str] = {}

        def tell(verb: str, *things: str) -> None:
            if setting:
                events.append(("sets", list(setting.values())))
                setting.clear()
            if events and events[-1][0] == verb:
                events[-1][1].extend(things)
            elif things:
                events.append((verb, list(things)))

        for visit, number in enumerate(trace[::2]):
            step, before, after = self.steps[number], snapshots[visit + 1], snapshots[visit + 2]
            for name in self._names([] if is_external(step) else self._reads[number], before):
                field = self._observed.fields[name]
                as_declared = self._observed.analysis.is_constant(field) and name not in case.input.given
                if known.get(name) != before[name] and not as_declared:
                    if name not in known and before[name] == snapshots[0][name]:
                        given.append(self._shown(name, before[name]))
                    else:
                        tell("finds", self._shown(name, before[name]))
                    known[name] = before[name]
            if is_external(step):
                tell("runs", f"[{self.externals.index(spell(step.piece.tokens)) + 1}]")
            elif step.piece.kind == "DISPLAY":
                text = case.run.behaviour.output[printed[visit] : printed[visit + 1]]
                tell("displays", quote(text.partition("\n")[0].encode("latin-1"), self._mined.harness.encoding))
            elif step.piece.kind == "PERFORM" and not step.piece.is_loop:
                tell("performs", _target(step))
            elif step.piece.kind in _STOPS and step.piece.names != ["EXIT"]:
                tell("does", spell(step.piece.tokens))
            else:
                for use in self._observed.own.steps[number].set:
                    names = [name for name in self._names([use], after) if self._observed.slots[name].repeats == 1]
                    for name in (
                        name for name in names if not use.field.tables or len(names) == 1 or after[name] != before[name]
                    ):
                        setting[name], known[name] = self._shown(name, after[name]), after[name]
        tell("")
        found = tuple(thing for verb, things in events if verb == "finds" for thing in things)
        return Example(tuple(given), found, events)


def _target(step: Step) -> str:
    names = step.piece.names[1:]
    end = next((at for at, name in enumerate(names) if name in ("UNTIL", "VARYING", "WITH")), len(names))
    return " ".join(names[:end])
