"""Changes an input so that one clause of a condition takes a given state, and decides the outcome alone.

A run shows each operand's value. The input that holds that same value is most likely where it came from.
"""

import random
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from hopperline.domains.cobol.execution.harness import Contents, Input
from hopperline.domains.cobol.execution.host import TURNS
from hopperline.domains.cobol.execution.values import Value
from hopperline.domains.cobol.mining.decisions import (
    NEAR,
    SIGNS_OF,
    Comparison,
    Decision,
    Goal,
    Node,
    Operand,
    Seen,
    comparisons,
    evaluate,
)
from hopperline.domains.cobol.mining.inputs import Inputs
from hopperline.domains.cobol.mining.observed import ObservedFields
from hopperline.domains.cobol.mining.pools import encode
from hopperline.domains.cobol.syntax.conditions import OPPOSITE
from hopperline.domains.cobol.syntax.data import Field
from hopperline.domains.cobol.syntax.tokens import texts

_OF_CLASS: dict[tuple[str, bool], tuple[str, ...]] = {
    ("NUMERIC", True): ("1", "0", "27"),
    ("NUMERIC", False): ("A", "4 ", " "),
    ("ALPHABETIC-LOWER", True): ("b", "k "),
    ("ALPHABETIC", True): ("B", "k", "M "),
}


class Place(NamedTuple):
    """Where in an input a value stands: among those given, or in a turn of a stub."""

    name: str
    receiver: str = ""
    turn: int = 0

    def contents(self, case: Input) -> Contents:
        return case.supplied[self.receiver][self.turn] if self.receiver else case.given


