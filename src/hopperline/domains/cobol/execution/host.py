"""Builds a harness, and runs it in the sandbox on many inputs. The other half of this is host.c."""

import re
import struct
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache
from itertools import accumulate, islice, pairwise
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel

from hopperline.domains.cobol.syntax.source import WORD
from hopperline.domains.cobol.toolchain import compiler, installation
from hopperline.errors import HopperlineError, InputError
from hopperline.sandbox import Sandbox, native
from hopperline.sandbox.toolchain import Toolchain

Dialect = Literal["ibm", "gnucobol", "mf"]
MAX_TICKS = 20_000
"""A test that enters more paragraphs and turns of loops than this is taken never to end."""
TURNS = 6
"""A stub supplies this many different inputs, and then repeats the last."""

_FLAGS = (
    "-free",
    "-w",
    "-fstatic-call",
    "-fstack-check",
    "-findirect-redefines",
    "-fec=EC-BOUND",
    "-fec=EC-DATA-INCOMPATIBLE",
)
Job = tuple[int, Sequence[tuple[bytes, bytes]]]
"""A variant, and packed inputs, each with the digest that is expected. It stops at the first that gives another."""
_STANDARDS = {"ibm": "-std=ibm", "gnucobol": "-std=default", "mf": "-std=mf"}
_SECONDS = 10
_MAX_DEATHS = 32
_FAIR_PROGRESS = 20  # jobs in one launch. With as many, running out of time is no fault of the next one's
_BROKEN = 99
_RESULT = struct.Struct("=I8s8s6I")
_NUMBER = struct.Struct("=I")
_PATCH = struct.Struct("=5I")


_TEXT_OR_WORD = re.compile(
    rf"""\b[GNZgnz](?=["'])(?:"(?:[^"\n]|"")*"|'(?:[^'\n]|'')*')|"(?:[^"\n]|"")*"|'(?:[^'\n]|'')*'|{WORD.pattern}"""
)
_MANGLED = re.compile("HLU-[0-9A-F]{8}")


def dialects_for(setting: Dialect | Literal["auto"]) -> tuple[Dialect, ...]:
    """In the order in which they are tried."""
    return ("ibm", "gnucobol") if setting == "auto" else (setting,)


class Build(BaseModel):
    """How a program is compiled."""

    dialect: Dialect
    encoding: str = "latin-1"
    """Of its literals, once they are in storage."""
    truncates: bool | None = None
    """Whether a binary field is cut to its picture. By default, the dialect decides."""
    osvs_arithmetic: bool = True
    """What -std=ibm brings, and release 0.1's tasks have. In GnuCOBOL 3.1 it makes 10 + (4 - 2) * 3 * 30 come to 10."""
    not_reserved: list[str] = []
    """The program's names that GnuCOBOL would take for words of its own."""

    @property
    def flags(self) -> list[str]:
        truncation = {None: [], True: ["-fbinary-truncate"], False: ["-fno-binary-truncate"]}[self.truncates]
        arithmetic = [] if self.osvs_arithmetic else ["-fno-arithmetic-osvs"]
        names = [f"-fnot-reserved={name}" for name in self.not_reserved if WORD.fullmatch(name)]
        return [_STANDARDS[self.dialect], *_FLAGS, *installation.common_flags(), *truncation, *arithmetic, *names]


class Detail(IntEnum):
    DIGEST_ONLY = 0
    WITH_FIELDS = 1
    WITH_TRACE = 2


class Behaviour(NamedTuple):
    """All that must be the same for a test to pass."""

    ending: str
    storage: str
    output: str
    calls: str


@dataclass(frozen=True)
class Run:
    behaviour: Behaviour
    path: bytes = b""
    fields: bytes = b""
    """The watched fields at the start, at each step of a trace, and at the end."""
    digest: bytes = bytes(8)
    """Of its behaviour."""
    notes: bytes = b""
    """The lines that `hl_note` wrote."""

    @property
    def fault(self) -> str | None:
        return self.behaviour.ending[1:] if self.behaviour.ending.startswith("!") else None

    @property
    def probes(self) -> tuple[int, ...]:
        return tuple(memoryview(self.path).cast("I"))


class DoesNotCompile(Exception):
    def __init__(self, diagnosis: compiler.Diagnosis) -> None:
        super().__init__(diagnosis.errors[0])
        self.diagnosis = diagnosis


