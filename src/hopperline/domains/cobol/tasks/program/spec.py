"""What one request asks for: a shape, which is a part on each axis, and the terms that fill its blanks."""

import random
import tomllib
from dataclasses import astuple, dataclass
from decimal import Decimal
from functools import cache
from importlib.resources import files

_SOURCES = [
    ("console", "columns"),
    ("console", "delimited"),
    *(("file", x) for x in ("columns", "delimited", "packed")),
]
# What the records are, their file, and the names of their five fields. The last two are for the validation side.
_BUSINESSES = (
    ("sales orders", "orders.dat", "order number", "customer name", "region", "quantity", "unit price"),
    ("timesheets", "hours.dat", "sheet number", "worker name", "department", "hour count", "hourly rate"),
    ("tool rentals", "rentals.dat", "contract number", "renter name", "branch", "day count", "daily rate"),
    ("meter readings", "meters.dat", "meter number", "owner name", "district", "usage", "tariff"),
    ("freight bookings", "freight.dat", "booking number", "shipper name", "depot", "pallet count", "pallet fee"),
    ("hotel stays", "stays.dat", "folio number", "guest name", "property", "night count", "room rate"),
)
CODES = ("ARC", "BAY", "CTY", "EST", "HUB", "MID", "NTH", "STH", "WST")


@dataclass(frozen=True)
class Part:
    words: tuple[str, ...] = ()
    code: str = ""
    then: str = ""
    """Another part of its axis, whose code follows its own."""


@cache
def parts() -> dict[str, dict[str, Part]]:
    axes = tomllib.loads((files(__package__) / "parts.toml").read_text(encoding="utf-8"))
    return {axis: {name: Part(**part) for name, part in named.items()} for axis, named in axes.items()}


@dataclass(frozen=True)
class Shape:
    channel: str
    layout: str
    skip: str
    amount: str
    stop: str
    report: str
    style: str

    @property
    def name(self) -> str:
        return "/".join(astuple(self))

    @property
    def logic(self) -> str:
        """Shapes are held out by this, so that a new one is never a trained one in another format."""
        return f"{self.skip}/{self.amount}/{self.stop}/{self.report}"

    @property
    def organization(self) -> str:
        return "SEQUENTIAL" if self.layout == "packed" else "LINE SEQUENTIAL"

    def part(self, axis: str) -> Part:
        return parts()[axis][getattr(self, axis)]


def draw_shape(rng: random.Random) -> Shape:
    skip, amount, stop, report, style = (
        rng.choice(list(parts()[axis])) for axis in ("skip", "amount", "stop", "report", "style")
    )
    shows_names = any("{name}" in words for words in parts()["report"][report].words)
    return Shape(*rng.choice(_SOURCES), skip, amount, stop, report, style if shows_names else "plain")


@dataclass(frozen=True)
class Record:
    id: int
    name: str
    code: str
    quantity: int
    price: Decimal
    amount: Decimal = Decimal(0)


@dataclass(frozen=True)
class Terms:
    """Every request draws them all, and mentions those that its parts use."""

    records: str
    file: str
    id: str
    name: str
    code: str
    quantity: str
    price: str
    most: int
    bar: str
    limit: int
    target: int
    low: Decimal
    high: Decimal
    letters: str
    percent: int
    months: int
    rates: dict[str, int]
    flag: str
    quota: int
    top: int
    budget: Decimal = Decimal(0)
    """Set from a test, so that its total reaches the budget exactly."""


def draw_terms(rng: random.Random, held_out: bool) -> Terms:
    return Terms(
        *rng.choice(_BUSINESSES[-2:] if held_out else _BUSINESSES[:-2]),
        most=rng.choice((30, 50, 60, 120)),
        bar=rng.choice("|;:"),
        limit=(limit := rng.randint(5, 30)),
        target=2 * limit + 1,
        # An odd percentage of an odd number of half units ends in half a cent, which tests the rounding.
        low=rng.randint(5, 30) + Decimal("0.50"),
        high=rng.randint(120, 180) + Decimal("0.50"),
        percent=rng.choice((3, 5, 7, 9, 15)),
        letters=rng.choice(("AN", "ER", "EL", "RA")),
        months=rng.randint(2, 6),
        rates={code: rng.randint(2, 25) for code in rng.sample(CODES, 3)},
        flag=rng.choice(("XXX", "ZZZ", "HLT")),
        quota=rng.randint(8, 15),
        top=rng.randint(3, 6),
    )
