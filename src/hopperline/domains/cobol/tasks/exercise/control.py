"""Sequences and branches, composed from the actions and the conditions."""

import itertools
from collections.abc import Sequence

from hopperline.domains.cobol.tasks.exercise import actions, conditions
from hopperline.domains.cobol.tasks.exercise import operands as o
from hopperline.domains.cobol.tasks.exercise.forms import Draft, Form, Fragment, fill, named, rule, spread

IF = "IF {c}\n    {x}\nEND-IF"
IF_WORDS = ("if {c}, {x}", "when {c}, {x}", "{x}, but only if {c}")
_IF_ELSE = "IF {c}\n    {x}\nELSE\n    {y}\nEND-IF"
_IF_ELSE_WORDS = ("if {c}, {x}; otherwise {y}", "when {c}, {x}; if not, {y}")
_THEN_WORDS = ("{x}, then {y}", "first {x}, and then {y}", "{x}; after that, {y}")

UPDATES = named(
    actions.VERBS,
    *("add(literal,field)", "subtract(literal,field)", "count(field)", "scale(literal,field)", "add(field,field)"),
    *("double(field)", "subtract(field,field)", "count-down(field)"),
)
"""Each changes `t` from what it held."""
_SETS = named(
    actions.ALONE, "copy(field,field)", "sum(field,literal)", "product(field,literal)", "difference(field,field)"
)
_READS = named(actions.ALONE, "show(field)", "copy(field,field)", "add(field,field)", "subtract(field,field)")
_SHORT = [*UPDATES, *actions.CONSTANTS, *named(actions.ALONE, "show(field)", "copy(field,field)", "capitalize")]
_WIDE = o.field("field", o.NUMBER_NAMES, "S9(6)")


def _chained(name: str, first: Form, second: Form, slot: str) -> Form:
    """Two statements, where the first one's result is the second one's `slot`."""

    def write(draft: Draft) -> Fragment:
        shared = _WIDE.write(draft)
        x, y = first.write(draft, t=shared), second.write(draft, **{slot: shared})
        return fill(draft, "{x}\n{y}", _THEN_WORDS, x=x, y=y)

    return Form(f"{name}({first.name},{second.name})", write)


def _either_update(condition: Form, first: Form, second: Form) -> Form:
    def write(draft: Draft) -> Fragment:
        t = o.BALANCE.write(draft)
        x, y = first.write(draft, t=t), second.write(draft, t=t)
        return fill(draft, _IF_ELSE, _IF_ELSE_WORDS, c=condition.write(draft), x=x, y=y)

    return Form(f"either-update({condition.name},{first.name},{second.name})", write)


def _guarded(tests: Sequence[Form], bodies: Sequence[Form], each: int) -> list[Form]:
    return [form for c, x in spread(tests, bodies, each) for form in rule("if", IF, *IF_WORDS, c=c, x=x)]


