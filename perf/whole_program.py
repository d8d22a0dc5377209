"""Runs a whole program with a trace of its storage: the reference side of independent_check.py.

cobc translates the source as it stands, and the trace is added to the C. Names, addresses and sizes all come from that
C, so nothing of Hopperline's reads the COBOL. The patterns are those of GnuCOBOL 3.1.
"""

import re
import shutil
import struct
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from hopperline.domains.cobol.toolchain import compiler, installation
from hopperline.sandbox import Sandbox

NOW = "2026030405060708+0000"
"""What FUNCTION CURRENT-DATE gives, since the clock is stopped."""
OPENING = ""
"""The name of the statements that come before any header."""
PROGRAM_SUFFIXES = (".cbl", ".cob")
_CLOCK = {"COB_CURRENT_DATE": "2026/03/04 05:06:07.080000000+00:00"}
_SECONDS = 5
_MAX_DATA_BYTES = 2**20
_LOCAL_ALIGNMENT = 16
_HEAD = struct.Struct("=7IQ")
_FUNCTION = re.compile(r'^  #include "(\S+\.l\d*\.h)"\n.*?^/\* End (?:PROGRAM|FUNCTION)-ID \'(.*?)\'', re.M | re.S)
_STATIC = re.compile(r"^static (?:cob_u8_t|int)\s+(b_\d+)\b[^;]*;\s*/\* (.*?) \*/", re.M)
_FIELD = re.compile(r"cob_field (f_\d+)\s*= \{(\d+), (.*?), &a_\d+\};\s*/\* (.*?) \*/")
_DUMPED = re.compile(r'cob_dump_field_ext \( ?(?:0|1|77), "(.*?)", (.*), 0, 0\);')
_SOURCE_LINE = re.compile(r"\s*/\* Line: (\d+) *: (?:(Section|Paragraph|Entry) +)?(.*?) *: ")
_CALL = re.compile(r"\.func(?:int|null|ptr)\)? \(|\w_\d+__ \(|\bcob_sys_\w+ \(")
_ACCEPT = re.compile(r"\s*cob_accept(?!_date|_time|_field)\w* \((?:(.*)\);)?")
_OUTSIDE = {
    "SORT or MERGE with USING or GIVING": re.compile(r"\bcob_file_sort_(using|giving)"),
    "the screen": re.compile(r"\bcob_(screen_|field_display|field_accept|display_field|accept_field)"),
    "the environment": re.compile(r"\bcob_(display_(env|arg|command)|[gs]et_environment|delete_file)"),
    "FUNCTION RANDOM": re.compile(r"\bcob_intr_random"),
}

Kind = IntEnum(
    "Kind", "STORAGE ENTER END RETURN STOP GOBACK DISPLAY SEND READING FILE_DONE ASK RECEIVE ANSWERED OUTSIDE", start=0
)


class DoesNotRun(Exception):
    pass


class Content(NamedTuple):
    address: int
    """0 for a record that has no storage at the moment."""
    data: bytes


class Event(NamedTuple):
    kind: Kind
    call: int
    """Tells one activation of a program from another."""
    number: int
    """Of the paragraph that is entered or ends. Otherwise 1 for an ACCEPT, and for a READ in sequence."""
    depth: int
    """How many PERFORMs are under way."""
    name: str
    content: Content
    storage: tuple[Content, ...]


class Record(NamedTuple):
    name: str
    """A file's area is "NAME RECORD"."""
    is_static: bool
    initialiser: str


@dataclass
class TracedProgram:
    name: str
    source: Path
    records: list[Record]
    paragraphs: list[str] = field(default_factory=list)
    features: list[set[str]] = field(default_factory=list)
    """The verbs of each paragraph, and the routines of the run time that it calls."""
    events: list[Event] = field(default_factory=list)


def run_whole(source: Path, flags: Sequence[str], books: Sequence[Path], sandbox: Sandbox) -> list[TracedProgram]:
    """Traces the programs in a file, and those beside it that they name. `books` are folders of copybooks."""
    beside = {each.stem: each for each in sorted(source.parent.iterdir()) if each.suffix.lower() in PROGRAM_SUFFIXES}
    with tempfile.TemporaryDirectory(prefix="hopperline-") as name:
        folder, programs, sources = Path(name), list[TracedProgram](), [source]
        for number, each in enumerate(sources):
            file = _translate(each, folder / f"unit{number}.c", [*flags, *["-x"] * (each == source)], books, sandbox)
            text = file.read_text("latin-1") + file.with_suffix(".c.h").read_text("latin-1")
            named = dict.fromkeys(beside.get(word.strip()) for word in re.findall(r'"([\w -]+)"', text))
            sources += [other for other in named if other and other not in sources]
            _add_trace(file, each, programs)
        _link(folder, [f"unit{number}.c" for number in range(len(sources))], sandbox)
        for data in source.parent.iterdir():
            is_code = data.suffix.lower() in (*PROGRAM_SUFFIXES, ".cpy")
            if data.is_file() and not is_code and data.stat().st_size <= _MAX_DATA_BYTES:
                shutil.copyfile(data, folder / data.name)
        sandbox.run(["./whole.program"], folder, _SECONDS, environment=_CLOCK)
        if not (folder / "whole.trace").exists():
            raise DoesNotRun("does not start")
        _read_trace((folder / "whole.trace").read_bytes(), programs)
    return programs


