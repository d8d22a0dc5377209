"""Asks GnuCOBOL whether a program compiles, and has it build one, inside the sandbox."""

import re
import shutil
import signal
import struct
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from hopperline.domains.cobol.syntax.copybooks import book_format, copies
from hopperline.domains.cobol.syntax.source import Format, mask_literals
from hopperline.domains.cobol.syntax.stand_ins import STAND_INS
from hopperline.domains.cobol.toolchain.installation import INSTALL, cobc, common_flags, include_flags
from hopperline.domains.cobol.toolchain.translator import overwrite, translate, with_implicit_blocks
from hopperline.errors import HopperlineError, InputError
from hopperline.sandbox import Outcome, Sandbox

_GNUCOBOL_BOOKS = ("SCREENIO", "SQLDA", "XFHFCD", "XFHFCD3")
SECONDS = 30
_MESSAGE = re.compile(r"^[^\s:]+:(?:(\d+):)?(?:\d+:)? (error|warning): (.*)$", re.MULTILINE)
_MACHINE_FAULT = re.compile(
    r"^cobc: .*(No space left|Too many open files|Input/output error)|error while loading", re.M
)
_CRASHES = {-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGXFSZ, signal.SIGSEGV, signal.SIGABRT}
_ELF = b"\x7fELF\x02\x01"  # 64 bits, little-endian
_GNU_STACK = struct.pack("<2I6Q", 0x6474E551, 6, 0, 0, 0, 0, 0, 16)  # read and write
_PROBE = "IDENTIFICATION DIVISION.\nPROGRAM-ID. PROBE.\nPROCEDURE DIVISION.\n    DISPLAY {}.\n"


@dataclass(frozen=True)
class Diagnosis:
    errors: tuple[str, ...]
    warnings: int = 0
    lines: tuple[int, ...] = ()
    """Of each error. 0 where cobc gave none."""


def check_compiler(sandbox: Sandbox) -> str:
    """Returns cobc's version, once it has accepted a right program and refused a wrong one."""
    right, wrong = (_compile(_PROBE.format(operand), "free", (), sandbox) for operand in ("1", "UNDEFINED-NAME"))
    if right.errors or not wrong.errors:
        fault = f"refuses a correct program ({right.errors[0]})" if right.errors else "accepts a wrong program"
        raise InputError(f"{cobc()} {fault}. Reinstall GnuCOBOL: {INSTALL}")
    with tempfile.TemporaryDirectory(prefix="hopperline-") as folder:
        return sandbox.run([cobc(), "--version"], Path(folder), SECONDS).output.partition("\n")[0].split()[-1]


def diagnose(program: str, format: Format, copybooks: Mapping[str, str], sandbox: Sandbox) -> Diagnosis:
    return _remembered(program, format, tuple(copybooks.items()), sandbox)


def _compile(program: str, format: Format, copybooks: tuple[tuple[str, str], ...], sandbox: Sandbox) -> Diagnosis:
    books = {**STAND_INS, **dict(copybooks)}
    program = with_implicit_blocks(program, format, "".join([program, *dict(copybooks).values()]))
    # Each copybook is written under a number, so that no name in a program can lead out of the folder.
    numbers: dict[str, int] = {}
    files: dict[str, str] = {}
    waiting = [("program.cob", program, format)]
    while waiting:
        file, text, own_format = waiting.pop()
        text = translate(text, own_format)
        if _splits_copy(text, own_format):
            return Diagnosis(("the word COPY is split over two lines",))
        for copy in reversed(list(copies(text, own_format))):
            if copy.name not in books and copy.name in _GNUCOBOL_BOOKS:
                text = overwrite(text, copy.start, copy.end, copy.name.lower())
                continue
            if copy.name not in books:
                return Diagnosis((f"copybook {copy.name} not found",))
            if copy.name not in numbers:
                numbers[copy.name] = len(numbers)
                book = books[copy.name]
                waiting.append((f"B{numbers[copy.name]}", book, book_format(book, format)))
            text = overwrite(text, copy.start, copy.end, f"B{numbers[copy.name]}")
        files[file] = text
    return _run(files, format, sandbox)


