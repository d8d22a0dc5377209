"""A field's bytes as a value, and a value as COBOL would write it."""

import re
import struct
import sys
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from hopperline.domains.cobol.syntax.tokens import Token

Representation = Literal["text", "group", "edited", "display", "packed", "binary", "native", "float", "opaque"]
Sign = Literal["none", "trailing", "leading", "trailing separate", "leading separate"]

_FILLS = {"SPACES": b" ", "LOW-VALUES": b"\x00", "HIGH-VALUES": b"\xff", "ZEROS": b"0", "QUOTES": b'"'}
FIGURATIVES = {
    spelling: name for name in _FILLS for spelling in (name, name[:-1], *(["ZEROES"] if name == "ZEROS" else []))
}
_NEGATIVE = 0x40  # what GnuCOBOL adds to the digit that carries a minus


@dataclass(frozen=True)
class Fill:
    """A figurative constant."""

    byte: bytes


Value = Decimal | bytes | str | Fill
# Those in which a letter has one byte, as on a mainframe, or two in Japanese, Chinese and Korean.
_ENCODINGS = ("latin-1", "cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "gbk", "cp949")


@dataclass(frozen=True)
class Slot:
    """Where one field, or one element of a table, is."""

    record: int
    offset: int
    size: int
    usage: Representation
    digits: int = 0
    scale: int = 0
    sign: Sign = "none"
    encoding: str = "latin-1"
    repeats: int = 1
    """How many elements of a table an input fills alike from here, `stride` bytes apart."""
    stride: int = 0

    @property
    def numeric(self) -> bool:
        return self.usage in ("display", "packed", "binary", "native", "float")

    @property
    def step(self) -> Decimal:
        """The smallest difference that a number here can have."""
        return Decimal(1).scaleb(-self.scale)

    def overlaps(self, other: "Slot") -> bool:
        return (
            self.record == other.record
            and self.offset < other.offset + other.size
            and other.offset < self.offset + self.size
        )

    def encode(self, value: Value) -> bytes | None:
        """None if the field cannot hold it."""
        if isinstance(value, str):
            value = value.encode(self.encoding, errors="replace")
        elif value == Fill(b"0") and self.numeric:
            value = Decimal(0)
        if isinstance(value, Decimal):
            return (
                self._number(value)
                if self.numeric
                else f"{abs(int(value)):0{min(self.size, 18)}}".encode().ljust(self.size)[: self.size]
            )
        if self.numeric and isinstance(value, bytes) and value.strip().isdigit():
            return self._number(Decimal(value.decode()))
        if self.numeric and self.usage != "display":
            return None
        return value.byte * self.size if isinstance(value, Fill) else value.ljust(self.size)[: self.size]

    def _number(self, value: Decimal) -> bytes | None:
        if self.usage == "float":
            return struct.pack("=f" if self.size == 4 else "=d", value)
        whole = int(value.scaleb(self.scale))
        if (whole < 0 and self.sign == "none") or abs(whole) >= 10**self.digits:
            return None
        if self.usage == "packed":
            nibble = "f" if self.sign == "none" else "d" if whole < 0 else "c"
            return bytes.fromhex(f"{abs(whole):0{2 * self.size - 1}}{nibble}")
        if self.usage != "display":
            fits = whole.bit_length() <= 8 * self.size - (self.sign != "none")
            return whole.to_bytes(self.size, self._order, signed=self.sign != "none") if fits else None
        separate = self.sign.endswith("separate")
        digits = bytearray(f"{abs(whole):0{self.size - separate}}".encode())
        if separate:
            digits.insert(0 if self.sign.startswith("leading") else len(digits), ord("-" if whole < 0 else "+"))
        elif whole < 0:
            digits[0 if self.sign == "leading" else -1] += _NEGATIVE
        return bytes(digits) if len(digits) == self.size else None

    @property
    def _order(self) -> Literal["big", "little"]:
        return "big" if self.usage == "binary" else sys.byteorder

    def decode(self, content: bytes) -> Decimal | bytes:
        """The bytes themselves, unless they are a valid number."""
        if not self.numeric:
            return content
        if self.usage == "float":
            return Decimal(f"{struct.unpack('=f' if self.size == 4 else '=d', content)[0]:.7g}")
        if self.usage in ("binary", "native"):
            return Decimal(int.from_bytes(content, self._order, signed=self.sign != "none")).scaleb(-self.scale)
        if self.usage == "packed":
            digits, negative = content.hex()[:-1].encode(), content[-1] & 15 == 13
        elif self.sign.endswith("separate"):
            digits, negative = content.strip(b"+-"), b"-" in content
        else:
            at = 0 if self.sign == "leading" else self.size - 1
            negative = self.sign != "none" and content[at] > _NEGATIVE
            digits = content[:at] + bytes([content[at] - _NEGATIVE * negative]) + content[at + 1 :]
        return Decimal(-int(digits) if negative else int(digits)).scaleb(-self.scale) if digits.isdigit() else content

    def show(self, content: bytes) -> str:
        value = self.decode(content)
        return f"{value:f}" if isinstance(value, Decimal) else quote(value, self.encoding)


def quote(content: bytes, encoding: str = "latin-1") -> str:
    """Without the spaces that pad it."""
    for name in ("SPACES", "LOW-VALUES", "HIGH-VALUES"):
        if not content.strip(_FILLS[name]):
            return name
    text = content.rstrip(b" ")
    shown = text.decode(encoding, errors="replace")
    if shown.replace("\u3000", " ").isprintable() and b"\xff" not in text and shown.encode(encoding, "replace") == text:
        return "'" + shown.replace("'", "''") + "'"
    return f"X'{text.hex().upper()}'"


def encoding_for(literals: str) -> str:
    """The first that can hold a program's literals."""
    return next((each for each in _ENCODINGS if literals.encode(each, "ignore").decode(each) == literals), "utf-8")


def literal(token: Token) -> Value | None:
    if token.is_number:
        return token.number
    if token.text in FIGURATIVES:
        return Fill(_FILLS[FIGURATIVES[token.text]])
    if not (match := re.fullmatch(r"""(\w*)(["'])(.*)\2""", token.text)):
        return None
    if match[1].upper() == "X":
        return bytes.fromhex(match[3]) if re.fullmatch(r"(?:[0-9A-Fa-f]{2})+", match[3]) else None
    return match[3].replace(match[2] * 2, match[2])
