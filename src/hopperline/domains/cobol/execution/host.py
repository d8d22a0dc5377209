"""Builds a harness, and runs it in the sandbox on many inputs. The other half of this is host.c."""

import re
import struct
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from hopperline.domains.cobol.toolchain import compiler
from hopperline.errors import HopperlineError, InputError
from hopperline.sandbox import Sandbox, native
from hopperline.sandbox.toolchain import Toolchain

Dialect = Literal["ibm", "gnucobol", "mf"]
TURNS = 6
"""A stub supplies this many different inputs, and then repeats the last."""

_FLAGS = (
    "-free",
    "-w",
    "-fstatic-call",
    "-fstack-check",
    "-fec=EC-BOUND",
    "-fec=EC-DATA-INCOMPATIBLE",
    *compiler.RELAXED,
)
_STANDARDS = {"ibm": "-std=ibm", "gnucobol": "-std=default", "mf": "-std=mf"}
_SECONDS = 10
_MAX_DEATHS = 32
_BROKEN = 99
_PARTS = 7
_NUMBER = struct.Struct("=I")
_PATCH = struct.Struct("=5I")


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
    ticks: int = 0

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
    return _NUMBER.pack(len(patches)) + b"".join(patches)


def flags(dialect: Dialect) -> list[str]:
    return [_STANDARDS[dialect], *_FLAGS]


def _host() -> Path:
    options = ["-O2", "-rdynamic", f"-DTURNS={TURNS}", *compiler.include_flags(), *compiler.library_flags(), "-ldl"]
    return native.build_native(Path(__file__).with_name("host.c"), options)


@contextmanager
def build_host(source: str, dialect: Dialect, sandbox: Sandbox) -> Iterator["Host"]:
    """Raises DoesNotCompile."""
    with tempfile.TemporaryDirectory(prefix="hopperline-") as name:
        file = Path(name) / "harness.cob"
        file.write_bytes(source.encode("latin-1", errors="replace"))
        if (diagnosis := compiler.shared_object(file, flags(dialect), sandbox)).errors:
            raise DoesNotCompile(diagnosis)
        yield Host(file.parent, sandbox)


@cache
def check_host(sandbox: Sandbox) -> None:
    """Builds and runs the least of harnesses, so that a broken toolchain is never taken for a wrong answer."""
    source = 'PROGRAM-ID. HARNESS. PROCEDURE DIVISION. DISPLAY 6. CALL "hl_end" USING "well" RETURN-CODE.\n'
    try:
        with build_host(f"IDENTIFICATION DIVISION. {source}", "ibm", sandbox) as host:
            (run,) = host.run([pack_patches([])])[0]
    except DoesNotCompile as error:
        raise InputError(
            f"cobc cannot build a correct program ({error}). Reinstall GnuCOBOL: {compiler.INSTALL}"
        ) from None
    if (run.behaviour.ending, run.behaviour.output) != ("well", "6\n"):
        raise InputError(
            f"A correct program does not run ({run.behaviour.ending}). Reinstall GnuCOBOL: {compiler.INSTALL}"
        )


@dataclass(frozen=True)
class Host:
    folder: Path
    sandbox: Sandbox

    def run(
        self,
        inputs: Sequence[bytes],
        variants: Sequence[int] = (0,),
        records: Sequence[int] = (),
        watched: Sequence[tuple[int, int, int, int]] = (),
        detail: Detail = Detail.DIGEST_ONLY,
    ) -> Mapping[int, list[Run]]:
        """Each variant on each packed input.

        `records` are sizes. Each of `watched` is a record, an offset, a size and one of host.c's kinds of sign.
        """
        head = [len(records), *records, len(watched), *(number for span in watched for number in span), detail]
        runs: dict[int, list[Run]] = {variant: [] for variant in variants}
        jobs = [(variant, number) for variant in variants for number in range(len(inputs))]
        deaths: Counter[int] = Counter()
        while jobs:
            finished, cause = self._launch(head, jobs, inputs)
            for (variant, _), run in zip(jobs, finished, strict=False):
                runs[variant].append(run)
            jobs = jobs[len(finished) :]
            if jobs:
                # A variant that keeps dying, or has used up the time, would most likely do so on its other inputs too.
                deaths[jobs[0][0]] += _MAX_DEATHS if cause.startswith("it ran") else 1
                lost = sum(job[0] == jobs[0][0] for job in jobs) if deaths[jobs[0][0]] >= _MAX_DEATHS else 1
                runs[jobs[0][0]] += [Run(Behaviour(f"!{cause}", "", "", ""))] * lost
                jobs = jobs[lost:]
        return runs

    def _launch(self, head: list[int], jobs: list[tuple[int, int]], inputs: Sequence[bytes]) -> tuple[list[Run], str]:
        starts = [4 * (len(head) + 1 + 2 * len(jobs))]
        for each in inputs:
            starts.append(starts[-1] + len(each))
        numbers = [*head, len(jobs), *(part for variant, number in jobs for part in (variant, starts[number]))]
        (self.folder / "jobs").write_bytes(b"".join([struct.pack(f"={len(numbers)}I", *numbers), *inputs]))
        (self.folder / "results").unlink(missing_ok=True)
        outcome = self.sandbox.run([str(_host())], self.folder, _SECONDS)
        if outcome.status == _BROKEN or not (self.folder / "results").exists():
            raise HopperlineError(
                f"The test host failed, for a reason that is not in the code: {outcome.output[-300:]}"
            )
        said = re.search(r"error: (.*)", outcome.output)
        cause = said[1] if said and not outcome.stopped else f"it {outcome.ending}"
        return list(_runs((self.folder / "results").read_bytes())), cause


def _runs(results: bytes) -> Iterator[Run]:
    at, parts = 0, []
    while at + 4 <= len(results):
        end = at + 4 + _NUMBER.unpack_from(results, at)[0]
        parts.append(results[at + 4 : end])
        at = end
        if len(parts) == _PARTS and at <= len(results):
            ending, storage, output, calls, path, fields, ticks = parts
            texts = (ending.decode("latin-1"), storage.hex(), output.decode("latin-1"), calls.decode("latin-1"))
            yield Run(Behaviour(*texts), path, fields, _NUMBER.unpack(ticks)[0])
            parts = []


def _check_tools(sandbox: Sandbox) -> dict[str, str]:
    compiler.cobc()  # first, since installing it brings the C compiler that the sandbox needs
    versions = {"sandbox": sandbox.check(), "cobc": compiler.check_compiler(sandbox)}
    check_host(sandbox)
    return versions


GNUCOBOL = Toolchain(
    programs=("cobc", "cc", "gcc", "tcc", "clang"),
    folders=("share/gnucobol", "etc/gnucobol"),
    settings=("COB_CFLAGS", "COB_LDFLAGS"),
    locations=("COB_CC", "COB_CONFIG_DIR"),
    check=_check_tools,
)
