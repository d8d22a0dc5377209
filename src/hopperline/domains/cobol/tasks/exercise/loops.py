"""Loops. Each ends within a thousand turns on any input, and its words give the counter's last value."""

from hopperline.domains.cobol.tasks.exercise import actions, conditions
from hopperline.domains.cobol.tasks.exercise import operands as o
from hopperline.domains.cobol.tasks.exercise.control import IF, IF_WORDS, UPDATES
from hopperline.domains.cobol.tasks.exercise.forms import Draft, Form, Fragment, fill, named, rule

_UP = "PERFORM VARYING {i} FROM 1 BY 1 UNTIL {i} > {n}\n    {x}\nEND-PERFORM"
_ON_ENTRY = [
    *((form, "a") for form in named(actions.ALONE, "add(field,field)", "show(field)", "subtract(field,field)")),
    *((form, "t") for form in named(actions.ALONE, "add(literal,field)", "double(field)", "halve")),
]
"""An action, and the slot in which it takes the table's entry."""
_FILTERS = [*conditions.LIMITS[:4], *conditions.PARITIES]


def _walk(draft: Draft, size: int, each: str, counter: Fragment, body: Fragment) -> Fragment:
    wordings = (
        f"for each {each} in turn: {{x}}. Count with {{i}}, leaving it at {size + 1}",
        f"step {{i}} from 1 until it passes {size}, and for each {each}: {{x}}",
    )
    return fill(draft, _UP, wordings, i=counter, n=Fragment(str(size), str(size)), x=body)


def _over_table(action: Form, slot: str, condition: Form | None) -> Form:
    def write(draft: Draft) -> Fragment:
        size, counter = draft.rng.randint(3, 6), o.COUNTER.write(draft)
        name = o.table(draft, "999", size)
        entry = Fragment(f"{name}({counter.code})", "the entry")
        body = action.write(draft, **{slot: entry})
        if condition:
            body = fill(draft, IF, IF_WORDS, c=condition.write(draft, a=entry), x=body)
        return _walk(draft, size, f"entry of {name}", counter, body)

    return Form(f"each-entry({condition.name + ',' if condition else ''}{action.name},{slot})", write)


def _over_text(action: Form, slot: str, condition: Form) -> Form:
    def write(draft: Draft) -> Fragment:
        size, counter = draft.rng.randint(4, 8), o.COUNTER.write(draft)
        name = o.field("text", o.TEXT_NAMES, f"X({size})").write(draft).code
        character = Fragment(f"{name}({counter.code}:1)", "the character")
        body = action.write(draft, **{slot: character})
        body = fill(draft, IF, IF_WORDS, c=condition.write(draft, a=character), x=body)
        return _walk(draft, size, f"character of {name}", counter, body)

    return Form(f"each-character({condition.name},{action.name})", write)


def _summary(name: str, code: str, *wordings: str, **slots: Form) -> Form:
    """A paragraph about a whole table: `e` is its entries' name, `n` their number, and `i` the counter."""

    def write(draft: Draft) -> Fragment:
        size = draft.rng.randint(3, 6)
        entries = o.table(draft, "99", size)
        pieces = {slot: form.write(draft) for slot, form in {"i": o.COUNTER, "t": o.TOTAL, **slots}.items()}
        texts = [f"{wording}. Count with {{i}}, leaving it at {size + 1}" for wording in wordings]
        return fill(draft, code, texts, e=Fragment(entries, entries), n=Fragment(str(size), str(size)), **pieces)

    return Form(name, write)


def _up(*body: str) -> str:
    return _UP.replace("{x}", "\n    ".join(body))


_SUM = "MOVE 0 TO {t}\n" + _up("ADD {e}({i}) TO {t}")
_ON_CHARACTER = [
    (UPDATES[2], "a"),
    *((form, "t") for form in rule("mask", "MOVE {a} TO {t}", "replace {t} with {a}", a=o.MARK, t=o.FLAG)),
]

