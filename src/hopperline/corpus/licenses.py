"""Names a licence from its text. This is a pointer for a person to check, not legal advice."""

import re
from pathlib import Path

UNKNOWN = "unknown"
_FILE = re.compile(r"(licen[cs]e|copying|unlicense)([.-].*)?", re.IGNORECASE)
_SPDX = re.compile(r"SPDX-License-Identifier:[ \t]*([\w.+-]+(?: (?:OR|AND|WITH) [\w.+-]+)*)")
# Where a text matches several, the earliest match wins: the GPL's text mentions its relatives further down.
_PHRASES = {
    "AGPL-3.0": r"gnu affero general public license",
    "LGPL": r"gnu (lesser|library) general public license",
    "GPL-3.0": r"gnu general public license.{0,90}version 3",
    "GPL-2.0": r"gnu general public license.{0,90}version 2",
    "Apache-2.0": r"apache license,? version 2\.0",
    "MPL-2.0": r"mozilla public license,? v(ersion|\.) ?2\.0",
    "EPL-2.0": r"eclipse public license.{0,10}2\.0",
    "CC-BY-SA-4.0": r"attribution-sharealike 4\.0",
    "CC-BY-4.0": r"attribution 4\.0 international",
    "CC0-1.0": r"cc0 1\.0",
    "MIT": r"\bmit license|permission is hereby granted, free of charge",
    "BSD-3-Clause": r"redistribution and use in source and binary forms.*(neither the name|endorse or promote)",
    "BSD-2-Clause": r"redistribution and use in source and binary forms",
    "Unlicense": r"free and unencumbered software",
}


def identify(text: str) -> str | None:
    head = text[:3000]
    if tag := _SPDX.search(head):
        return tag[1]
    words = " ".join(re.findall(r"[a-z][\w.,-]*|\d\.\d|\b\d\b", head.lower()))
    found = {name: match.start() for name, phrase in _PHRASES.items() if (match := re.search(phrase, words))}
    return min(found, key=found.__getitem__) if found else None


def is_license_file(path: Path) -> bool:
    return _FILE.fullmatch(path.name) is not None
