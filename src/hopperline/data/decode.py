"""From a file's bytes to text with LF line ends, no tabs and no trailing spaces."""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass

import ebcdic  # noqa: F401 (it registers the code pages that Python lacks)

LFS_POINTER = "Git LFS pointer"

_CONTROL = bytes([*range(0x09), *range(0x0E, 0x20), 0x7F])
_TO_SPACE = bytes.maketrans(_CONTROL, b" " * len(_CONTROL))
_ODD_SPACE = re.compile(r"[\x80-\xa0\u2028\u2029\ufeff]")
_RECORD = 80
_EBCDIC_SPACE = b"\x40"
_EBCDIC_PAGES = ("cp037", "cp1047", "cp500", "cp1140")
_UNLIKELY = re.compile(r"[Ý¨¢¤]|(?<=[A-Za-z])\|(?![|\w])")
_JAPANESE = re.compile(r"[\u3000-\u30ff\u4e00-\u9fff\uff01-\uff5e]{2,}")
# Western text has a letter above ASCII here and there. Other scripts have little else.
_NOT_WESTERN = re.compile(rb"[\x81\x8d\x8f\x90\x9d]|([\x80-\xff])(?!\1)[\x80-\xff]{3}")


class UndecodableError(Exception):  # its arguments are the reason in dropped.jsonl, and any detail
    pass


@dataclass(frozen=True)
class Decoded:
    text: str
    doubt: str = ""
    """Set where another encoding is possible and would give other text."""


def decode(raw: bytes, encoding: str = "") -> str:
    return detect_and_decode(raw, encoding).text


def detect_and_decode(raw: bytes, encoding: str = "") -> Decoded:
    """`encoding` settles what the bytes leave open: it overrides neither Unicode nor whether a file is EBCDIC."""
    if raw.startswith(b"version https://git-lfs"):
        raise UndecodableError(LFS_POINTER)
    found = _characters(raw, encoding)
    data = found.text.rstrip("\x1a\x00\r\n").encode()
    if len(data) - len(data.translate(None, _CONTROL)) > len(data) / 50:
        raise UndecodableError("binary")
    text = data.translate(_TO_SPACE, b"\f\v").decode()
    if not text.isascii():
        text = _ODD_SPACE.sub(" ", text)
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if "\n" not in found.text and "\n" not in text and text and len(text) % _RECORD == 0:
        text = _as_lines(text)
    if "\t" in text:
        text = text.expandtabs(8)
    return Decoded("\n".join(map(str.rstrip, text.split("\n"))).strip("\n") + "\n", found.doubt)


def _as_lines(records: str) -> str:
    return "\n".join(records[start : start + _RECORD] for start in range(0, len(records), _RECORD))


def _characters(raw: bytes, encoding: str) -> Decoded:
    if raw.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return Decoded(_strictly(raw, "utf-32"))
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return Decoded(_strictly(raw, "utf-16"))
    if b"\0" in raw:
        for utf16, high_bytes in (("utf-16-le", raw[1::2]), ("utf-16-be", raw[::2])):
            if high_bytes.count(0) > 0.7 * len(high_bytes):
                return Decoded(raw.decode(utf16, errors="replace"))
    raw = raw.removeprefix(codecs.BOM_UTF8)
    with suppress(UnicodeDecodeError):
        return Decoded(raw.decode())
    is_ebcdic = raw.count(_EBCDIC_SPACE) > max(len(raw) / 20, raw.count(b" "))
    if encoding and is_ebcdic != (_strictly(_EBCDIC_SPACE * 4, encoding) == "    "):
        encoding = ""
    if is_ebcdic:
        return _ebcdic(raw, encoding)
    return Decoded(_strictly(raw, encoding)) if encoding else _japanese_or_western(raw)


def _strictly(raw: bytes, encoding: str) -> str:
    try:
        return raw.decode(encoding)
    except UnicodeDecodeError as error:
        raise UndecodableError("broken encoding", f"byte {error.start} is not {encoding}") from None


def _ebcdic(raw: bytes, encoding: str) -> Decoded:
    raw = raw.rstrip(b"\x1a\x3f")  # Ctrl-Z, before or after a transfer
    # Code pages differ over which of two bytes is a line feed, and which a new line. Either ends a line.
    texts = {page: _strictly(raw, page).replace("\x85", "\n") for page in ([encoding] if encoding else _EBCDIC_PAGES)}
    best = min(texts, key=lambda page: _oddity(texts[page]))
    others = [page for page, text in texts.items() if text != texts[best]]
    text = texts[best]
    if len(text) > 2 * _RECORD and text.count("\n") + text.count("\r") < len(text) / (5 * _RECORD):
        # Records. What looks like a line end in one is a byte of a literal, or was added after the last.
        text = (text.rstrip("\r\n") if len(text) % _RECORD else text).replace("\n", " ").replace("\r", " ")
        if len(text) % _RECORD:
            raise UndecodableError("binary", "EBCDIC with no line ends, and not in records of 80 bytes")
        text = _as_lines(text)
    return Decoded(text, f"read as {best}, and differs in {', '.join(others)}" if others else "")


def _oddity(text: str) -> int:
    return len(_UNLIKELY.findall(text)) + abs(text.count("[") - text.count("]"))


def _japanese_or_western(raw: bytes) -> Decoded:
    japanese = ""
    with suppress(UnicodeDecodeError):
        japanese = raw.decode("cp932")
    # Two accented letters can spell a rare kanji. Kana and common kanji start with bytes that Latin-1 leaves unused.
    runs = [run for run in _JAPANESE.findall(japanese) if min(run.encode("cp932")[::2]) < 0xA0]
    if runs:
        return Decoded(japanese, "" if sum(map(len, runs)) > 2 else "read as cp932, and could be cp1252")
    # Windows-1252 is Latin-1 with printable characters in place of most of its unused control codes.
    doubtful = _NOT_WESTERN.search(raw) or (japanese and re.search(rb"[\x81-\x90\x98-\x9f]", raw))
    return Decoded(raw.decode("cp1252", errors="replace"), "read as cp1252, and could be another" if doubtful else "")
