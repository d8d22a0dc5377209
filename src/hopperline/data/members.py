"""Reads the bytes of a source's members, within the limits on size."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from hopperline.data.archives import readable
from hopperline.data.decode import UndecodableError, decode
from hopperline.data.folders import TOO_LARGE, Member
from hopperline.recipe.corpus import Collect

_HEAD_BYTES = 16_000  # a whole number of 80-byte records


@dataclass(frozen=True)
class Loaded:
    path: str
    raw: bytes
    problem: str | None
    license: str
    repository: str


def load(members: Iterable[Member], settings: Collect, is_library: Callable[[str], bool]) -> Iterator[Loaded]:
    with readable():
        for member in members:
            raw, problem = _read(member, settings, is_library)
            yield Loaded(member.path, raw, problem, member.license, member.repository)


def _read(member: Member, settings: Collect, is_library: Callable[[str], bool]) -> tuple[bytes, str | None]:
    """Of a file that is too large, only enough is read to tell whether it is a library of smaller ones."""
    if member.problem or member.size > settings.max_library_bytes:
        return b"", member.problem or TOO_LARGE
    with member.open() as stream:
        head = stream.read(_HEAD_BYTES)
        if member.size <= settings.max_file_bytes or _opens_as(is_library, head):
            return head + stream.read(), None
    return b"", TOO_LARGE


def _opens_as(kind: Callable[[str], bool], head: bytes) -> bool:
    with suppress(UndecodableError):
        return kind(decode(head))
    return False
