"""A program's data and files, with every record moved into working storage."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, takewhile
from types import MappingProxyType

from hopperline.domains.cobol.syntax.environment import File, environment_paragraphs
from hopperline.domains.cobol.syntax.outline import CLAUSE_WORDS, FILE_LEVEL, SECTION_LEVEL, Divisions, Entry, entries
from hopperline.domains.cobol.syntax.source import WORD
from hopperline.domains.cobol.syntax.tokens import Token, as_source, spell, texts, words

NOW = "HL-NOW"
OUTCOME = "HL-OUTCOME"
"""Chooses between ON EXCEPTION and NOT ON EXCEPTION, after a stub."""
UNNAMED = "FILLER-HL"
"""How the name starts that is given to a FILLER which must be found."""
_REGISTERS = ("RETURN-CODE", "SORT-RETURN", "TALLY")
_SECTIONS = {"FILE", "WORKING-STORAGE", "LOCAL-STORAGE", "LINKAGE"}
_ELSEWHERE = {"BASED", "EXTERNAL", "GLOBAL"}
_SELECT_CLAUSES = {"ACCESS", "ASSIGN", "FILE", "LOCK", "RELATIVE", "RESERVE", "SHARING", "STATUS"}
_SELECT_CLAUSES |= {"SEQUENTIAL", "RANDOM", "DYNAMIC", "PASSWORD"}
_ANY_LENGTH = "X(16)"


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
    indexes: list["Field"] = field(default_factory=list)

    def after(self, *path: str) -> list[Token]:
        """What follows this word in its entry, without the optional words after it."""
        names = texts(self.entry)
        if path[0] not in names[1:]:
            return []
        at = names.index(path[0], 1) + 1
        return self.entry[at + (at < len(names) and names[at] in path[1:]) :]

    @cached_property
    def occurs(self) -> int:
        clause = texts(self.after("OCCURS")[:3])
        count = clause[2] if clause[1:2] == ["TO"] else clause[0] if clause else "0"
        return int(count) if count.isdigit() else 1

    @cached_property
    def tables(self) -> list["Field"]:
        """Each needs a subscript, outermost first."""
        return [each for each in reversed([self, *self.ancestors()]) if each.occurs]

    @property
    def fewest(self) -> int:
        """How few elements the table may have."""
        clause = texts(self.after("OCCURS")[:2])
        return int(clause[0]) if clause[1:] == ["TO"] and clause[0].isdigit() else 1

    @property
    def keys(self) -> list[tuple[str, bool]]:
        """The name of each key that the table is sorted by, and whether it ascends."""
        found, direction = [], ""
        for name in texts(self.entry):
            if name in CLAUSE_WORDS:
                direction = name if name in ("ASCENDING", "DESCENDING") else ""
            elif direction and name not in ("KEY", "IS"):
                found.append((name, direction == "ASCENDING"))
        return found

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
    def __init__(self, program: Divisions, implicit: Sequence[Token], configuration: str) -> None:
        """`implicit` has the entries that a translator would add."""
        self.records: list[list[Field]] = []
        """Each is a 01-level, and those that share its storage."""
        self.files: dict[str, File] = {}
        self.constants: list[list[Token]] = []
        self.indexes: dict[Field, Field] = {}
        """Each index, and its table."""
        self.file_clauses: dict[str, list[Token]] = defaultdict(list)
        self.shared: set[int] = set()
        """The GLOBAL and EXTERNAL records."""
        self._named: dict[str, list[Field]] = defaultdict(list)
        self._same_area: dict[str, str] = {}
        self.configuration = configuration
        ours = words(f"WORKING-STORAGE SECTION. 01 {NOW} PIC X(21). 01 {OUTCOME} PIC X VALUE '0'.")
        ours += self._select(program.environment)
        self._read(entries([*program.data, *words("."), *implicit]))
        while program.outer:
            program = program.outer
            inherited = list(_global_entries(program.data, {*self._named, *self.files}))
            ours += self._select(program.environment, {each.name for each in inherited if each.level == FILE_LEVEL})
            self._read(inherited)
        self._read(entries(ours))
        for name in _REGISTERS:
            if name not in self._named:
                self._add_undeclared(name)

    def _select(self, environment: Sequence[Token], only: Collection[str] | None = None) -> list[Token]:
        """Notes the files, and returns a status field for each that has none."""
        found, ours = environment_paragraphs(environment), []
        for sentence in sentences(found["FILE-CONTROL"]):
            names = [name for name in texts(sentence) if name not in ("OPTIONAL", "IS", "MODE", ".")]
            if len(names) < 2 or names[0] != "SELECT" or (only is not None and names[1] not in only):
                continue
            following, own_status = dict(reversed(list(pairwise(names)))), f"HL-STATUS-{len(self.files)}"
            key = _relative_key(names) or following.get("KEY") or following.get("RECORD")
            keyed = following.get("ACCESS") in ("RANDOM", "DYNAMIC")
            status = _qualified(names, "STATUS") or own_status
            self.files[names[1]] = File(
                records=[],
                status=status,
                key=(_qualified(names, "KEY") or key) if keyed else None,
                relative_key=_relative_key(names),
            )
            self.file_clauses[names[1]] += sentence
            ours += [] if "STATUS" in following else words(f"01 {own_status} PIC XX.")
        for clause in spell(found["I-O-CONTROL"]).split("SAME ")[1:]:
            sharing = [name for name in WORD.findall(clause) if name in self.files]
            self._same_area |= dict.fromkeys(sharing, sharing[0]) if sharing and clause.startswith("RECORD ") else {}
        return ours

    def _read(self, found: Iterable[Entry]) -> None:
        section, file = "", ""
        latest: Field | None = None
        for entry in found:
            if entry.level == SECTION_LEVEL:
                section, file, latest = entry.name, "", None
            elif entry.level == FILE_LEVEL:
                file, latest = entry.name if entry.name in self.files else "", None
                self.file_clauses[entry.name] += entry.tokens
                if file and "DEPENDING" in (names := [name for name in texts(entry.tokens) if name != "ON"]):
                    self.files[file].length = _qualified(names, "DEPENDING")
            elif section not in _SECTIONS:
                continue
            elif entry.level == 78 or "CONSTANT" in texts(entry.tokens):
                self.constants.append(entry.tokens)
            elif entry.level != 88:
                latest = self._add(entry, latest, file, section in ("FILE", "LINKAGE"))
            elif latest:
                latest.conditions[entry.name] = entry.tokens
                self._named[entry.name].append(latest)

    def _add(self, item: Entry, latest: Field | None, file: str, external: bool) -> Field:
        level, name, entry = item.level, item.name, _in_working_storage(item.tokens)
        parent = latest if level not in (1, 77) else None
        while parent and parent.parent and (parent.level >= level or level == 66):
            parent = parent.parent
        if parent:
            added = Field(name, level, entry, parent, parent.record, parent.external)
            parent.children.append(added)
        else:
            if name == "FILLER":  # the host finds a record by its name
                name = f"{UNNAMED}{len(self._named)}"
            entry = [*words("01"), *with_name(entry, name)[1:]]
            sharing = [file, *(other for other, area in self._same_area.items() if area == self._same_area.get(file))]
            earlier = (self._named[each][-1] for other in sharing if file for each in self.files[other].records)
            first = next(earlier, None)
            if first and "REDEFINES" not in texts(entry):
                entry[2:2] = words(f"REDEFINES {self.records[first.record][0].name}")
            if "REDEFINES" not in texts(entry) or not self.records:
                self.records.append([])
            is_shared = external or name.startswith("HL-") or not _ELSEWHERE.isdisjoint(texts(item.tokens))
            base = first or (latest if "REDEFINES" in texts(entry) else None)
            added = Field(name, 1, entry, None, base.record if base else len(self.records) - 1, is_shared)
            self.records[added.record].append(added)
            self.shared |= set() if {"GLOBAL", "EXTERNAL"}.isdisjoint(texts(item.tokens)) else {added.record}
            if file:
                self.files[file].records.append(name)
        self._named[name].append(added)
        for token in takewhile(lambda token: token.text not in CLAUSE_WORDS, added.after("INDEXED", "BY")):
            added.indexes.append(self._add_undeclared(token.text))
            self.indexes[added.indexes[-1]] = added
        return added

    def _add_undeclared(self, name: str) -> Field:
        """An index or a special register. It is state like any field, in a record of its own that has no entry."""
        self.records.append([added := Field(name, 1, [], None, len(self.records), external=True)])
        self._named[name].append(added)
        return added

    def declared_names(self) -> Iterator[str]:
        """Without what may be the clause of a nameless entry, as in `05 BINARY-LONG.`"""
        for name, fields in self._named.items():
            if any(each.children or each.after("PIC") or each.after("PICTURE") or name != each.name for each in fields):
                yield name

    def is_condition_name(self, name: str) -> bool:
        return any(name in each.conditions for each in self._named.get(name, ()))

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

    def label(self, field: Field) -> str | None:
        """Its name in a prompt. A FILLER is known by its first condition."""
        if field.name == "FILLER" or field.name.startswith(UNNAMED):
            return next((f"FILLER WITH {name}" for name in field.conditions), None)
        return self.name_of(field)

    def records_for(self, tokens: Sequence[Token]) -> set[int]:
        """Those that the code names, and those that their tables' lengths stand in."""
        needed = {reference.field.record for reference in self.references(tokens)}
        needed |= {table.record for each in needed if (table := self.indexes.get(self.records[each][0]))}
        return needed | {counter.record for each in self.fields(needed) if (counter := self.counter_of(each))}

    def counter_of(self, table: Field) -> Field | None:
        return next((each.field for each in self.references(table.after("DEPENDING", "ON"))), None)

    @property
    def heading(self) -> str:
        """A harness's text from its ENVIRONMENT DIVISION up to its first record."""
        constants = "".join(map(as_source, self.constants))
        return f"{self.configuration}DATA DIVISION. WORKING-STORAGE SECTION.\n{constants}"

    def entries(self, records: Iterable[int], names: Mapping[Field, str] = MappingProxyType({})) -> str:
        """`names` are for FILLERs."""
        own = {
            each: with_name(each.entry, names[each]) if each in names else each.entry for each in self.fields(records)
        }
        return "".join(
            as_source(entry) for each, first in own.items() if first for entry in (first, *each.conditions.values())
        )