class Steering:
    def __init__(self, observed: ObservedFields, inputs: Inputs, rng: random.Random) -> None:
        self._observed, self._free, self._rng = observed, inputs.free, rng
        self._flows = list(dict.fromkeys(flow for usage in observed.usages for flow in usage.flows))
        self._places = cache(self._find_places)

    def sources(self, fields: Iterable[Field]) -> set[Field]:
        """These fields, and those from which they may be set."""
        places, found = self._observed.analysis.layout.places, set(fields)
        new = set(found)
        while new:
            slots = [places[each] for each in new if each in places]
            new = {a for a, b in self._flows if a not in found and b in places and any(map(places[b].overlaps, slots))}
            found |= new
            new = {each for each in new if not each.children}  # a record's fields are followed through their aliases
        return found

    def _find_places(self, operand: Operand) -> list[Place]:
        observed, sources = self._observed, self.sources(operand.fields)

        def is_source(name: str) -> bool:
            field = observed.fields[name]
            return field in operand.fields or (field in sources and observed.slots[name].usage != "group")

        supplied = ((name, key) for key, (_, names) in observed.supplied.items() for name in filter(is_source, names))
        return [
            *map(Place, filter(is_source, self._free)),
            *(Place(*each, turn) for each in supplied for turn in range(TURNS)),
        ]

    def can_move(self, comparison: Comparison) -> bool:
        return any(map(self._places, comparison.operands))

    def needs(self, decision: Decision, comparison: Comparison, values: Sequence[Seen]) -> list[Goal]:
        """What else must change for the comparison to decide. Whatever shares a field with it is left to follow."""
        found: list[Goal] = []
        for node in decision.alternatives:
            if comparison in comparisons(node):
                while not isinstance(node, Comparison):
                    word, parts = node
                    node = next(part for part in parts if comparison in comparisons(part))
                    found += [
                        goal for part in parts if part is not node for goal in self.force(part, word == "AND", values)
                    ]
                break
            found += self.force(node, False, values)
        return [goal for goal in found if goal[0].operands != comparison.operands]

    def force(self, node: Node, wanted: bool, values: Sequence[Seen]) -> list[Goal]:
        """What must change for it to hold, or not to."""
        if evaluate(node, values)[0] == wanted:
            return []
        if isinstance(node, Comparison):
            return [(node, "true" if wanted else "false")]
        word, parts = node
        chosen = parts if word == "NOT" or (word == "AND") == wanted else self._rng.sample(parts, min(1, len(parts)))
        return [goal for part in chosen for goal in self.force(part, wanted != (word == "NOT"), values)]

    def steer(self, case: Input, goal: Goal, values: Sequence[Seen]) -> None:
        """`values` are those that its parent's run showed."""
        (comparison, state), rng = goal, self._rng
        if not (movable := [each for each in comparison.operands if self._places(each)]):
            return
        operand = rng.choice(movable)
        if not isinstance(state, str):
            self._move(case, operand, values[operand.position], state)
            return
        if comparison.test not in SIGNS_OF:
            pattern = rng.choice(
                _OF_CLASS.get((comparison.test, state == "true"), ("B", "M ") if state == "true" else ("7", "b-"))
            )
            seen = values[operand.position]
            size = len(seen) if isinstance(seen, bytes) and len(seen) > 1 else 32 if not operand.is_part else 1
            self._move(case, operand, seen, (pattern[0] * size + pattern[1:])[-size:].encode())
            return
        if state in ("other case", "shifted"):
            text = comparison.sides(values)[operand is comparison.left]
            if isinstance(text, bytes):
                self._move(
                    case, operand, values[operand.position], b" " + text if state == "shifted" else text.swapcase()
                )
            return
        if state in ("true", "false"):
            sign = rng.choice(SIGNS_OF[comparison.test if state == "true" else OPPOSITE[comparison.test]])
            steps = sign * rng.choice((1, 1, 3, 40))
        else:
            steps = next(sign for sign, name in NEAR.items() if name == state)
        left, right = comparison.sides(values)
        other, steps = (right, steps) if operand is comparison.left else (left, -steps)
        wanted = other + steps * comparison.step if isinstance(other, Decimal) else _text_beside(other, steps)
        self._move(case, operand, values[operand.position], wanted)

    def _move(self, case: Input, operand: Operand, seen: Seen, wanted: Seen) -> None:
        rng, places = self._rng, self._places(operand)
        needle = (
            seen.decode("latin-1").strip() if isinstance(seen, bytes) and operand.tokens[0].text != "FUNCTION" else ""
        )
        likely = (place for place in places if needle in place.contents(case).get(place.name, needle))
        matching = {
            place: value
            for place in likely
            if (value := self._in_place_of(case, place, operand, seen, wanted)) is not None
        }
        if matching and rng.random() < 0.9:
            chance = rng.random()
            first_turn = [
                place
                for place in matching
                if place.turn == min((each.turn for each in matching if each.receiver), default=0)
            ]
            for place in (
                list(matching) if chance < 0.25 else first_turn if chance < 0.7 else [rng.choice(list(matching))]
            ):
                self._put(case, place, matching[place])
            return
        early = [place for place in places if place.turn == 0]
        place, numbers = rng.choice(early), [each for each in early if isinstance(self._get(case, each), Decimal)]
        if (
            isinstance(seen, Decimal)
            and isinstance(wanted, Decimal)
            and isinstance(own := self._get(case, place), Decimal)
        ):
            if rng.random() < 0.2:  # so that the operand follows this field alone
                for other in (each for each in numbers if each.name != place.name):
                    self._put(case, other, Decimal(rng.choice((0, 1, 1))))
            guesses = [own + wanted - seen, own + wanted - seen, own - wanted + seen]
            guesses += [own * wanted / seen] * 2 + [own * seen / wanted] if seen and wanted else [Decimal(0), wanted]
            fitting = [each for each in guesses if self._observed.slots[place.name].encode(each) is not None]
            wanted = rng.choice(fitting or guesses)
        elif isinstance(wanted, Decimal) and "LENGTH" in texts(operand.tokens):
            wanted = b"L" * min(abs(int(wanted)), 300)
        self._put(case, place, wanted)

    def _in_place_of(self, case: Input, place: Place, operand: Operand, seen: Seen, wanted: Seen) -> Value | None:
        """What the place must hold, if it is where the value came from."""
        own = self._get(case, place)
        if own is None:
            return wanted if self._observed.fields[place.name] in operand.fields and not operand.is_part else None
        content = place.contents(case)[place.name].encode("latin-1")
        if isinstance(seen, Decimal):
            return wanted if own == seen or (content.strip().isdigit() and int(content) == seen) else None
        if content[: len(seen)].strip().upper() == seen.strip().upper() and not operand.is_part:
            return wanted
        starts = [found.start() for found in re.finditer(b"(?=%s)" % re.escape(seen), content)]
        if not starts or not isinstance(wanted, bytes) or ":" not in (names := texts(operand.tokens)):
            return None
        written = names[names.index(":") - 1]
        at = int(written) - 1 if written.isdigit() and int(written) - 1 in starts else self._rng.choice(starts)
        return content[:at] + wanted[: len(seen)].ljust(len(seen)) + content[at + len(seen) :]

    def _get(self, case: Input, place: Place) -> Seen | None:
        content = place.contents(case).get(place.name)
        return None if content is None else self._observed.slots[place.name].decode(content.encode("latin-1"))

    def _put(self, case: Input, place: Place, value: Value) -> None:
        slot = self._observed.slots[place.name]
        is_junk = slot.usage == "packed" and isinstance(value, bytes) and not value.strip().isdigit()
        for content in [" " * slot.size] if is_junk else encode(slot, [value]):
            if place.receiver:
                case.supplied[place.receiver][place.turn] = dict(place.contents(case))
            place.contents(case).pop(place.name, None)  # the later of two names for the same bytes wins
            place.contents(case)[place.name] = content


def _text_beside(text: bytes, steps: int) -> bytes:
    """One that sorts just before or after it. Beyond a step away, its first character differs."""
    if not steps or not text:
        return text
    at = len(text) - 1 if abs(steps) == 1 else 0
    byte = text[at] + (1 if steps > 0 else -1)
    byte = ord("A") if steps > 0 and text[at] in b"\0 " else byte
    return text[:at] + bytes([byte % 256]) + text[at + 1 :]