def _translate(source: Path, target: Path, flags: Sequence[str], books: Sequence[Path], sandbox: Sandbox) -> Path:
    # -fdump makes cobc list every record. Nothing calls the code that it adds.
    command = [installation.cobc(), "-C", "-fdump=ALL", *flags, *(f"-I{each}" for each in books), "-o", target.name]
    for format in ("-fixed", "-free"):
        arguments = [*command, format, str(source)]
        if sandbox.run(arguments, target.parent, 30, spawns=True, readable=[source, *books]).status == 0:
            return target
    raise DoesNotRun("does not compile as a main program")


def _link(folder: Path, units: Sequence[str], sandbox: Sandbox) -> None:
    shutil.copyfile(Path(__file__).with_suffix(".h"), folder / "whole_program.h")
    options = ["-w", "-fsigned-char", "-rdynamic", *installation.include_flags(), "-o", "whole.program", *units]
    for tool in filter(None, (compiler.quick_compiler(), "cc")):
        if sandbox.run([tool, *options, *installation.library_flags()], folder, 120, spawns=True).status == 0:
            return
    raise DoesNotRun("does not link")


def _add_trace(file: Path, source: Path, programs: list[TracedProgram]) -> None:
    shared = file.with_suffix(".c.h").read_text("latin-1")
    header = "#define TRACE_MAIN\n" * (not programs) + '#include "whole_program.h"\n'

    def trace_function(found: re.Match[str]) -> str:
        own = file.with_name(found[1]).read_text("latin-1")
        program = TracedProgram(found[2].upper(), source, list(_find_records(found[0], own, shared)))
        names = {symbol: name.upper() for symbol, _, _, name in _FIELD.findall(own + shared)}
        start, marker, rest = found[0].partition("  /* PROCEDURE DIVISION */\n")
        code, exit_marker, end = rest.partition("  /* Program exit */\n")
        count = len(program.records)
        context = (
            f"trace_record trace_records[] = {{ {''.join(each.initialiser for each in program.records)} {{0}} }};\n"
            f"static trace_copy trace_copies[{count + 1}];\n"
            f"trace_context trace = {{ {len(programs)}, ++trace_calls, {count}, trace_records, trace_copies }};\n"
        )
        programs.append(program)
        start = start.replace("  /* Start of function code */\n", context)
        code = "\n".join(_trace_lines(code.split("\n"), program, names))
        end = re.sub(r"\A(\s*exit_program:)?", r"\g<0> TRACE(GOBACK, 0);", end)
        return f"{start}{marker}{code}\n{exit_marker}{end}"

    text = _FUNCTION.sub(trace_function, file.read_text("latin-1"))
    file.write_text(text.replace("#include <libcob.h>\n", f"#include <libcob.h>\n{header}", 1), "latin-1")


def _find_records(function: str, own: str, shared: str) -> Iterator[Record]:
    """`own` has the function's declarations, and `shared` those of all the programs in its file."""
    fields = {symbol: (size, data) for symbol, size, data, _ in _FIELD.findall(own + shared)}
    used = set(re.findall(r"\b[bf]_\d+", function + own))
    used |= {symbol for each in used & fields.keys() for symbol in re.findall(r"b_\d+", fields[each][1])}
    statics = {symbol: name for symbol, name in _STATIC.findall(own + shared) if symbol in used}
    for symbol, name in sorted(statics.items(), key=lambda pair: int(pair[0][2:])):
        yield Record(
            re.sub(r"^FILLER \d+", "FILLER", name.upper()), True, f"{{ 0, (size_t)&{symbol}, sizeof {symbol} }},"
        )
    local_offset = 0
    for part in function.partition("  P_dump:")[2].split("/* Dump "):
        for name, operand in _DUMPED.findall(part):
            symbol = re.search(r"\bf_\d+", operand)
            written = re.match(r"COB_SET_FLD ?\(\w+, (\d+),", operand)
            size = fields[symbol[0]][0] if symbol and symbol[0] in fields else written and written[1]
            base = re.search(r"(b_\d+)(, &a_\d+)?\)$", operand)
            is_index = symbol and "&b_" in fields[symbol[0]][1]
            if size and base and base[1] not in statics:
                yield Record(name.upper(), False, f"{{ &{base[1]}, 0, {size} }},")
            elif part.startswith("LOCAL-STORAGE") and not base and not is_index:
                if not size:  # the offsets of those that follow are unknown
                    break
                yield Record(name.upper(), False, f"{{ &cob_local_ptr, {local_offset}, {size} }},")
                local_offset += int(size) + -int(size) % _LOCAL_ALIGNMENT