# fmt: off
_LIMITED = [
    *rule("cap", "IF {t} > {a}\n    MOVE {a} TO {t}\nEND-IF", "cap {t} at {a}", "if {t} is over {a}, lower it to that",
          t=o.NUMBER, a=[o.LIMIT, o.NUMBER]),
    *rule("floor", "IF {t} < {a}\n    MOVE {a} TO {t}\nEND-IF", "bring {t} up to {a} if it is lower",
          "if {t} is under {a}, raise it to that", t=o.TOTAL, a=[o.LIMIT, o.NUMBER]),
    *rule("no-debt", "IF {t} < 0\n    MOVE 0 TO {t}\nEND-IF", "if {t} is negative, zero it",
          "reset {t} to zero if it is below zero", t=o.SIGNED),
    *rule("default", "IF {t} = SPACES\n    MOVE {a} TO {t}\nEND-IF", "if {t} is blank, set it to {a}",
          "fill a blank {t} with {a}", t=o.WIDE_TEXT, a=[o.WORD, o.TEXT]),
    *rule("withdraw", "IF {t} >= {a}\n    SUBTRACT {a} FROM {t}\nEND-IF",
          "take {a} off {t} unless that would go below zero",
          "if {t} covers {a}, deduct that from it", t=o.NUMBER, a=[o.LIMIT, o.NUMBER]),
    *rule("transfer", "SUBTRACT {a} FROM {t}\nADD {a} TO {u}", "transfer {a} from {t} to {u}",
          "take {a} off {t} and add it to {u}", a=[o.AMOUNT, o.NUMBER], t=o.BALANCE, u=o.BALANCE),
    *rule("sweep", "ADD {a} TO {t}\nMOVE 0 TO {a}", "increase {t} by {a}, then zero {a}",
          "add {a} to {t}, then reset {a} to zero", a=o.NUMBER, t=o.TOTAL),
    *rule("shift", "MOVE {a} TO {t}\nMOVE {b} TO {a}", "save {a} in {t}, then set {a} to {b}",
          "copy {a} to {t}, then overwrite {a} with {b}", a=o.TOTAL, b=[o.AMOUNT, o.NUMBER], t=o.RESULT),
]
# fmt: on

TWO_PARTS = [
    *_guarded(conditions.SIMPLE, _SHORT, 4),
    *_LIMITED,
    *(
        _chained("then-update", x, y, "t")
        for [x], ys in spread([*UPDATES[:4], *_SETS], UPDATES[:7], 3)
        for y in ys
        if x != y
    ),
    *(_chained("then-use", x, y, "a") for [x], ys in spread([*UPDATES, *_SETS], _READS[:3], 2) for y in ys),
]


def _choices(
    name: str, head: str, cases: Sequence[tuple[str, str]], outcomes: Sequence[Form], **slots: Form
) -> list[Form]:
    """An EVALUATE with an outcome for each case. A case is its WHEN and its words, and all outcomes share `t`."""

    def form(outcome: Form, target: Form) -> Form:
        def write(draft: Draft) -> Fragment:
            pieces = {slot: kind.write(draft) for slot, kind in slots.items()}
            shared = {} if outcome.name == "announce" else {"t": target.write(draft)}
            pieces |= {f"x{number}": outcome.write(draft, **shared) for number in range(len(cases))}
            whens = "".join(f"    WHEN {when}\n        {{x{number}}}\n" for number, (when, _) in enumerate(cases))
            clauses = "; ".join(f"{case} {{x{number}}}" for number, (_, case) in enumerate(cases))
            return fill(draft, f"EVALUATE {head}\n{whens}END-EVALUATE", [clauses], **pieces)

        return Form(f"{name}({outcome.name})", write)

    return [form(outcome, o.FLAG if outcome.name == "set(letter)" else o.BALANCE) for outcome in outcomes]


_OUTCOMES = named(_SHORT, "set(literal)", "set(letter)", "announce", "add(literal,field)", "subtract(literal,field)")
_OTHER = ("OTHER", "otherwise")
_BY_CODE = [("{p}", "if {a} is {p},"), ("{q}", "if it is {q},"), ("{r}", "if it is {r},")]
_CODE_SLOTS = {"a": o.FLAG, "p": o.LETTER, "q": o.LETTER, "r": o.LETTER}
_BAND_SLOTS = {"a": o.NUMBER, "p": o.LOW, "q": o.MIDDLE, "r": o.HIGH}


def _bands(relation: str, *limits: str) -> list[tuple[str, str]]:
    sign, verb, *_ = conditions.RELATIONS[relation]
    first, *later = limits
    return [
        (f"{{a}} {sign} {first}", f"if {{a}} {verb} {first},"),
        *((f"{{a}} {sign} {limit}", f"failing that, if it {verb} {limit},") for limit in later),
        _OTHER,
    ]