def with_name(entry: list[Token], name: str) -> list[Token]:
    return [entry[0], *words(name), *entry[1 if texts(entry[1:2])[0] in CLAUSE_WORDS else 2 :]] if entry[1:] else entry


def _qualified(names: list[str], word: str) -> str | None:
    """The name after this word, with any qualifiers."""
    start = end = names.index(word) + 1 if word in names[:-1] else 0
    while start and end + 2 < len(names) and names[end + 1] in ("OF", "IN"):
        end += 2
    return " ".join(names[start : end + 1]) if start else None


def _relative_key(names: list[str]) -> str | None:
    """RELATIVE is also an organisation, and the word KEY is optional."""
    for at, (word, following) in enumerate(pairwise(names)):
        if word == "RELATIVE" and following not in _SELECT_CLAUSES:
            return _qualified(names[at:], following if following == "KEY" else word)
    return None


def _global_entries(division: Sequence[Token], hidden: Collection[str]) -> Iterator[Entry]:
    """What a contained program sees of this division, unless it has the same name itself."""
    file_is_global = is_seen = False
    for entry in entries(division):
        is_global = "GLOBAL" in texts(entry.tokens) and entry.name not in hidden
        if entry.level in (SECTION_LEVEL, FILE_LEVEL):
            file_is_global = is_seen = is_global
        elif entry.level in (1, 77):
            is_seen = is_global or (file_is_global and entry.name not in hidden)
        if is_seen or entry.level == SECTION_LEVEL:
            yield entry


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
    if "DISPLAY-1" in names or any(re.fullmatch(r"G+(\(\d+\))?", b) for a, b in pairwise(names) if a.startswith("PIC")):
        # GnuCOBOL lacks DBCS. A national character has the same two bytes.
        return words(
            re.sub(
                r"(USAGE (IS )?)?DISPLAY-1|(?<=PIC )G+|(?<=PICTURE )G+",
                lambda m: "N" * m[0].count("G") * (m[0][0] == "G"),
                spell(entry),
            )
        )
    dropped = {at for at, name in enumerate(names) if name in _ELSEWHERE}
    dropped |= {at - 1 for at in dropped if names[at - 1] == "IS"}
    return [token for at, token in enumerate(entry) if at not in dropped]
