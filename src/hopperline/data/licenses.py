"""Names a licence from its text. This is a pointer for a person to check, not legal advice."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from license_expression import OR, ExpressionError, Licensing

from hopperline.data.decode import UndecodableError, decode
from hopperline.data.folders import Member

UNKNOWN = "unknown"
_PERMISSIVE = re.compile(r"(?i)(MIT(-0)?|Apache-2\.0|0?BSD(-[234]-Clause)?|CC-BY-4\.0|US-Government-Work)")
_FILE = re.compile(r"(?i)(licen[cs]e|copying|unlicense)(-[\w.-]+|\.(txt|md|rst|lesser|lib|mit|bsd|apache|l?gpl\w*))?")
_HEAD_CHARS = 6000
_HINTS = ("licen", "permission", "redistribution", "attribution", "unencumbered", "cc0", "gpl")
_SPDX = re.compile(r"SPDX-License-Identifier:[ \t]*(\(*[\w.+-]+(?:\)* (?:OR|AND|WITH) \(*[\w.+-]+\)*)*)")
# Where a text matches several, the earliest match wins: the GPL's text mentions its relatives further down.
_PHRASES = {
    "AGPL-3.0": r"gnu affero general public license",
    "LGPL": r"gnu (lesser|library) general public license",
    "GPL-3.0": r"gnu general public license.{0,90}version 3",
    "GPL-2.0": r"gnu general public license.{0,90}version 2",
    "GPL": r"gnu general public license|\bgnu gpl\b|(licen[cs]e|under|under the) (gnu )?[al]?gpl",
    "Apache-2.0": r"apache license,? version 2\.0",
    "MPL-2.0": r"mozilla public license,? v(ersion|\.) ?2\.0",
    "EPL-2.0": r"eclipse public license.{0,10}2\.0",
    "EPL": r"eclipse public license",
    "CC-BY-NC-or-ND": r"attribution-(noncommercial|noderiv)",
    "CC-BY-SA-4.0": r"attribution-sharealike 4\.0",
    "CC-BY-4.0": r"attribution 4\.0 international",
    "CC0-1.0": r"cc0 1\.0",
    "MIT": r"\bmit license|permission is hereby granted, free of charge",
    "BSD-3-Clause": r"redistribution and use in source and binary forms.*(neither the name|endorse or promote)",
    "BSD-2-Clause": r"redistribution and use in source and binary forms",
    "Unlicense": r"free and unencumbered software",
}


def identify(text: str) -> str | None:
    head = text[:_HEAD_CHARS]
    if tag := _SPDX.search(head):
        return tag[1]
    if not any(hint in head.lower() for hint in _HINTS):
        return None
    # A sequence number or a tag in a card's margins would interrupt a phrase.
    lines = (
        line[:72] if len(line) == 80 and line[71] in " *" and line[72] != " " else line for line in head.split("\n")
    )
    words = " ".join(re.findall(r"\b[a-z][\w.,-]*|\d\.\d|\b\d\b", "\n".join(lines).lower()))
    found = {name: match.start() for name, phrase in _PHRASES.items() if (match := re.search(phrase, words))}
    return min(found, key=found.__getitem__) if found else None


def identify_folders(members: Iterable[Member]) -> dict[str, str]:
    """The root folder is "". A licence file that cannot be named still hides those of the folders above it."""
    found: dict[str, list[str]] = {}
    for member in members:
        folder, _, name = member.path.rpartition("/")
        if not member.problem and _FILE.fullmatch(name):
            with member.open() as file, suppress(UndecodableError):
                names = found.setdefault(folder, [])
                names += filter(None, [identify(decode(file.read(_HEAD_CHARS)))])
    return {folder: " AND ".join(sorted(set(names))) or UNKNOWN for folder, names in found.items()}


def license_of(path: str, by_folder: Mapping[str, str], stated: str) -> str:
    """The nearest licence file decides. `stated`, which is the recipe's, overrides only the one at the root."""
    while path := path.rpartition("/")[0]:
        if path in by_folder:
            return by_folder[path] if by_folder[path] != UNKNOWN else stated or UNKNOWN
    return stated or by_folder.get("", UNKNOWN)


@cache
def is_permissive(expression: str) -> bool:
    """Whether an SPDX expression offers a choice in which every licence is permissive."""
    with suppress(ExpressionError, AssertionError, IndexError):  # the parser raises all three
        if (parsed := Licensing().parse(expression)) is not None:
            return _allows(parsed)
    # A header's tag may have lost a bracket. With no structure to go by, every name must be permissive.
    return all(_PERMISSIVE.fullmatch(name.strip("() ")) for name in re.split(r"(?i) (?:AND|OR) ", expression))


def _allows(parsed: Any) -> bool:
    if parsed.isliteral:  # an exception, after WITH, only grants more
        return _PERMISSIVE.fullmatch(getattr(parsed, "license_symbol", parsed).key) is not None
    return (any if isinstance(parsed, OR) else all)(map(_allows, parsed.args))
