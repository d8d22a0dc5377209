"""Generates the symbolic-map copybook of a CICS screen map, as assembling its BMS macros with TYPE=DSECT would."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

from hopperline.domains.corpus import UnusableFile

_MAP_SET = re.compile(r"^(?:[A-Z@#$][\w@#$]*)? +DFHMSD ", re.IGNORECASE | re.MULTILINE)
_MACRO = re.compile(r"(\S*) +(DFHMSD|DFHMDI|DFHMDF)(?: +(.*)|$)", re.IGNORECASE)
_OPERAND = re.compile(r"(\w+)=('(?:[^']|'')*'|\([^)]*\)|[^,]*)")
_OPERANDS = re.compile(r"(?:'[^']*'?|[^' ])*")
_CONTINUED_IN, _RESUMES_IN = 71, 15
# In the order of their bytes.
_SUFFIXES = {"COLOR": "C", "PS": "P", "HILIGHT": "H", "VALIDN": "V", "OUTLINE": "U", "SOSI": "M", "TRANSP": "T"}
_EXTATT = ("COLOR", "PS", "HILIGHT", "VALIDN")

Operands = dict[str, str]


@dataclass(frozen=True)
class _Field:
    name: str
    length: int
    operands: Operands

    def data(self, suffix: str, operand: str) -> str:
        return f"{self.name}{suffix} PIC {self.operands.get(operand, '').strip(chr(39)) or f'X({self.length})'}"


@dataclass(frozen=True)
class _Map:
    name: str
    operands: Operands
    """Its own, over those of its map set."""
    groups: list[list[_Field]] = field(default_factory=list)
    """Fields that share a GRPNAME are one field on the screen. Any other is a group of one."""

    @property
    def attributes(self) -> list[str]:
        named = {*re.findall(r"\w+", self.operands.get("DSATTS", ""))}
        named.update(_EXTATT if self.operands.get("EXTATT") == "YES" else ())
        return [suffix for attribute, suffix in _SUFFIXES.items() if attribute in named]


def is_map_set(text: str) -> bool:
    return ("DFHMSD" in text or "dfhmsd" in text) and _MAP_SET.search(text) is not None


def symbolic_map(text: str) -> tuple[list[str], str]:
    """The names of the file's map sets, and their copybook in fixed format."""
    names: list[str] = []
    maps: list[_Map] = []
    inherited: Operands = {}
    for label, macro, operands in _macros(text):
        if macro == "DFHMSD":
            inherited = operands
            names += [label] if label and operands.get("TYPE") != "FINAL" else []
        elif macro == "DFHMDI":
            maps.append(_Map(label, inherited | operands))
        elif label and maps and (length := _length(operands)):
            groups, group = maps[-1].groups, operands.get("GRPNAME")
            if not (group and groups and groups[-1][0].operands.get("GRPNAME") == group):
                groups.append([])
            groups[-1].append(_Field(label, length, operands))
    entries = list(_records([screen for screen in maps if screen.name]))
    if not entries:
        raise UnusableFile("screen map with no named map")
    return names, "".join(_card(level, entry) for level, entry in entries)


def _macros(text: str) -> Iterator[tuple[str, str, Operands]]:
    lines = iter(text.upper().split("\n"))
    for line in lines:
        if line.startswith(("*", ".*")):
            continue
        macro = _MACRO.match(line[:_CONTINUED_IN])
        written = _OPERANDS.findall(macro[3] or "")[0] if macro else ""
        while line[_CONTINUED_IN : _CONTINUED_IN + 1].strip():
            line = next(lines, "")
            rest = line[_RESUMES_IN:_CONTINUED_IN]
            if written.count("'") % 2:  # inside a literal, where a space is not the end of the operands
                written += _OPERANDS.findall("'" + rest)[0][1:]
            else:
                written += _OPERANDS.findall(rest.lstrip())[0]
        if macro:
            yield macro[1], macro[2], dict(_OPERAND.findall(written))


def _length(operands: Operands) -> int:
    if re.fullmatch(r"[0-9]{1,5}", length := operands.get("LENGTH", "")):
        return int(length)
    if picture := operands.get("PICIN") or operands.get("PICOUT"):
        symbols = re.findall(r"([^SVP'()])(?:\(([0-9]{1,5})\))?", re.sub(r"P\(\d+\)", "", picture))
        return sum(int(times or 1) for _, times in symbols)
    if initial := operands.get("INITIAL"):
        return len(initial[1:-1].replace("''", "'").replace("&&", "&"))
    return len(operands.get("XINIT", "").strip("'")) // 2


def _records(maps: list[_Map]) -> Iterator[tuple[int, str]]:
    unnamed = (f"DFHMS{number}" for number in count(1))
    base = ""
    for screen in maps:
        mode, own_storage = screen.operands.get("MODE", "OUT"), screen.operands.get("STORAGE") == "AUTO"
        base = "" if own_storage else base  # otherwise, the maps of a set lie over each other
        for side in {"IN": "I", "INOUT": "IO"}.get(mode, "O"):
            yield 1, screen.name + side + (f" REDEFINES {base}" if base else "")
            base = base or screen.name + side
            if screen.operands.get("TIOAPFX", "YES" if own_storage else "NO") == "YES":
                yield 2, "FILLER PIC X(12)"
            elif not screen.groups:
                yield 2, "FILLER PIC X"
            for group in screen.groups:
                if side == "I":
                    yield from _input(group, screen.attributes, mode)
                else:
                    yield from _output(group, screen.attributes, mode, unnamed)


def _repeats(group: list[_Field]) -> str:
    times = group[0].operands.get("OCCURS", "")
    return f" OCCURS {times} TIMES" if re.fullmatch(r"[0-9]{1,5}", times) else ""


def _input(group: list[_Field], attributes: list[str], mode: str) -> Iterator[tuple[int, str]]:
    name, repeats = group[0].name, _repeats(group)
    if parent := f"{name}D{repeats}" if repeats else group[0].operands.get("GRPNAME"):
        yield 2, parent
    level = 3 if parent else 2
    yield level, f"{name}L COMP PIC S9(4)"
    yield level, f"{name}F PIC X"
    if mode == "INOUT" and not parent:
        yield level, f"FILLER REDEFINES {name}F"
        yield level + 1, f"{name}A PIC X"
    if attributes:
        yield level, f"FILLER PIC X({len(attributes)})"
    yield from ((level, part.data("I", "PICIN")) for part in group)


def _output(group: list[_Field], attributes: list[str], mode: str, unnamed: Iterator[str]) -> Iterator[tuple[int, str]]:
    name, repeats, parent = group[0].name, _repeats(group), group[0].operands.get("GRPNAME")
    if repeats or (parent and mode == "INOUT"):  # the input record has taken the group's name
        parent = next(unnamed) + repeats
    if parent:
        yield 2, parent
    level = 3 if parent else 2
    if mode == "INOUT" and not parent:
        yield level, "FILLER PIC X(3)"
    else:
        yield level, "FILLER PIC X(2)"
        yield level, f"{name}A PIC X"
    yield from ((level, f"{name}{suffix} PIC X") for suffix in attributes)
    yield from ((level, part.data("O", "PICOUT")) for part in group)


def _card(level: int, entry: str) -> str:
    line = f"{'':{7 if level == 1 else 7 + 2 * level}}{level:02}  {entry}."
    if len(line) > 72:
        line = re.sub(" (?=PIC |REDEFINES )", "\n" + " " * 15, line, count=1)
    return line + "\n"
