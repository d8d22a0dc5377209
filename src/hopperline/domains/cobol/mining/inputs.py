"""Draws inputs from the pictures, the 88-levels and the literals in conditions, and varies those that found a path."""

import random
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal

from hopperline.domains.cobol.execution.harness import Contents, Input
from hopperline.domains.cobol.execution.host import TURNS
from hopperline.domains.cobol.execution.stubs import InputKind
from hopperline.domains.cobol.execution.values import Fill, Slot, Value
from hopperline.domains.cobol.mining.observed import ELEMENTS, ObservedFields
from hopperline.domains.cobol.mining.usage import condition_values
from hopperline.domains.cobol.syntax.data import NOW, Field

_WORDS = (
    b"OAK",
    b"RIVER",
    b"BLUE",
    b"MAPLE",
    b"NORTH",
    b"K9",
    b"Jones",
    b"pear",
    b"RED FOX",
    b" tide",
    b"Z",
    b"amber 4",
)
_TYPICAL = 12
# Success first, and end-of-file last.
_STATUSES: dict[InputKind, tuple[Value, ...]] = {
    "file": (b"00", b"23", b"35", b"22", b"10"),
    "cics": (Decimal(0), Decimal(13), Decimal(17), Decimal(20)),
    "sql": (Decimal(0), Decimal(-911), Decimal(100)),
    "dli": (b"  ", b"GE", b"GB"),
}