_remembered = lru_cache(maxsize=512)(_compile)


def _splits_copy(text: str, format: Format) -> bool:
    """A continuation line can spell a COPY that `copies` does not see, and cobc would read any file that it names."""
    if format == "free" or not re.search(r"(?m)^.{6}-", text):
        return False
    view = mask_literals(text, format)
    pairs = zip(text.split("\n"), view.split("\n"), strict=True)
    joined = "".join(code.strip() if line[6:7] == "-" else f" {code.strip()}" for line, code in pairs if code.strip())
    return len(re.findall("COPY|INCLUDE", joined)) > len(re.findall("COPY|INCLUDE", view))


def _run(files: Mapping[str, str], format: Format, sandbox: Sandbox) -> Diagnosis:
    with tempfile.TemporaryDirectory(prefix="hopperline-") as name:
        folder = Path(name)
        for file, text in files.items():
            (folder / file).write_bytes(text.encode("latin-1", errors="replace"))  # cobc counts columns in bytes
        command = [cobc(), "-fsyntax-only", "-Wall", *common_flags(), f"-{format}", "program.cob"]
        return read_diagnosis(sandbox.run(command, folder, SECONDS, spawns=True))


def read_diagnosis(outcome: Outcome) -> Diagnosis:
    """Raises if cobc failed through no fault of the program's."""
    messages = _MESSAGE.findall(outcome.output)
    errors = tuple(text for _, severity, text in messages if severity == "error")
    if outcome.status == 0:
        return Diagnosis((), len(messages))
    if outcome.status is None or outcome.flooded:
        return Diagnosis((f"cobc {outcome.ending}",))
    lines = tuple(int(line or 0) for line, severity, _ in messages if severity == "error")
    if outcome.status in _CRASHES or "cobc: aborting compile" in outcome.output:
        return Diagnosis(errors or ("cobc crashed on this program",), lines=lines)
    if not errors or _MACHINE_FAULT.search(outcome.output):
        raise HopperlineError(
            f"cobc failed with status {outcome.status}, for a reason that is not in the program: "
            f"{outcome.output.strip()[-300:] or 'no output'}. `hopperline doctor` checks the compiler."
        )
    return Diagnosis(errors, lines=lines)


def quick_compiler() -> str | None:
    return shutil.which("tcc")


def shared_object(source: Path, flags: Sequence[str], sandbox: Sandbox) -> Diagnosis:
    """Writes `source` with the suffix .so, unless there are errors. Whatever loads it must have loaded libcob.

    With tcc that takes a third of the time that gcc needs.
    """
    folder, target = source.parent, source.with_suffix(".so").name
    if tcc := quick_compiler():
        # cobc finds every error in the COBOL before it writes any C.
        diagnosis = read_diagnosis(sandbox.run([cobc(), "-C", *flags, source.name], folder, SECONDS, spawns=True))
        if diagnosis.errors:
            return diagnosis
        command = [tcc, "-shared", "-w", "-fsigned-char", *include_flags(), "-o", target, f"{source.stem}.c"]
        if sandbox.run(command, folder, SECONDS, spawns=True).status == 0:
            _add_stack_header(folder / target)
            return diagnosis
    command = [cobc(), "-m", "-O0", "-A", "-w -g0", *flags, "-o", target, source.name]
    return read_diagnosis(sandbox.run(command, folder, SECONDS, spawns=True))


def _add_stack_header(library: Path) -> None:
    """tcc writes none, which asks for an executable stack, and glibc 2.41 refuses to load such a library.

    The table of program headers has no room to grow, so it moves to the end of the file.
    """
    image = bytearray(library.read_bytes())
    if image.startswith(_ELF):
        image += bytes(-len(image) % 8)
        start, count = struct.unpack_from("<Q16xH", image, 32)  # e_phoff, e_phnum
        struct.pack_into("<Q", image, 32, len(image))
        struct.pack_into("<H", image, 56, count + 1)
        library.write_bytes(image + image[start : start + count * len(_GNU_STACK)] + _GNU_STACK)
