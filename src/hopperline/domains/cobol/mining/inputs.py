"""Draws whole inputs from each field's pool, and varies those that found something."""

import random
from collections import defaultdict
from collections.abc import Collection, Iterator
from decimal import Decimal
from itertools import chain, islice, pairwise
from typing import NamedTuple

from hopperline.domains.cobol.execution.harness import ALIAS, Contents, Input
from hopperline.domains.cobol.execution.host import TURNS
from hopperline.domains.cobol.execution.stubs.stub import InputKind
from hopperline.domains.cobol.execution.values import Value
from hopperline.domains.cobol.mining.observed import ObservedFields
from hopperline.domains.cobol.mining.pools import Pool, encode, pools
from hopperline.domains.cobol.syntax.data import Field

# Success first, and end-of-file last.
_STATUSES: dict[InputKind, tuple[Value, ...]] = {
    "file": (b"00", b"23", b"35", b"22", b"10"),
    "cics": (Decimal(0), Decimal(13), Decimal(17), Decimal(20)),
    "sql": (Decimal(0), Decimal(-911), Decimal(100)),
    "dli": (b"  ", b"GE", b"GB"),
    "outcome": (b"0", b"?", b"0"),
}


class Mix(NamedTuple):
    """The chance of a value that a condition names and, failing that, of an extreme one."""

    hinted: float
    extreme: float


def copy_of(parent: Input) -> Input:
    """It shares its parent's turns, so replace a turn to change it."""
    supplied = {key: list(turns) for key, turns in parent.supplied.items()}
    return Input.model_construct(given=dict(parent.given), supplied=supplied)