def patch(key: int, turn: int, record: int, offset: int, content: bytes) -> bytes:
    return _PATCH.pack(key, turn, record, offset, len(content)) + content


def pack_patches(patches: Sequence[bytes]) -> bytes:
    return _NUMBER.pack(sum(map(len, patches))) + b"".join(patches)


def _host() -> Path:
    linking = [*installation.include_flags(), *installation.library_flags(), "-ldl"]
    return native.build_native(Path(__file__).with_name("host.c"), ["-O2", "-rdynamic", f"-DTURNS={TURNS}", *linking])


@contextmanager
def build_host(source: str, build: Build, sandbox: Sandbox) -> Iterator["Host"]:
    """Raises DoesNotCompile."""
    with tempfile.TemporaryDirectory(prefix="hopperline-") as name:
        file = Path(name) / "harness.cob"
        # Under -std=mf, GnuCOBOL 3.2 drops a full stop that stands in the first column.
        file.write_text(_in_ascii(source, build.encoding).replace("\n.", "\n ."), "ascii")
        installation.write_word_list(file.parent, build.dialect, source)
        if (diagnosis := compiler.shared_object(file, build.flags, sandbox)).errors:
            errors = tuple(_MANGLED.sub(lambda found: _unmangle(source, found[0]), each) for each in diagnosis.errors)
            raise DoesNotCompile(replace(diagnosis, errors=errors))
        yield Host(file.parent, sandbox)


def _in_ascii(source: str, encoding: str) -> str:
    """Line for line. A literal in another script becomes its bytes in hexadecimal, and a name gets another."""

    def spell_out(found: re.Match[str]) -> str:
        if (text := found[0]).isascii():
            return text
        if (quote := text[-1]) not in "\"'":
            return _mangle(text)
        content = text[text.index(quote) + 1 : -1].replace(quote * 2, quote) + "\0" * (text[0] in "Zz")
        return f'X"{content.encode(encoding, errors="backslashreplace").hex()}"'

    return source if source.isascii() else _TEXT_OR_WORD.sub(spell_out, source).encode("ascii", "replace").decode()


def _mangle(name: str) -> str:
    return f"HLU-{zlib.crc32(name.encode(errors='replace')):08X}"


def _unmangle(source: str, mangled: str) -> str:
    return next((name for name in WORD.findall(source) if not name.isascii() and _mangle(name) == mangled), mangled)


@cache
def check_host(sandbox: Sandbox) -> None:
    """Builds and runs the least of harnesses, so that a broken toolchain is never taken for a wrong answer."""
    source = 'PROGRAM-ID. HARNESS. PROCEDURE DIVISION. DISPLAY 6. CALL "hl_end" USING "well" RETURN-CODE.\n'
    try:
        with build_host(f"IDENTIFICATION DIVISION. {source}", Build(dialect="ibm"), sandbox) as host:
            (run,) = host.run([pack_patches([])])[0]
    except DoesNotCompile as error:
        raise InputError(
            f"cobc cannot build a correct program ({error}). Reinstall GnuCOBOL: {installation.INSTALL}"
        ) from None
    if (run.behaviour.ending, run.behaviour.output) != ("well", "6\n"):
        raise InputError(
            f"A correct program does not run ({run.behaviour.ending}). Reinstall GnuCOBOL: {installation.INSTALL}"
        )


@dataclass(frozen=True)
class Storage:
    """What the host looks at."""

    records: Sequence[int] = ()
    """How many bytes of each count as the result."""
    watched: Sequence[tuple[int, int, int, int]] = ()
    """Each is a record, an offset, a size and one of host.c's kinds of sign."""