def _trace_lines(lines: Sequence[str], program: TracedProgram, names: dict[str, str]) -> Iterator[str]:
    """Adds the trace to a procedure division, and notes its paragraphs in `program`."""

    def receive(operand: str, value: str) -> str:
        symbol = re.fullmatch(r"&(f_\d+)|COB_SET_DATA \((f_\d+), \w+(?: \+ \d+)?\)", operand)
        return f'trace_field(&trace, RECEIVE, "{names[symbol[1] or symbol[2]]}", {value});' if symbol else ""

    def end() -> str:
        return f"TRACE(END, {len(program.paragraphs) - 1});" if program.paragraphs else ""

    entering = answered = ""
    calls: list[str] = []  # What each CALL passes. The code for ON EXCEPTION, which may hold another, comes first.
    for line in lines:
        if entering and line.strip() and not re.match(r"\s*(l_\d+:|/\*(?! Line:| Implicit))", line):
            yield entering
            entering = ""
        if found := _SOURCE_LINE.match(line):
            calls += [""] * (found[3] == "CALL" and not found[2])
            if found[2] and (found[2] != "Entry" or OPENING not in program.paragraphs):
                yield end()
                entering = f"TRACE(ENTER, {len(program.paragraphs)});"
                program.paragraphs.append(OPENING if found[2] == "Entry" else found[3].upper())
                program.features.append(set())
            elif program.features:
                program.features[-1].add(found[3])
        elif program.features:
            program.features[-1].update(re.findall(r"\bcob_\w+(?= \()", line))
        if re.search(r"/\* Implicit (PERFORM|DECLARATIVE) return", line):
            yield end()
        elif line.strip().startswith("cob_stop_run ("):
            yield "TRACE(STOP, 0);"
        elif calls and (found := re.match(r"\s*(cob_procedure_params\[\d+\]) = (.*);", line)):
            calls[-1] += receive(found[2], found[1])
        for reason in (reason for reason, pattern in _OUTSIDE.items() if pattern.search(line)):
            line = _note_outside(line, reason)
        if calls and "cob_glob_ptr->cob_call_params =" in line:
            line += " TRACE(ASK, 0);"
        elif calls and _CALL.search(line):
            line, answered = f"{{ {line}", f"{calls.pop()} TRACE(ANSWERED, 0); }}"
        elif found := _ACCEPT.match(line):
            line, answered = f"TRACE(ASK, 1); {line}", f"{receive(found[1] or '', found[1])} TRACE(ANSWERED, 1);"
        elif line.strip() == "frame_ptr--;":
            line += " TRACE(RETURN, 0);"
        yield line
        if answered and line.rstrip().endswith(";"):  # a call may take several lines
            yield answered
            answered = ""
    yield entering + end()


def _note_outside(line: str, reason: str) -> str:
    """The call may be part of an expression, so the note goes with the function's name."""
    note = f'trace_put(&trace, OUTSIDE, 0, 0, "{reason}", "", 0)'
    return re.sub(rf"(?={_OUTSIDE[reason].pattern})\w+", lambda found: f"({note}, {found[0]})", line)


def _read_trace(trace: bytes, programs: Sequence[TracedProgram]) -> None:
    storages = [(Content(0, b""),) * len(each.records) for each in programs]
    at = 0
    while at + _HEAD.size <= len(trace):
        kind, program, call, number, depth, name_size, size, address = _HEAD.unpack_from(trace, at)
        start = at + _HEAD.size + name_size
        if (at := start + size) > len(trace):
            break
        content, storage = Content(address, trace[start:at]), storages[program]
        if kind == Kind.STORAGE:
            storages[program] = (*storage[:number], content, *storage[number + 1 :])
        else:
            name = trace[start - name_size : start].decode("latin-1")
            programs[program].events.append(Event(Kind(kind), call, number, depth, name, content, storage))