class Inputs:
    def __init__(self, observed: ObservedFields, rng: random.Random, vary_constants: bool = False) -> None:
        self._observed, self._rng = observed, rng
        constants = set(filter(observed.analysis.is_constant, observed.fields.values()))
        self.pools = pools(observed, set() if vary_constants else constants, rng)
        self.free = [
            name for name, field in observed.fields.items() if vary_constants or field not in constants or ALIAS in name
        ]
        """The names that an input may set."""
        # A register that nothing reads starts at zero, since a test's ending shows it.
        self.free = [
            name for name in self.free if observed.fields[name].entry or observed.fields[name] in observed.read
        ]
        self._seeded = list(filter(self._is_drawn, self.free))
        self._by_field: dict[Field, list[str]] = defaultdict(list)
        for name in self._seeded:
            self._by_field[observed.fields[name]].append(name)
        pairs = dict.fromkeys(pair for usage in observed.usages for pair in usage.compared)
        self._pairs = [
            (self._by_field[a], self._by_field[b]) for a, b in pairs if self._by_field[a] and self._by_field[b]
        ]
        self._marks = list(dict.fromkeys(mark for usage in observed.usages for mark in usage.marks))
        self._keys = list(self._key_columns())

    def _is_drawn(self, name: str) -> bool:
        """A group is set whole only where a condition tests it whole."""
        pool = self.pools[name]
        return bool(pool.hinted if self._observed.slots[name].usage == "group" else pool.everyday or pool.hinted)

    def _key_columns(self) -> Iterator[tuple[list[str], bool]]:
        """The elements of each table's first key, in order, and whether they ascend."""
        slots = self._observed.slots
        for table in dict.fromkeys(each.tables[0] for each in self._by_field if len(each.tables) == 1):
            for name, ascends in table.keys[:1]:
                key = next((each for each in table.family() if each.name == name), table)
                columns = (self._by_field.get(each) for each in key.family() if not each.children)
                column = [each for each in next(filter(None, columns), []) if ALIAS not in each]
                yield sorted(column, key=lambda each: slots[each].offset), ascends

    def _value(self, name: str, mix: Mix) -> str:
        pool, chance = self.pools[name], self._rng.random
        if pool.hinted and (chance() < mix.hinted or not pool.everyday or self._observed.slots[name].usage == "group"):
            values = pool.hinted
        else:
            values = pool.extreme if mix.extreme and pool.extreme and chance() < mix.extreme else pool.everyday
        return values[int(chance() * len(values))]

    def _contents(self, names: list[str], mix: Mix) -> Contents:
        """Groups come last, so that one that is set is not spoilt by its own fields."""
        slots, chance = self._observed.slots, self._rng.random
        chosen = [name for name in names if slots[name].usage != "group" and self._is_drawn(name)]
        chosen.sort(key=lambda name: chance() + (ALIAS in name))  # of two names for the same bytes, the later wins
        chosen += [name for name in names if slots[name].usage == "group" and self._is_drawn(name) and chance() < 0.4]
        return {name: self._value(name, mix) for name in chosen}

    def _turn(self, role: InputKind, names: list[str], mix: Mix, well: float, ended: bool = False) -> Contents:
        """`well` is the chance of a status that means success."""
        if not (statuses := _STATUSES.get(role)):
            return self._contents(names, mix)
        whole = max(names, key=lambda name: self._observed.slots[name].size)
        if ended or self._rng.random() < well:
            status = statuses[-1 if ended else 0]
        elif any(self.pools[name].hinted for name in names) and self._rng.random() < 0.7:
            return self._contents(names, Mix(1, 0))
        else:
            status = self._rng.choice(statuses)
        return dict(zip([whole], encode(self._observed.slots[whole], [status]), strict=False))

    def fresh(self) -> Input:
        rng = self._rng
        mix = Mix(rng.choice((0.3, 0.7, 0.95)), rng.choice((0, 0, 0.3, 0.9)))
        given, alike, well = self._contents(self._seeded, mix), rng.choice((0, 0.3, 0.3, 1)), rng.choice((0.2, 0.7, 1))
        self._sort_keys(given)
        for pair in self._pairs:
            if rng.random() < alike:
                self._equate(given, *pair)
        # A loop needs end-of-file, and a long check does not.
        end = rng.choice((1, 2, 3, 3, TURNS - 1, TURNS - 1, TURNS))
        supplied = {
            key: [self._turn(role, names, mix, well, turn >= end) for turn in range(TURNS)]
            for key, (role, names) in self._observed.supplied.items()
            if names
        }
        return Input.model_construct(given=given, supplied=supplied)

    def _decode(self, name: str, content: str) -> Decimal | bytes:
        return self._observed.slots[name].decode(content.encode("latin-1"))

    def _equate(self, given: Contents, first: list[str], second: list[str]) -> None:
        """Or nearly. A table's key stays as it is."""
        source, target = self._rng.sample([self._rng.choice(first), self._rng.choice(second)], 2)
        if any(target in column for column, _ in self._keys):
            source, target = target, source
        if source in given:
            value, slot = self._decode(source, given[source]), self._observed.slots[target]
            value = value + self._rng.choice((0, 0, 0, -1, 1)) * slot.step if isinstance(value, Decimal) else value
            if isinstance(value, bytes) and self._rng.random() < 0.3:  # equal only to code that trims, or folds case
                value = self._rng.choice((value.swapcase(), b" " + value))
            given.update((target, content) for content in encode(slot, [value]))

    def _sort_keys(self, given: Contents) -> None:
        for column, ascends in self._keys:
            pool = self.pools[column[0]] if column else Pool([], [], [])
            contents = dict.fromkeys([*(given[name] for name in column), *pool.everyday, *pool.extreme])
            values = {
                each: value
                for each in contents
                if isinstance(value := self._decode(column[0], each), Decimal)
                == self._observed.slots[column[0]].numeric
            }
            given.update(
                zip(
                    column,
                    sorted(islice(values, len(column)), key=values.__getitem__, reverse=not ascends),
                    strict=False,
                )
            )

    def is_fair(self, case: Input) -> bool:
        """Whether its tables are as declared: within their limits, and sorted with one of each key."""
        slots = self._observed.slots
        for counter, table in self._observed.counters.items():
            for name in self._by_field.get(counter, ()) if counter.name != "EIBCALEN" else ():
                count = self._decode(name, case.given[name])
                if not isinstance(count, Decimal) or not table.fewest <= count <= table.occurs:
                    return False
        for column, ascends in self._keys:
            keys = [self._decode(name, case.given[name]) for name in column[:: 1 if ascends else -1]]
            if any(type(a) is not type(b) or a >= b for a, b in pairwise(keys)):  # type: ignore[operator]
                return False
            repeated = [self._decode(name, case.given[name]) for name in column if slots[name].repeats > 1]
            others = (pair for contents in (case.given, *chain(*case.supplied.values())) for pair in contents.items())
            if repeated and any(self._decode(*pair) in repeated for pair in others if pair[0] not in column):
                return False
        return True

    def _retype(self, text: str) -> str:
        """With a character or two that the code looks for, or afresh from those and digits."""
        rng = self._rng
        if rng.random() < 0.3:
            return "".join(rng.choices([*self._marks, *"1234567890"], k=rng.randint(1, 12))).ljust(len(text))[
                : len(text)
            ]
        at = rng.randrange(min(len(text), rng.choice((3, 8, len(text.rstrip()) + 1))))
        return (text[:at] + rng.choice(self._marks) * rng.choice((1, 1, 2)) + text[at + rng.randrange(2) :]).ljust(
            len(text)
        )[: len(text)]

    def vary(self, parent: Input, focus: Collection[Field]) -> Input:
        """The same, but for a few fields: mostly those in focus."""
        rng, child = self._rng, copy_of(parent)
        near = [name for name in self._seeded if self._observed.fields[name] in focus]
        mix = Mix(rng.choice((0, 0.7)), rng.choice((0, 0.5, 1)))
        for _ in range(rng.choice((1, 1, 2, 3, 5, 8))):
            chance = rng.random()
            if child.supplied and chance < 0.35:
                key, turn = rng.choice(list(child.supplied)), rng.choice((0, 0, 0, 1, *range(TURNS)))
                child.supplied[key][turn] = self._turn(*self._observed.supplied[key], mix, 0.3)
            elif self._pairs and chance > 0.85:
                self._equate(child.given, *rng.choice(self._pairs))
            elif self._seeded:
                name = rng.choice(near if near and rng.random() < 0.8 else self._seeded)
                old = child.given.pop(name, None)
                if old and self._marks and self._observed.slots[name].usage == "text" and rng.random() < 0.6:
                    child.given[name] = self._retype(old)
                elif not (old and self._observed.slots[name].usage == "group" and rng.random() < 0.5):
                    child.given[name] = self._value(name, mix)
        self._sort_keys(child.given)
        return child