@dataclass(frozen=True)
class Host:
    folder: Path
    sandbox: Sandbox
    max_ticks: int = MAX_TICKS

    def run(
        self,
        inputs: Sequence[bytes],
        variants: Sequence[int] = (0,),
        storage: Storage | None = None,
        detail: Detail = Detail.DIGEST_ONLY,
    ) -> Mapping[int, list[Run]]:
        """Each variant on each packed input."""
        jobs = [(variant, [(each, bytes(8))]) for variant in variants for each in inputs]
        runs = iter(run for _, run in self._finish(jobs, storage or Storage(), detail))
        return {variant: list(islice(runs, len(inputs))) for variant in variants}

    def first_failures(self, jobs: Sequence[Job], storage: Storage) -> list[int | None]:
        """For each variant, the first of its inputs on which its behaviour does not have the digest given."""
        found = self._finish(jobs, storage, Detail.DIGEST_ONLY)
        return [None if run.digest == tests[at][1] else at for (_, tests), (at, run) in zip(jobs, found, strict=True)]

    def _finish(self, jobs: Sequence[Job], storage: Storage, detail: Detail) -> list[tuple[int, Run]]:
        """Starts the host again whenever a run has ended it."""
        done: list[tuple[int, Run]] = []
        deaths: Counter[int] = Counter()
        while len(done) < len(jobs):
            finished, cause = self._launch(jobs[len(done) :], storage, detail)
            done += finished
            if (rest := jobs[len(done) :]) and not (cause.startswith("it ran") and len(finished) >= _FAIR_PROGRESS):
                # A variant that keeps dying, or has used up the time, would most likely do so on its other inputs too.
                deaths[rest[0][0]] += _MAX_DEATHS if cause.startswith("it ran") else 1
                lost = sum(job[0] == rest[0][0] for job in rest) if deaths[rest[0][0]] >= _MAX_DEATHS else 1
                done += [(0, Run(Behaviour(f"!{cause}", "", "", "")))] * lost
        return done

    def _launch(self, jobs: Sequence[Job], storage: Storage, detail: Detail) -> tuple[list[tuple[int, Run]], str]:
        inputs = dict.fromkeys(each for _, tests in jobs for each, _ in tests)
        starts = dict(zip(inputs, map(_NUMBER.pack, accumulate(map(len, inputs), initial=4)), strict=False))
        watched = [number for span in storage.watched for number in span]
        head = [
            len(storage.records),
            *storage.records,
            len(storage.watched),
            *watched,
            detail,
            self.max_ticks,
            len(jobs),
        ]
        size = sum(map(len, inputs))
        parts = [_NUMBER.pack(size + -size % 4), *inputs, bytes(-size % 4), struct.pack(f"={len(head)}I", *head)]
        for variant, tests in jobs:
            parts += [struct.pack("=2I", variant, len(tests)), *(starts[each] + digest for each, digest in tests)]
        (self.folder / "jobs").write_bytes(b"".join(parts))
        (self.folder / "results").unlink(missing_ok=True)
        outcome = self.sandbox.run([str(_host())], self.folder, _SECONDS)
        if outcome.status == _BROKEN or not (self.folder / "results").exists():
            raise HopperlineError(
                f"The test host failed, for a reason that is not in the code: {outcome.output[-300:]}"
            )
        said = re.search(r"error: (.*)", outcome.output)
        cause = said[1] if said and not outcome.stopped else f"it {outcome.ending}"
        return list(_runs((self.folder / "results").read_bytes())), cause


def _runs(results: bytes) -> Iterator[tuple[int, Run]]:
    """Each job's last run, and which of its inputs that was on."""
    at = 0
    while at + _RESULT.size <= len(results):
        number, digest, storage, *sizes = _RESULT.unpack_from(results, at)
        at += _RESULT.size
        ending, output, calls, path, fields, notes = (results[a:b] for a, b in pairwise(accumulate(sizes, initial=at)))
        if (at := at + sum(sizes)) <= len(results):
            behaviour = Behaviour(
                ending.decode("latin-1"), storage.hex(), output.decode("latin-1"), calls.decode("latin-1")
            )
            yield number, Run(behaviour, path, fields, digest, notes)


def _check_tools(sandbox: Sandbox) -> dict[str, str]:
    installation.cobc()  # first, since installing it brings the C compiler that the sandbox needs
    versions = {"sandbox": sandbox.check(), "cobc": compiler.check_compiler(sandbox)}
    check_host(sandbox)
    return versions


GNUCOBOL = Toolchain(
    programs=("cobc", "cc", "gcc", "tcc", "clang"),
    folders=("share/gnucobol", "etc/gnucobol"),
    settings=("COB_CFLAGS", "COB_LDFLAGS"),
    locations=("COB_CC", "COB_CONFIG_DIR"),
    check=_check_tools,
    banner=r"Warning: program compiled against libxml .*\n",  # in Debian 13, where no setting silences it
)