class Inputs:
    def __init__(self, observed: ObservedFields, rng: random.Random, vary_constants: bool = False) -> None:
        self._observed, self._rng = observed, rng
        self._fixed = (
            set()
            if vary_constants
            else {each for each in observed.fields.values() if observed.analysis.is_constant(each)}
        )
        self._positions = {each for usage in observed.usages for each in usage.positions}
        self._positions |= {each for each in observed.counters if each.name != "EIBCALEN"}
        hints, digits = self._hints()
        self._hinted = {
            name: self._encode(name, self._near(name, hints[field])) for name, field in observed.fields.items()
        }
        self._typical = {
            name: self._encode(name, self._usual(name, field in digits)) for name, field in observed.fields.items()
        }
        self._seeded = [name for name in observed.slots if self._is_free(name) and " READ AS " not in name]
        by_field = defaultdict(list)
        for name in self._seeded:
            by_field[observed.fields[name]].append(name)
        pairs = dict.fromkeys(pair for usage in observed.usages for pair in usage.compared)
        self._pairs = [(by_field[a], by_field[b]) for a, b in pairs if by_field[a] and by_field[b]]
        deciding = observed.own.deciding | {
            source for source, target in observed.own.flows if target in observed.own.deciding
        }
        self._deciding = {name for name, field in observed.fields.items() if field in deciding}
        self.has_constants = any(each in observed.read for each in self._fixed)

    def _is_free(self, name: str) -> bool:
        """A group is set whole only where a condition tests it whole."""
        if self._observed.fields[name] in self._fixed:
            return False
        return bool(self._hinted[name] if self._observed.slots[name].usage == "group" else self._typical[name])

    def _hints(self) -> tuple[dict[Field, list[Value]], set[Field]]:
        layout, hints = self._observed.analysis.layout, defaultdict[Field, list[Value]](list)
        for usage in self._observed.usages:
            for field, values in usage.hints.items():
                hints[field] += values * (3 if usage is self._observed.own else 1)
            for pair in usage.compared:
                for field, other in (pair, pair[::-1]):
                    if other in self._fixed and (content := layout.initial.get(other)):
                        hints[field] += [layout.places[other].decode(content)] * 2
        for field in self._observed.fields.values():
            hints[field] += [value for entry in field.conditions.values() for value in condition_values(entry)[:2]][:8]
        digits = {each for usage in self._observed.usages for each in usage.digits}
        flows = list(dict.fromkeys(flow for usage in self._observed.usages for flow in usage.flows))
        for source, target in [*reversed(flows), *reversed(flows)]:
            if source is not target:
                hints[source] += [value for value in dict.fromkeys(hints[target]) if value not in hints[source]][:8]
                slots = [layout.places[each] for each in target.family() if each in layout.places]
                if target in digits or any(slot.numeric for slot in slots):
                    digits.add(source)
        numbers = [slot for slot in self._observed.slots.values() if slot.usage == "display"]
        digits |= {
            field
            for name, field in self._observed.fields.items()
            if any(map(self._observed.slots[name].overlaps, numbers))
        }
        return hints, digits

    def _encode(self, name: str, values: Iterator[Value]) -> list[str]:
        contents = map(self._observed.slots[name].encode, values)
        return [content.decode("latin-1") for content in contents if content is not None]

    def _near(self, name: str, hints: list[Value]) -> Iterator[Value]:
        slot = self._observed.slots[name]
        for value in hints:
            value = Decimal(0) if value == Fill(b"0") and slot.numeric else value
            yield value
            if isinstance(value, Decimal):
                step = Decimal(1).scaleb(-slot.scale)
                yield from (value, value - step, value + step)

    def _usual(self, name: str, digits: bool) -> Iterator[Value]:
        slot, field, rng = self._observed.slots[name], self._observed.fields[name], self._rng
        for number in range(_TYPICAL):
            if field.name == NOW:
                yield f"{_date(rng)}{rng.randrange(24):02}{rng.randrange(60):02}{rng.randrange(6000):04}+0000".encode()
            elif slot.numeric and field in self._positions:
                yield Decimal(rng.randint(1, ELEMENTS))
            elif slot.size == 8 and "DATE" in field.name and slot.usage in ("display", "text"):
                yield _date(rng).encode()
            elif slot.numeric:
                yield _number(slot, rng, number)
            elif digits and number < 3 and slot.usage == "text":
                yield _date(rng).encode() + b"1" * slot.size
            elif slot.usage == "edited" or number < (9 if digits else 2):
                yield Decimal(rng.randrange(1, 10 ** min(slot.size, 2 + number % 3)))
            else:
                yield Fill(b" ") if number == _TYPICAL - 1 else rng.choice(_WORDS)

    def _value(self, name: str, hinted: float) -> str:
        pools = self._hinted[name], self._typical[name]
        from_hints = self._observed.slots[name].usage == "group" or self._rng.random() < hinted
        return self._rng.choice(pools[0] if pools[0] and (from_hints or not pools[1]) else pools[1])

    def _contents(self, names: list[str], hinted: float) -> Contents:
        """Groups come last, so that one that is set is not spoilt by its own fields."""
        slots = self._observed.slots
        chosen = [
            name for name in names if slots[name].usage != "group" and (self._typical[name] or self._hinted[name])
        ]
        self._rng.shuffle(chosen)  # of two names for the same bytes, the later wins
        chosen += [
            name for name in names if slots[name].usage == "group" and self._hinted[name] and self._rng.random() < 0.4
        ]
        return {name: self._value(name, hinted) for name in chosen}

    def _turn(self, role: InputKind, names: list[str], well: float, ended: bool = False) -> Contents:
        """`well` is the chance of a status that means success."""
        if not (statuses := _STATUSES.get(role)):
            return self._contents(names, 0.7)
        whole = max(names, key=lambda name: self._observed.slots[name].size)
        if ended or self._rng.random() < well:
            status = statuses[-1 if ended else 0]
        elif any(self._hinted[name] for name in names) and self._rng.random() < 0.7:
            return self._contents(names, 1)
        else:
            status = self._rng.choice(statuses)
        return dict(zip([whole], self._encode(whole, iter([status])), strict=False))

    def fresh(self) -> Input:
        rng = self._rng
        hinted, alike, well = rng.choice((0.3, 0.7, 0.95)), rng.choice((0, 0.3, 0.3, 1)), rng.choice((0.2, 0.7, 1))
        given = self._contents(self._seeded, hinted)
        for pair in self._pairs:
            if rng.random() < alike:
                self._equate(given, *pair)
        end = rng.choice(
            (1, 2, 3, 3, TURNS - 1, TURNS - 1, TURNS)
        )  # a loop needs end-of-file, and a long check does not
        supplied = {
            key: [self._turn(role, names, well, turn >= end) for turn in range(TURNS)]
            for key, (role, names) in self._observed.supplied.items()
            if names
        }
        return Input.model_construct(given=given, supplied=supplied)

    def _equate(self, given: Contents, first: list[str], second: list[str]) -> None:
        source, target = self._rng.sample([self._rng.choice(first), self._rng.choice(second)], 2)
        if source in given:
            value = self._observed.slots[source].decode(given[source].encode("latin-1"))
            given.update((target, content) for content in self._encode(target, iter([value])))

    def vary(self, parent: Input) -> Input:
        """The same, but for a few fields: mostly those that the paragraph's own conditions read."""
        rng, given = self._rng, dict(parent.given)
        supplied = {key: list(turns) for key, turns in parent.supplied.items()}
        near = [name for name in self._seeded if name in self._deciding]
        for _ in range(rng.choice((1, 1, 2, 3, 5))):
            chance = rng.random()
            if supplied and chance < 0.35:
                key, turn = rng.choice(list(supplied)), rng.choice((0, 0, 0, 1, *range(TURNS)))
                supplied[key][turn] = self._turn(*self._observed.supplied[key], 0.3)
            elif self._pairs and chance > 0.85:
                self._equate(given, *rng.choice(self._pairs))
            elif self._seeded:
                name = rng.choice(near if near and rng.random() < 0.7 else self._seeded)
                was_set = given.pop(name, None) is not None
                if not (was_set and self._observed.slots[name].usage == "group" and rng.random() < 0.5):
                    given[name] = self._value(name, 0.7)
        return Input.model_construct(given=given, supplied=supplied)


def _date(rng: random.Random) -> str:
    return f"{rng.randint(1950, 2030)}{rng.randint(1, 12):02}{rng.randint(1, 28):02}"


def _number(slot: Slot, rng: random.Random, turn: int) -> Decimal:
    """Mostly short, so that an example can be followed, and so that little overflows."""
    if turn == 0:
        return Decimal(0)
    width = slot.digits if turn == 1 else min(slot.digits, slot.scale + (1, 2, 2, 3, 4)[turn % 5])
    size = Decimal(rng.randrange(1, 10 ** max(1, min(width, 18)))).scaleb(-slot.scale)
    return -size if slot.sign != "none" and turn % 4 == 3 else size
