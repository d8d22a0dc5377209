"""Compares one run of a paragraph's harness with the same passage in a whole program's trace."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, zip_longest

from whole_program import NOW, Event, Kind, TracedProgram

from hopperline.domains.cobol.execution.host import (
    TURNS,
    Run,
    Storage,
    pack_patches,
    patch,
)
from hopperline.domains.cobol.execution.program import Reach
from hopperline.domains.cobol.execution.stubs.stub import key_of
from hopperline.domains.cobol.mining.framing import bound_records, frame
from hopperline.domains.cobol.mining.observed import ObservedFields
from hopperline.domains.cobol.syntax import data as data_division
from hopperline.domains.cobol.syntax.copybooks import Reader
from hopperline.domains.cobol.syntax.tokens import words

_DROPPED_INPUTS = ("it divides by zero", "it loops without end", "it floods its output")
_ONLY_RECORDED = ("SET", "ALLOCATE", "FREE", "INITIATE", "GENERATE", "TERMINATE")
_WRITES = ("WRITE", "REWRITE", "RELEASE")
_FILE_VERBS = ("OPEN", "CLOSE", "READ", "RETURN", "START", "DELETE", *_WRITES)
_OF_A_FILE = "LINAGE-COUNTER "  # a paragraph that names it has no harness that compiles
_SHOWN_CHARS = 48


class NotCompared(Exception):
    pass


@dataclass(frozen=True)
class Passage:
    """What the whole program did from one entry to a paragraph until the place where its harness should end."""

    events: list[Event]
    ending: str

    def of_kind(self, *kinds: Kind) -> list[Event]:
        return [each for each in self.events if each.kind in kinds]

    @property
    def effect(self) -> str:
        if self.events[0].storage == self.events[-1].storage:
            return "change no storage"
        is_fed = self.of_kind(Kind.FILE_DONE, Kind.ASK)
        return "change storage, with a file, CALL or ACCEPT" if is_fed else "change storage, by computing alone"


def follow(traced: TracedProgram, start: int, numbers: Sequence[int], reach: Reach) -> Passage:
    """`numbers` has Hopperline's number for each of cobc's paragraphs. `reach` only says where to stop."""
    first, events, included = traced.events[start], list[Event](), set(reach.included)
    for event in (traced.events[at] for at in range(start, len(traced.events))):
        if event.call != first.call:
            continue
        events.append(event)
        if event.kind == Kind.OUTSIDE:
            raise NotCompared(f"it uses {event.name}")
        if event.kind in (Kind.STOP, Kind.GOBACK):
            return Passage(events, "STOP RUN" if event.kind == Kind.STOP else "GOBACK")
        if event.kind == Kind.ENTER and numbers[event.number] not in included:
            return Passage(events, f"GO TO {traced.paragraphs[event.number]}")
        if event.kind == Kind.END and (numbers[event.number], event.depth) == (reach.last, first.depth):
            return Passage(events, "the end")
        if event.kind == Kind.RETURN and event.depth < first.depth:
            if numbers[events[-2].number] == reach.last:
                return Passage(events, "the end")
            raise NotCompared("a PERFORM from outside ends before the harness's range does")
    raise NotCompared("the run or its trace ends first")


class Comparison:
    """One paragraph's harness, with each of its records matched to one of the whole program's."""

    def __init__(self, observed: ObservedFields, traced: TracedProgram) -> None:
        self.harness, self.traced = frame(observed, Reader()), traced
        self.data, self.layout = observed.analysis.program.data, observed.analysis.layout
        records = list(bound_records(observed))
        self.records, self.sizes = records, [self.layout.sizes[each] for each in records]
        self.storage = Storage(self.sizes, [(n, 0, size, 0) for n, size in enumerate(self.sizes)])
        self.theirs = {each: self._match(each) for each in records if not self._name(each).startswith("HL-")}

    def _name(self, record: int) -> str:
        name = self.data.records[record][0].name
        return "FILLER" if name.startswith(data_division.UNNAMED) else name

    def _files(self, record: int) -> list[str]:
        roots = {each.name for each in self.data.records[record]}
        return [name for name, file in self.data.files.items() if roots.intersection(file.records)]

    def _match(self, record: int) -> int | None:
        """Records of one name are matched in their order."""
        names = [f"{name} RECORD" for name in self._files(record)] or [self._name(record)]
        found = [number for number, each in enumerate(self.traced.records) if each.name in names]
        earlier = sum(self._name(each) in names and not self._files(each) for each in range(record))
        return found[earlier] if earlier < len(found) else None

    def pack(self, passage: Passage) -> bytes:
        before, after = passage.events[0].storage, passage.events[-1].storage
        patches, spans = [], []
        for position, record in enumerate(self.records):
            if self._name(record) == data_division.NOW:
                patches.append(patch(0, 0, position, 0, NOW.encode()))
            elif record in self.theirs:
                if (theirs := self.theirs[record]) is None:
                    if self._name(record) == "RETURN-CODE":  # cobc leaves it out of a program that never sets it
                        continue
                    raise NotCompared("the trace lacks one of its records")
                address, content = before[theirs]
                patches.append(patch(0, 0, position, 0, content[: self.sizes[position]]))
                spans += [(address, address + len(content))] if address else []
        if [each.address for each in before] != [each.address for each in after]:
            raise NotCompared("it uses addresses")
        changed = [
            (old.address, old.address + len(old.data)) for old, new in zip(before, after, strict=True) if old != new
        ]
        if any(end > start for (_, end), (start, _) in pairwise(sorted(changed))):
            raise NotCompared("its caller passed the same storage twice")
        for name, turns in self._answers(passage).items():
            if len(set(turns[TURNS - 1 :])) > 1:
                raise NotCompared(f"a stub would need more than {TURNS} different answers")
            patches += [patch(key_of(name), turn, 0, 0, content) for turn, content in enumerate(turns[:TURNS])]
        return pack_patches(patches)

    def _answers(self, passage: Passage) -> dict[str, list[bytes]]:
        """What each field was given from outside, in turn."""
        answers: dict[str, list[bytes]] = defaultdict(list)
        asked, received = None, list[Event]()
        for previous, event in pairwise(passage.events):
            if event.kind == Kind.RECEIVE:
                received.append(event)
                answers[event.name].append(event.content.data)
            elif event.kind == Kind.ANSWERED and asked:
                given = [each.content for each in received]
                if event.number == 0 and "RETURN-CODE" in self.harness.surroundings.blocks:
                    code = next(n for n, each in enumerate(self.traced.records) if each.name == "RETURN-CODE")
                    answers["RETURN-CODE"].append(event.storage[code].data)
                    given.append(event.storage[code])
                for old, new in zip(asked.storage, event.storage, strict=True):
                    pairs = enumerate(zip(old.data, new.data, strict=False) if old != new else (), old.address)
                    if any(a != b and not any(0 <= at - to < len(it) for to, it in given) for at, (a, b) in pairs):
                        raise NotCompared("a CALL or ACCEPT sets storage that the trace has no name for")
                asked, received = None, []
            elif asked:
                raise NotCompared("a CALL fails")
            elif event.kind == Kind.ASK:
                asked = event
            elif event.kind == Kind.FILE_DONE:
                if event.name.startswith("READ") and event.content.data >= b"10":
                    self._refuse_changed_area(previous, event)
                for name, content in self._file_answers(event):
                    answers[name.split()[0]].append(content)
        return answers

    def _refuse_changed_area(self, before: Event, after: Event) -> None:
        name = f"{after.name.upper().split()[1]} RECORD"
        for record, old, new in zip(self.traced.records, before.storage, after.storage, strict=True):
            if record.name == name and old != new:
                raise NotCompared("a READ that fails changes the record, whose content is then undefined")

    def _file_answers(self, event: Event) -> Iterator[tuple[str, bytes]]:
        verb, name = event.name.upper().split()
        file, status = self.data.files[name], event.content.data
        yield file.status, status
        if not status.startswith(b"0"):
            return
        if verb in ("READ", "RETURN"):
            area = next(each for each in self.records if name in self._files(each))
            yield file.records[0], event.storage[self.theirs[area]].data[: self.layout.sizes[area]]
            if file.length:
                yield file.length, self._content(file.length, event)
        if file.relative_key and (event.number or (verb == "WRITE" and not file.key)):
            yield file.relative_key, self._content(file.relative_key, event)

    def _content(self, name: str, event: Event) -> bytes:
        slot = self.layout.places.get(next(self.data.references(words(name))).field)
        if not slot or (theirs := self.theirs.get(slot.record)) is None:
            return b""
        return event.storage[theirs].data[slot.offset : slot.offset + slot.size]

    def _snapshots(self, run: Run) -> tuple[dict[int, bytes], dict[int, bytes]]:
        """The harness's records at its start and at its end."""
        parts = [run.fields[a:b] for a, b in pairwise(accumulate(self.sizes * 2, initial=0))]
        return dict(zip(self.records, parts, strict=False)), dict(zip(self.records[::-1], parts[::-1], strict=False))

    def initial_difference(self, run: Run) -> str | None:
        """Of a run that was given nothing. The tests that are mined rest on these values."""
        ours, first = self._snapshots(run)[0], self.traced.events[0].storage
        for record, theirs in self.theirs.items() if run.fields else ():
            if theirs is not None and self.traced.records[theirs].is_static:
                if len(ours[record]) > len(right := first[theirs].data):
                    return f"{self._name(record)} has {len(ours[record])} bytes, not {len(right)}"
                if not self.data.records[record][0].external and ours[record] != right:
                    return f"{self._name(record)} starts with {_contrast(ours[record], right)}"
        return None

    def difference(self, passage: Passage, run: Run) -> str | None:
        calls = run.behaviour.calls.split("\n")[:-1]
        if any(line.split()[0] in _ONLY_RECORDED for line in calls):
            raise NotCompared("it uses addresses or the report writer")
        if run.fault in _DROPPED_INPUTS:
            raise NotCompared(f"the miner drops an input on which {run.fault}")
        if (ending := run.behaviour.ending.partition(" with RETURN-CODE")[0]) != passage.ending:
            return f"it stops at {ending}, not at {passage.ending}"
        before, after = passage.events[0].storage, passage.events[-1].storage
        final = self._snapshots(run)[1]
        ours = {theirs: final[record] for record, theirs in self.theirs.items()}
        for number, record in enumerate(self.traced.records):
            # Whatever the harness lacks must be as it was.
            got = ours.get(number, b"")[: len(right := after[number].data)]
            if (got := got + before[number].data[len(got) :]) != right and not record.name.startswith(_OF_A_FILE):
                return f"{record.name} ends with {_contrast(got, right)}"
        shown = b"".join(each.content.data for each in passage.of_kind(Kind.DISPLAY))
        if (output := run.behaviour.output.encode("latin-1")) != shown:
            return f"it displays {_contrast(output, shown)}"
        done = (line for line in calls if line.split()[0] in _FILE_VERBS)
        for line, pattern in zip_longest(done, self._file_patterns(passage), fillvalue=""):
            if not re.fullmatch(pattern, line):
                return f"it does {line!r}, which does not match {pattern!r}"
        return None

    def _file_patterns(self, passage: Passage) -> Iterator[str]:
        """What the host should have logged for each statement on a file."""
        for previous, event in pairwise(passage.events):
            if event.kind == Kind.FILE_DONE:
                verb, name = event.name.upper().split()
                if verb == "RELEASE":  # the run time is given the file's whole area, and not the record
                    yield "RELEASE .*"
                elif verb in _WRITES:
                    yield rf"{verb} \S+ ({re.escape(_as_logged(previous.content.data))}|-?\d+)( .*)?"
                else:
                    yield rf"{verb} (\S+ )?{re.escape(name)}( .*)?"


def _as_logged(record: bytes) -> str:
    """The host logs a record's first characters, and a digest if there is more to it."""
    record = record.rstrip(b" ")
    plain = re.split(rb"[^ -~]", record)[0][:_SHOWN_CHARS]
    state = len(record)
    for at in range(0, len(record), 8):
        state = (state ^ int.from_bytes(record[at : at + 8], sys.byteorder)) * 0x9E3779B97F4A7C15 % 2**64
        state ^= state >> 29
    return f"'{plain.decode()}'" + (f"..{state % 2**32:08x}" if plain != record else "")


def _contrast(ours: bytes, theirs: bytes) -> str:
    at = next(at for at, (a, b) in enumerate(zip_longest(ours, theirs)) if a != b)
    return f"{ours[at : at + 24]!r} at byte {at}, not {theirs[at : at + 24]!r}"
