"""A program's data and files, with every record moved into working storage."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from pydantic import BaseModel

from hopperline.domains.cobol.syntax.outline import CLAUSE_WORDS, FILE_LEVEL, SECTION_LEVEL, Entry, entries
from hopperline.domains.cobol.syntax.tokens import Token, as_source, spell, texts, words

NOW = "HL-NOW"
_SECTIONS = {"FILE", "WORKING-STORAGE", "LOCAL-STORAGE", "LINKAGE"}
_ELSEWHERE = {"BASED", "EXTERNAL", "GLOBAL"}
_ANY_LENGTH = "X(16)"


class File(BaseModel):
    records: list[str]
    status: str
    key: str | None = None
    """Of a file that is not read in sequence."""


@dataclass(eq=False)
class Field:
    name: str
    level: int
    entry: list[Token]
    parent: "Field | None"
    record: int
    external: bool
    """Whether a caller or a file fills it."""
    children: list["Field"] = field(default_factory=list)
    conditions: dict[str, list[Token]] = field(default_factory=dict)
    """Each 88-level's whole entry."""

    def after(self, *path: str) -> list[Token]:
        """What follows this word in its entry, without the optional words after it."""
        names = texts(self.entry)
        if path[0] not in names[1:]:
            return []
        at = names.index(path[0], 1) + 1
        return self.entry[at + (at < len(names) and names[at] in path[1:]) :]

    @property
    def occurs(self) -> int:
        clause = texts(self.after("OCCURS")[:3])
        count = clause[2] if clause[1:2] == ["TO"] else clause[0] if clause else "0"
        return int(count) if count.isdigit() else 1

    @property
    def tables(self) -> list["Field"]:
        """Each needs a subscript, outermost first."""
        return [each for each in reversed([self, *self.ancestors()]) if each.occurs]

    def ancestors(self) -> Iterator["Field"]:
        if self.parent:
            yield self.parent
            yield from self.parent.ancestors()

    def family(self) -> Iterator["Field"]:
        yield self
        for child in self.children:
            yield from child.family()


@dataclass(frozen=True)
class Reference:
    """A name in a statement, with its qualifiers."""

    field: Field
    start: int
    end: int
    condition: str | None