# fmt: off
_SUMMARIES = [
    _summary("table-total", _SUM, "set {t} to the total of all {e} entries", "put the sum of every {e} in {t}"),
    _summary("table-mean", _SUM + "\nDIVIDE {n} INTO {t}", "set {t} to the average {e}, rounded down"),
    _summary("table-mean-rounded", _SUM + "\nDIVIDE {n} INTO {t} ROUNDED", "set {t} to the mean {e}, rounded half up"),
    _summary("table-weighted", "MOVE 0 TO {t}\n" + _up("COMPUTE {t} = {t} + {e}({i}) * {i}"),
             "set {t} to the sum of each {e} times its position"),
    _summary("table-running-total", "MOVE 0 TO {t}\n" + _up("ADD {e}({i}) TO {t}", "DISPLAY {t}"),
             "total the {e} entries in {t}, starting from zero, and show {t} after each"),
    *(
        _summary(f"table-{word}", "MOVE {e}(1) TO {t}\n" + _up(f"IF {{e}}({{i}}) {sign} {{t}}",
                 "    MOVE {e}({i}) TO {t}", "END-IF"),
                 f"set {{t}} to the {word} {{e}}", f"put the {word} {{e}} in {{t}}")
        for word, sign in (("largest", ">"), ("smallest", "<"))
    ),
    *(
        _summary(f"table-{what}({name})",
                 "MOVE 0 TO {t}\n" + _up(f"IF {{e}}({{i}}) {sign} {{b}}", f"    {step}", "END-IF"),
                 *(wording.replace("~", f"{verb} {{b}}") for verb in verbs), b=o.LIMIT)
        for name, (sign, *verbs) in conditions.RELATIONS.items()
        for what, step, wording in (
            ("count", "ADD 1 TO {t}", "set {t} to the number of entries where {e} ~"),
            ("last", "MOVE {i} TO {t}", "set {t} to the last position where {e} ~, or to zero if there is none"),
        )
    ),
]

_COUNTED = [
    *rule("repeat", "PERFORM {n} TIMES\n    {x}\nEND-PERFORM", "do this {n} times: {x}", "repeat {n} times: {x}",
          n=[o.DIGIT, o.SMALL], x=[*UPDATES[:2], *UPDATES[4:7]]),
    *rule("repeat-and-show", "PERFORM {n} TIMES\n    ADD {a} TO {t}\n    DISPLAY {t}\nEND-PERFORM",
          "do this {n} times: raise {t} by {a}, then show it", "repeat {n} times: increase {t} by {a} and print it",
          n=[o.DIGIT, o.SMALL], a=[o.AMOUNT, o.NUMBER], t=o.TOTAL),
    *rule("triangle", "MOVE 0 TO {t}\n" + _up("ADD {i} TO {t}"),
          "set {t} to the sum of the numbers from 1 to {n}. Count with {i}, leaving it one past {n}",
          i=o.COUNTER, n=o.DIGIT, t=o.TOTAL),
    *rule("factorial", "MOVE 1 TO {t}\n" + _up("MULTIPLY {i} BY {t}"),
          "set {t} to the factorial of {n}. Count with {i}, leaving it one past {n}",
          i=o.COUNTER, n=o.DIGIT, t=o.RESULT),
    *rule("count-aloud", _up("DISPLAY {i}"), "step {i} from 1 until it passes {n}, showing each value up to {n}",
          i=o.COUNTER, n=o.DIGIT),
    *rule("pay-off", "PERFORM UNTIL {a} < {b}\n    SUBTRACT {b} FROM {a}\n    ADD 1 TO {t}\nEND-PERFORM",
          "while {a} is at least {b}, take {b} off it and increment {t}", a=o.NUMBER, b=o.LOW, t=o.TOTAL),
    *rule("save-up", "PERFORM UNTIL {t} >= {a}\n    ADD {b} TO {t}\nEND-PERFORM",
          "while {t} is under {a}, raise it by {b}", "keep adding {b} to {t} as long as it is below {a}",
          a=[o.NUMBER, o.HIGH], b=o.SMALL, t=o.TOTAL),
    *rule("halvings", "PERFORM UNTIL {a} = 0\n    DIVIDE 2 INTO {a}\n    ADD 1 TO {t}\nEND-PERFORM",
          "while {a} is not zero, halve it, rounding down, and increment {t}", a=o.NUMBER, t=o.TOTAL),
    *rule("digit-sum", "MOVE 0 TO {t}\nPERFORM UNTIL {a} = 0\n    COMPUTE {t} = {t} + FUNCTION MOD({a} 10)\n"
          "    DIVIDE 10 INTO {a}\nEND-PERFORM", "set {t} to the sum of the digits of {a}, and leave {a} at zero",
          a=o.TOTAL, t=o.NUMBER),
]
# fmt: on

LOOPS = [
    *(_over_table(action, slot, None) for action, slot in _ON_ENTRY),
    *(_over_table(action, slot, condition) for action, slot in _ON_ENTRY for condition in _FILTERS),
    *(_over_text(action, slot, condition) for action, slot in _ON_CHARACTER for condition in conditions.CODES[:2]),
    *_SUMMARIES,
    *_COUNTED,
]
