"""Conditions. In each, `a` is what is tested."""

from collections.abc import Sequence

from hopperline.domains.cobol.tasks.exercise import operands as o
from hopperline.domains.cobol.tasks.exercise.forms import Form, rule

RELATIONS = {
    "over": (">", "is over", "exceeds", "is more than"),
    "under": ("<", "is under", "is below", "is less than"),
    "at-least": (">=", "is at least", "is no less than"),
    "at-most": ("<=", "is at most", "does not exceed"),
    "equal": ("=", "equals", "is exactly"),
    "unequal": ("NOT =", "differs from", "is not"),
}


def _compared(b: Sequence[Form]) -> list[Form]:
    return [
        form
        for name, (sign, *verbs) in RELATIONS.items()
        for form in rule(name, f"{{a}} {sign} {{b}}", *(f"{{a}} {verb} {{b}}" for verb in verbs), a=o.NUMBER, b=b)
    ]


LIMITS = _compared([o.LIMIT])
PARITIES = [
    *rule("even", "FUNCTION MOD({a} 2) = 0", "{a} is even", a=o.NUMBER),
    *rule("odd", "FUNCTION MOD({a} 2) = 1", "{a} is odd", a=o.NUMBER),
]
CODES = [
    *rule("is", "{a} = {b}", "{a} is {b}", "{a} holds {b}", a=o.FLAG, b=o.LETTER),
    *rule("is-not", "{a} NOT = {b}", "{a} is not {b}", "{a} holds anything but {b}", a=o.FLAG, b=o.LETTER),
    *rule("holds", "{a}", "{a} is true", "{a} applies", a=[o.SWITCH, o.RANGE]),
    *rule("fails", "NOT {a}", "{a} is false", "{a} does not apply", a=o.SWITCH),
]
SIMPLE = [
    *LIMITS,
    *_compared([o.NUMBER]),
    *PARITIES,
    *CODES,
    *rule("zero", "{a} = 0", "{a} is zero", a=o.NUMBER),
    *rule("negative", "{a} < 0", "{a} is negative", "{a} is below zero", a=o.SIGNED),
    *rule("positive", "{a} > 0", "{a} is positive", "{a} is above zero", a=o.SIGNED),
    *rule("empty", "{a} = SPACES", "{a} is blank", "{a} is all spaces", a=o.TEXT),
    *rule("filled", "{a} NOT = SPACES", "{a} is not blank", "{a} holds more than spaces", a=o.TEXT),
    *rule("starts", "{a}(1:1) = {b}", "{a} starts with {b}", "the initial of {a} is {b}", a=o.TEXT, b=o.LETTER),
]

# fmt: off
COMPOUND = [
    *rule("between", "{a} >= {b} AND {a} <= {c}", "{a} is from {b} to {c} inclusive",
          "{a} is at least {b} and at most {c}", a=o.NUMBER, b=o.LOW, c=o.HIGH),
    *rule("inside", "{a} > {b} AND {a} < {c}", "{a} is strictly between {b} and {c}", "{a} is over {b} but under {c}",
          a=o.NUMBER, b=o.LOW, c=o.HIGH),
    *rule("outside", "{a} < {b} OR {a} > {c}", "{a} is under {b} or over {c}", "{a} is below {b} or above {c}",
          a=o.NUMBER, b=o.LOW, c=o.HIGH),
    *rule("one-of", "{a} = {b} OR {c}", "{a} is {b} or {c}", "{a} holds either {b} or {c}",
          a=o.FLAG, b=o.LETTER, c=o.LETTER),
    *rule("neither", "{a} NOT = {b} AND {a} NOT = {c}", "{a} is neither {b} nor {c}", a=o.FLAG, b=o.LETTER, c=o.LETTER),
    *rule("both", "{a} AND {b}", "{a} and {b}", a=LIMITS[:4], b=[CODES[0], CODES[2]]),
    *rule("either", "{a} OR {b}", "{a} or {b}", "either {a} or {b}", a=LIMITS[:4], b=[CODES[0], LIMITS[1]]),
]
# fmt: on
