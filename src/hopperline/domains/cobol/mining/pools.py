"""The values that are worth giving each field: those that its conditions name, everyday ones, and extremes."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice

from hopperline.domains.cobol.execution.values import Fill, Slot, Value
from hopperline.domains.cobol.mining.observed import ELEMENTS, ObservedFields
from hopperline.domains.cobol.mining.usage import Use, condition_values
from hopperline.domains.cobol.syntax.data import NOW, Field

_WORDS = ("OAK", "RIVER", "BLUE", "MAPLE", "NORTH", "K9", "Jones", "pear", "RED FOX", " tide", "Z", "amber 4")
_LONG_TEXT = "QuartzJig7Vex-Bold3NymphWack9Fs/Hk2Yl0Rd5Tm8Uc1Ei4Ao6"
_EVERYDAY = 12


@dataclass(frozen=True)
class Pool:
    """Each is a field's content, with a character for each byte."""

    hinted: list[str]
    everyday: list[str]
    extreme: list[str]


def encode(slot: Slot, values: Iterable[Value]) -> list[str]:
    """Those that the field can hold."""
    return [content.decode("latin-1") for content in map(slot.encode, values) if content is not None]


def pools(observed: ObservedFields, fixed: set[Field], rng: random.Random) -> dict[str, Pool]:
    hints, digits = _hints(observed, fixed)
    positions = {each for usage in observed.usages for each in usage.positions}
    for usage in observed.usages:  # a loop's limit, and what a subscript is set from
        positions |= {each for pair in usage.compared if not positions.isdisjoint(pair) for each in pair}
        positions |= {source for source, target, _ in usage.moves if target in positions}
    lengths = sorted({table.occurs for each in observed.fields.values() for table in each.tables})
    sizes = sorted(
        {
            slot.size
            for name, slot in observed.slots.items()
            if slot.usage == "text" and observed.fields[name] in observed.read
        }
    )
    lengths += sizes[-2:]
    found = {}
    for name, field in observed.fields.items():
        slot = observed.slots[name]
        everyday, extreme = _everyday(slot, field, field in digits, rng), _extremes(slot, field in digits, rng)
        if field.name == NOW:
            everyday = extreme = [_now(rng) for _ in range(_EVERYDAY)]
        elif field.name == "EIBCALEN":  # empty, or long enough for any record that is taken from it
            everyday, extreme = [Decimal(each) for each in (0, 2000, 2000, 500, 40)], [Decimal(1), Decimal(4000)]
        elif table := observed.counters.get(field):
            few = range(table.fewest, min(table.occurs, table.fewest + ELEMENTS) + 1)
            everyday, extreme = list(map(Decimal, few)), [Decimal(table.fewest), Decimal(table.occurs)]
        elif slot.numeric and field in positions:
            everyday = [Decimal(rng.randint(1, ELEMENTS)) for _ in range(_EVERYDAY)]
            extreme = [Decimal(each) for each in (0, 1, *lengths, *(length - 1 for length in lengths))]
        found[name] = Pool(*(encode(slot, each) for each in (_near(slot, hints[field]), everyday, extreme)))
    return found


def _hints(observed: ObservedFields, fixed: set[Field]) -> tuple[dict[Field, list[Value]], set[Field]]:
    """What each field is compared with, here or where it flows to, and the texts that are read as numbers."""
    layout, hints = observed.analysis.layout, defaultdict[Field, list[Value]](list)
    for usage in observed.usages:
        for field, values in usage.hints.items():
            hints[field] += values * (3 if usage is observed.own else 1)
        for pair in usage.compared:
            for field, other in (pair, pair[::-1]):
                for name in observed.names(Use(other)) if other in fixed else ():
                    if content := layout.initial_content(other, observed.slots[name]):
                        hints[field] += [layout.places[other].decode(content)] * 2
    for field in dict.fromkeys(observed.fields.values()):
        hints[field] += [value for entry in field.conditions.values() for value in condition_values(entry)[:2]][:8]
    digits = {each for usage in observed.usages for each in usage.digits}
    flows = list(dict.fromkeys(flow for usage in observed.usages for flow in usage.flows))
    for source, target in [*reversed(flows), *reversed(flows)]:
        if source is not target:
            hints[source] += [value for value in dict.fromkeys(hints[target]) if value not in hints[source]][:8]
            if target in digits or any(
                layout.places[each].numeric for each in islice(target.family(), 8) if each in layout.places
            ):
                digits.add(source)
    numbers = [slot for slot in observed.slots.values() if slot.usage == "display"]
    return hints, digits | {
        field for name, field in observed.fields.items() if any(map(observed.slots[name].overlaps, numbers))
    }


def _near(slot: Slot, hints: list[Value]) -> Iterator[Value]:
    for value in hints:
        value = Decimal(0) if value == Fill(b"0") and slot.numeric else value
        yield from (value, value, value - slot.step, value + slot.step) if isinstance(value, Decimal) else [value]


def _everyday(slot: Slot, field: Field, digits: bool, rng: random.Random) -> list[Value]:
    """Mostly short, so that an example can be followed, and so that little overflows."""

    def value(turn: int) -> Value:
        if slot.size == 8 and "DATE" in field.name and slot.usage in ("display", "text"):
            return _date(rng).encode()
        if slot.numeric:
            width = slot.digits if turn == 1 else min(slot.digits, slot.scale + (1, 2, 2, 3, 4)[turn % 5])
            size = Decimal(rng.randrange(1, 10 ** max(1, min(width, 18)))).scaleb(-slot.scale) * bool(turn)
            return -size if slot.sign != "none" and turn % 4 == 3 else size
        if digits and turn < 3 and slot.usage == "text":
            return _date(rng) + "1" * slot.size
        if slot.usage == "edited" or turn < (9 if digits else 2):
            return Decimal(rng.randrange(1, 10 ** min(slot.size, 2 + turn % 3)))
        return Fill(b" ") if turn == _EVERYDAY - 1 else rng.choice(_WORDS)

    return [value(turn) for turn in range(_EVERYDAY)]


def _extremes(slot: Slot, digits: bool, rng: random.Random) -> list[Value]:
    if slot.numeric:
        most = 10 ** min(slot.digits, 18)
        wholes = [0, 1, 5, most - 1, most - 1, most // 2, *(rng.randrange(most // 10, most) for _ in range(5))]
        return [Decimal(sign * whole).scaleb(-slot.scale) for whole in wholes for sign in (1, -1)]
    if slot.usage == "edited":
        return [Fill(b" "), Decimal(0)]
    alphabet = "1234567890" if digits else _LONG_TEXT
    full = ["".join(rng.choices(alphabet, k=slot.size)) for _ in range(5)]
    return [*full, Fill(b"0"), Fill(b"9")] if digits else [*full, f" {full[0]}", Fill(b" "), Fill(b"\0"), Fill(b"0")]


def _date(rng: random.Random) -> str:
    if rng.random() < 0.3:  # so that two dates, or a date and the clock, are often the same
        return "20120229"
    return f"{rng.randint(1950, 2030)}{rng.randint(1, 12):02}{rng.randint(1, 28):02}"


def _now(rng: random.Random) -> Value:
    return f"{_date(rng)}{rng.randrange(24):02}{rng.randrange(60):02}{rng.randrange(6000):04}+0000"
