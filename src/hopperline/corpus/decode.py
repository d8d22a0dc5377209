"""From a file's bytes to text with LF line ends, no tabs and no trailing spaces."""

import codecs
import re
from contextlib import suppress

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")
_JAPANESE = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]{3}")
_EBCDIC_SPACE = 0x40


class UndecodableError(Exception):  # its message is the reason in dropped.jsonl
    pass


def decode(raw: bytes) -> str:
    if raw.startswith(b"version https://git-lfs"):
        raise UndecodableError("Git LFS pointer")
    text = _characters(raw).rstrip("\x1a\x00\r\n")
    if "\0" in text or len(_CONTROL.findall(text)) > len(text) / 50:
        raise UndecodableError("binary")
    text = _CONTROL.sub(" ", re.sub(r"[\x85\xa0\u2028\u2029]", " ", re.sub(r"[\f\v]", "", text)))
    lines = (line.expandtabs(8).rstrip() for line in re.split(r"\r*\n|\r", text))
    return "\n".join(lines).strip("\n") + "\n"


def _characters(raw: bytes) -> str:
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        try:
            return raw.decode("utf-16")
        except UnicodeDecodeError:
            raise UndecodableError("broken UTF-16") from None
    for encoding, high_bytes in (("utf-16-le", raw[1::2]), ("utf-16-be", raw[::2])):
        if high_bytes.count(0) > 0.9 * len(high_bytes):
            return raw.decode(encoding, errors="replace")
    raw = raw.removeprefix(codecs.BOM_UTF8)
    try:
        return raw.decode()
    except UnicodeDecodeError:
        if raw.count(_EBCDIC_SPACE) > max(len(raw) / 20, raw.count(b" ")):
            raise UndecodableError("EBCDIC: convert it to UTF-8 first") from None
        with suppress(UnicodeDecodeError):
            if _JAPANESE.search(raw.decode("cp932")):
                raise UndecodableError("Shift-JIS: convert it to UTF-8 first") from None
        # Windows-1252 is Latin-1 with printable characters in place of most of its unused control codes.
        return raw.decode("cp1252", errors="replace")
