"""A folder's checksums, in the format of `sha256sum`, so that any machine can check them."""

import os
from collections.abc import Mapping
from pathlib import Path

from hopperline.console import progress
from hopperline.workdir.files import sha256

CHECKSUMS = "SHA256SUMS"

Checksums = dict[str, str]
"""Relative path to SHA-256."""


def compute_checksums(files: Mapping[str, Path]) -> Checksums:
    sums = {}
    with progress("checksums", len(files)) as advance:
        for name, file in files.items():
            sums[name] = sha256(file)
            advance(1)
    return sums


def format_checksums(sums: Checksums) -> bytes:
    """sha256sum marks a line with a backslash when the name in it has escapes."""
    lines = []
    for name, digest in sorted(sums.items()):
        escaped = name.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r")
        lines.append(("\\" if escaped != name else "") + f"{digest}  {escaped}\n")
    return os.fsencode("".join(lines))


def parse_checksums(listing: bytes) -> Checksums:
    sums = {}
    for line in filter(None, listing.splitlines()):
        if line.startswith(b"\\"):
            parts = line[1:].split(b"\\\\")
            line = b"\\".join(part.replace(b"\\n", b"\n").replace(b"\\r", b"\r") for part in parts)
        sums[os.fsdecode(line[66:]).removeprefix("./")] = os.fsdecode(line[:64])
    return sums


def differing_names(first: Checksums, second: Checksums) -> list[str]:
    return sorted(name for name in first.keys() | second.keys() if first.get(name) != second.get(name))