_TABLES = {
    "two-codes": ("{a}", _BY_CODE[:2], _CODE_SLOTS),
    "two-codes-or-other": ("{a}", [*_BY_CODE[:2], _OTHER], _CODE_SLOTS),
    "three-codes": ("{a}", _BY_CODE, _CODE_SLOTS),
    "three-codes-or-other": ("{a}", [*_BY_CODE, _OTHER], _CODE_SLOTS),
    "two-numbers": ("{a}", [*_BY_CODE[:2], _OTHER], {"a": o.DIGIT, "p": o.SMALL, "q": o.SMALL}),
    "range": ("{a}", [("0", "if {a} is zero,"), ("1 THRU {q}", "if it is from 1 to {q},"), _OTHER], _BAND_SLOTS),
    "sign": ("TRUE", [("{a} < 0", "if {a} is negative,"), ("{a} = 0", "if it is zero,"), _OTHER], {"a": o.SIGNED}),
    "bands-over": ("TRUE", _bands("over", "{r}", "{p}"), _BAND_SLOTS),
    "bands-under": ("TRUE", _bands("under", "{p}", "{r}"), _BAND_SLOTS),
    "bands-at-least": ("TRUE", _bands("at-least", "{r}", "{q}", "{p}"), _BAND_SLOTS),
    "bands-at-most": ("TRUE", _bands("at-most", "{p}", "{q}", "{r}"), _BAND_SLOTS),
}
_EVALUATES = [
    form for name, (head, cases, slots) in _TABLES.items() for form in _choices(name, head, cases, _OUTCOMES, **slots)
]

_UPDATE_PAIRS = itertools.combinations(UPDATES, 2)
_NESTED = "IF {c}\n    IF {d}\n        {x}\n    ELSE\n        {y}\n    END-IF\nELSE\n    {z}\nEND-IF"

# fmt: off
BRANCHES = [
    *(_either_update(c, *next(_UPDATE_PAIRS)) for c in conditions.SIMPLE),
    *(
        form
        for c, x in spread(conditions.SIMPLE, _SHORT[8:], 1)
        for form in rule("if-else", _IF_ELSE, *_IF_ELSE_WORDS, c=c, x=x, y=UPDATES[2])
    ),
    *rule("yes-or-no", "IF {c}\n    MOVE {a} TO {t}\nELSE\n    MOVE {b} TO {t}\nEND-IF",
          "set {t} to {a} if {c}, and to {b} if not", "{t} becomes {a} when {c}, otherwise {b}",
          c=[*conditions.LIMITS, *conditions.COMPOUND[:5]], a=o.LETTER, b=o.LETTER, t=o.FLAG),
    *_guarded(conditions.COMPOUND, _SHORT, 2),
    *_EVALUATES,
]

PARAGRAPHS = [
    *(
        form
        for c, x in spread(conditions.LIMITS, UPDATES, 2)
        for form in rule("nested", _NESTED,
                         "if {c} and {d}, {x}. If only the first is so, {y}. In any other case, {z}",
                         c=c, d=conditions.CODES[0], x=x, y=actions.CONSTANTS[0], z=actions.CONSTANTS[4])
    ),
]
# fmt: on


def _procedure(first: Form, condition: Form, adjustment: Form, last: Form) -> Form:
    """Works out a value, adjusts it under a condition, and uses it."""

    def write(draft: Draft) -> Fragment:
        value = _WIDE.write(draft)
        test = condition.write(draft)
        return fill(
            draft,
            "{x}\n{y}\n{z}",
            ("first {x}. Next, {y}. Finally, in every case, {z}", "{x}. Then {y}. Last, either way, {z}"),
            x=first.write(draft, t=value),
            y=fill(draft, IF, IF_WORDS, c=test, x=adjustment.write(draft, t=value)),
            z=last.write(draft, a=value),
        )

    return Form(f"procedure({first.name},{condition.name},{adjustment.name},{last.name})", write)


PARAGRAPHS += map(
    _procedure, itertools.cycle(_SETS), conditions.SIMPLE, itertools.cycle(UPDATES[:7]), itertools.cycle(_READS[:3])
)