class DataDivision:
    def __init__(self, environment: Sequence[Token], division: Sequence[Token]) -> None:
        self.records: list[list[Field]] = []
        """Each is a 01-level, and those that share its storage."""
        self.files: dict[str, File] = {}
        self.constants: list[list[Token]] = []
        self._named: dict[str, list[Field]] = defaultdict(list)
        self._indexes: dict[str, Field] = {}
        self._configuration = _configuration(environment)
        ours = words(f"WORKING-STORAGE SECTION. 01 {NOW} PIC X(21).")
        for number, sentence in enumerate(sentences(environment)):
            ours += self._select(sentence, f"HL-STATUS-{number}")
        self._read([*division, *words("."), *ours])

    def _select(self, sentence: list[Token], own_status: str) -> list[Token]:
        names = [name for name in texts(sentence) if name not in ("OPTIONAL", "IS", "MODE", ".")]
        if len(names) < 2 or names[0] != "SELECT":
            return []
        following = dict(reversed(list(pairwise(names))))
        keyed = following.get("ACCESS") in ("RANDOM", "DYNAMIC")
        key = following.get("KEY") if keyed else None
        self.files[names[1]] = File(records=[], status=following.get("STATUS", own_status), key=key)
        return [] if "STATUS" in following else words(f"01 {own_status} PIC XX.")

    def _read(self, division: Sequence[Token]) -> None:
        section, file = "", None
        latest: Field | None = None
        for entry in entries(division):
            if entry.level == SECTION_LEVEL:
                section, file, latest = entry.name, None, None
            elif entry.level == FILE_LEVEL:
                file, latest = self.files.get(entry.name), None
            elif section not in _SECTIONS:
                continue
            elif entry.level == 78 or "CONSTANT" in texts(entry.tokens):
                self.constants.append(entry.tokens)
            elif entry.level != 88:
                latest = self._add(entry, latest, file, section in ("FILE", "LINKAGE"))
            elif latest:
                latest.conditions[entry.name] = entry.tokens
                self._named[entry.name].append(latest)

    def _add(self, item: Entry, latest: Field | None, file: File | None, external: bool) -> Field:
        level, name, entry = item.level, item.name, _in_working_storage(item.tokens)
        parent = latest if level not in (1, 77) else None
        while parent and parent.parent and (parent.level >= level or level == 66):
            parent = parent.parent
        if parent:
            added = Field(name, level, entry, parent, parent.record, parent.external)
            parent.children.append(added)
        else:
            entry = [*words("01"), *entry[1:]]
            if file and file.records and "REDEFINES" not in texts(entry):
                entry[2:2] = words(f"REDEFINES {file.records[0]}")
            if "REDEFINES" not in texts(entry) or not self.records:
                self.records.append([])
            added = Field(name, 1, entry, None, len(self.records) - 1, external or name.startswith("HL-"))
            self.records[-1].append(added)
            if file:
                file.records.append(name)
        self._named[name].append(added)
        for token in added.after("INDEXED", "BY"):
            if token.text in CLAUSE_WORDS:
                break
            self._indexes[token.text] = added
        return added

    def fields(self, records: Iterable[int]) -> Iterator[Field]:
        return (each for number in records for root in self.records[number] for each in root.family())

    def find(self, name: str, qualifiers: Sequence[str] = ()) -> Field | None:
        for candidate in self._named.get(name, ()) if name != "FILLER" else ():
            above = {each.name for each in (candidate, *candidate.ancestors())}
            if all(qualifier in above or qualifier in self.files for qualifier in qualifiers):
                return candidate
        return None

    def references(self, tokens: Sequence[Token]) -> Iterator[Reference]:
        at = 0
        while at < len(tokens):
            name, end = tokens[at].text, at + 1
            if name in self._named and (at == 0 or tokens[at - 1].text != "FUNCTION"):
                while end + 1 < len(tokens) and tokens[end].text in ("OF", "IN"):
                    end += 2
                if found := self.find(name, texts(tokens[at + 2 : end : 2])):
                    yield Reference(found, at, end, name if name in found.conditions else None)
            at = end

    def name_of(self, field: Field) -> str | None:
        """With as few qualifiers as tell it apart, or None if none do."""
        rivals = [other for other in self._named[field.name] if other is not field]
        if field.name == "FILLER" or not rivals:
            return None if field.name == "FILLER" else field.name
        name = field.name
        for group in (each.name for each in field.ancestors() if each.name != "FILLER"):
            left = [other for other in rivals if any(each.name == group for each in other.ancestors())]
            name += f" OF {group}" * (len(left) < len(rivals))
            if not (rivals := left):
                return name
        return None

    def records_for(self, tokens: Sequence[Token]) -> set[int]:
        """Those that the code names, and those that their tables' lengths stand in."""
        needed = {reference.field.record for reference in self.references(tokens)}
        needed |= {self._indexes[token.text].record for token in tokens if token.text in self._indexes}
        return needed | {counter.record for each in self.fields(needed) if (counter := self.counter_of(each))}

    def counter_of(self, table: Field) -> Field | None:
        return next((each.field for each in self.references(table.after("DEPENDING", "ON"))), None)

    def declarations(self, records: Iterable[int]) -> str:
        """A harness's text from its ENVIRONMENT DIVISION to the end of these records."""
        items = [entry for each in self.fields(records) for entry in (each.entry, *each.conditions.values())]
        storage = "".join(as_source(entry) for entry in (*self.constants, *items))
        return f"{self._configuration}DATA DIVISION. WORKING-STORAGE SECTION.\n{storage}"


def sentences(tokens: Iterable[Token]) -> Iterator[list[Token]]:
    sentence: list[Token] = []
    for token in tokens:
        sentence.append(token)
        if token.text == ".":
            if len(sentence) > 1:
                yield sentence
            sentence = []


def _in_working_storage(entry: list[Token]) -> list[Token]:
    names = texts(entry)
    if "ANY" in names:
        return [*entry[:2], *words(f"PIC {_ANY_LENGTH}.")]
    dropped = {at for at, name in enumerate(names) if name in _ELSEWHERE}
    dropped |= {at - 1 for at in dropped if names[at - 1] == "IS"}
    return [token for at, token in enumerate(entry) if at not in dropped]


def _configuration(environment: Sequence[Token]) -> str:
    """What changes the meaning of literals, classes and function names."""
    special, previous, repository = "", "", ""
    for sentence in sentences(environment):
        names = texts(sentence)
        if previous == "SPECIAL-NAMES" and names[1] not in (".", "SECTION", "DIVISION"):
            end = min((names.index(word) for word in ("CRT", "CURSOR") if word in names), default=len(names) - 1)
            special = f"SPECIAL-NAMES. {spell(sentence[:end])}.\n" if end else ""
        if "INTRINSIC" in names:
            repository = "REPOSITORY. FUNCTION ALL INTRINSIC.\n"
        previous = names[0]
    return f"ENVIRONMENT DIVISION. CONFIGURATION SECTION.\n{special}{repository}" if special or repository else ""
