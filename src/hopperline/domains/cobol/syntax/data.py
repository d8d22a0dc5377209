"""A program's data and files, with every record moved into working storage."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from pydantic import BaseModel

from hopperline.domains.cobol.syntax.tokens import Token, as_source, spell, texts, words

NOW = "HL-NOW"
_SECTIONS = {"FILE", "WORKING-STORAGE", "LOCAL-STORAGE", "LINKAGE"}
_CLAUSES = {
    "PIC", "PICTURE", "VALUE", "VALUES", "USAGE", "OCCURS", "REDEFINES", "COMP", "COMP-3", "BINARY", "SIGN", "POINTER",
    "INDEXED", "ASCENDING", "DESCENDING", "DEPENDING", "SYNC", "JUST", "JUSTIFIED", "BLANK", ".",
}  # fmt: skip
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
        for entry in sentences(_without_exec(division)):
            names = texts(entry)
            if names[1] == "SECTION":
                section, file, latest = names[0], None, None
            elif names[0] in ("FD", "SD"):
                file, latest = self.files.get(names[1]), None
            elif section not in _SECTIONS or not names[0].isdigit():
                continue
            elif names[0] == "78" or "CONSTANT" in names:
                self.constants.append(entry)
            elif names[0] == "88":
                if latest:
                    latest.conditions[names[1]] = entry
                    self._named[names[1]].append(latest)
            else:
                latest = self._add(_in_working_storage(entry), latest, file, section in ("FILE", "LINKAGE"))

    def _add(self, entry: list[Token], latest: Field | None, file: File | None, external: bool) -> Field:
        level = int(entry[0].text)
        name = "FILLER" if entry[1].text in _CLAUSES else entry[1].text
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
            if token.text in _CLAUSES:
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
        entries = [entry for each in self.fields(records) for entry in (each.entry, *each.conditions.values())]
        storage = "".join(as_source(entry) for entry in (*self.constants, *entries))
        return f"{self._configuration}DATA DIVISION. WORKING-STORAGE SECTION.\n{storage}"


def sentences(tokens: Iterable[Token]) -> Iterator[list[Token]]:
    sentence: list[Token] = []
    for token in tokens:
        sentence.append(token)
        if token.text == ".":
            if len(sentence) > 1:
                yield sentence
            sentence = []


def _without_exec(tokens: Iterable[Token]) -> Iterator[Token]:
    inside = False
    for token in tokens:
        inside |= token.text == "EXEC"
        if not inside:
            yield token
        inside &= token.text != "END-EXEC"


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
