"""Single statements. In each, `a` is the main source and `t` the field that changes, so that they can be chained.

No two forms have the same behaviour, or a shape held out from training would not be new.
"""

from collections.abc import Sequence

from hopperline.domains.cobol.tasks.exercise import operands as o
from hopperline.domains.cobol.tasks.exercise.forms import Form, rule

_STORE = ("set {t} to %s", "put %s in {t}", "store %s in {t}", "{t} becomes %s")
_ANY = [o.NUMBER, o.AMOUNT, o.ENTRY]
_PLAIN = [o.NUMBER, o.AMOUNT]
_FIELDS = [o.NUMBER, o.ENTRY]
_TOTALS = [o.TOTAL, o.TOTAL_ENTRY]
_FOUR = o.field("text", o.TEXT_NAMES, "X(4)")


def _stored(name: str, code: str, *values: str, note: str = "", **slots: Form | Sequence[Form]) -> list[Form]:
    """A statement that gives `t` a value, which each of `values` describes."""
    return rule(name, code, *(store % value + note for store in _STORE for value in values), **slots)


def computed(name: str, formula: str, *values: str, **slots: Form | Sequence[Form]) -> list[Form]:
    return _stored(name, f"COMPUTE {{t}} = {formula}", *values, note="", **{"t": o.RESULT, **slots})


def _both_roundings(name: str, code: str, *wordings: str, **slots: Form | Sequence[Form]) -> list[Form]:
    """The statement with its fraction dropped, and with ROUNDED in the place of `~`."""
    down = [f"{wording}, {how}" for wording in wordings for how in ("rounded down", "dropping any fraction")]
    nearest = [f"{wording}, {how}" for wording in wordings for how in ("rounded half up", "to the nearest unit")]
    return [
        *rule(name, code.replace("~", ""), *down, **slots),
        *rule(f"{name}-rounded", code.replace("~", " ROUNDED"), *nearest, **slots),
    ]


def _fraction(name: str, formula: str, *values: str, **slots: Form | Sequence[Form]) -> list[Form]:
    wordings = [store % value for store in _STORE for value in values]
    return _both_roundings(name, f"COMPUTE {{t}}~ = {formula}", *wordings, **{"t": o.TOTAL, **slots})


_COPY = ("copy {a} to {t}", "set {t} to {a}", "put {a} in {t}", "store {a} in {t}", "overwrite {t} with {a}")
_SHOW = ("show {a}", "print {a}", "write out {a}")

# fmt: off
MOVES = [
    *rule("copy", "MOVE {a} TO {t}", *_COPY, a=_FIELDS, t=_TOTALS),
    *rule("copy-text", "MOVE {a} TO {t}", *_COPY, a=[o.TEXT, *o.PARTS, *o.CONVERTED], t=o.WIDE_TEXT),
    *rule("copy-twice", "MOVE {a} TO {t} {u}", "copy {a} to both {t} and {u}", "set {t} and {u} to {a}",
          a=[o.NUMBER, o.ENTRY], t=o.TOTAL, u=o.TOTAL),
    *rule("overwrite-character", "MOVE {a} TO {t}({n}:1)", "put {a} in position {n} of {t}",
          "replace character {n} of {t} with {a}", a=[o.FLAG, o.LETTER], t=o.TEXT, n=o.PLACE),
    *rule("overwrite-initial", "MOVE {a} TO {t}(1:1)", "replace the first character of {t} with {a}",
          "put {a} in the first position of {t}", a=[o.FLAG, o.LETTER], t=o.TEXT),
    *rule("blank-head", "MOVE SPACES TO {t}(1:{n})", "blank the first {n} characters of {t}",
          "put spaces in the first {n} positions of {t}", t=o.TEXT, n=o.PLACE),
    *rule("blank-tail", "MOVE SPACES TO {t}({n}:)", "blank {t} from position {n} on",
          "fill {t} with spaces from character {n} on", t=o.TEXT, n=o.PLACE),
    *rule("capitalize", "MOVE FUNCTION UPPER-CASE({t}) TO {t}", "turn {t} into capitals", "put {t} in upper case",
          t=o.TEXT),
    *rule("decapitalize", "MOVE FUNCTION LOWER-CASE({t}) TO {t}", "turn {t} into small letters",
          "put {t} in lower case", t=o.TEXT),
]

VERBS = [
    *rule("add", "ADD {a} TO {t}", "increase {t} by {a}", "raise {t} by {a}", "add {a} to {t}", "{t} goes up by {a}",
          a=_ANY, t=_TOTALS),
    *rule("count", "ADD 1 TO {t}", "count one more in {t}", "increment {t}", "raise {t} by one", t=_TOTALS),
    *rule("add-two", "ADD {a} {b} TO {t}", "increase {t} by both {a} and {b}", "raise {t} by {a} plus {b}",
          a=o.NUMBER, b=_PLAIN, t=o.TOTAL),
    *rule("add-to-two", "ADD {a} TO {t} {u}", "increase both {t} and {u} by {a}", "raise {t} and {u} by {a} each",
          a=_PLAIN, t=o.TOTAL, u=o.TOTAL),
    *_stored("sum", "ADD {a} {b} GIVING {t}", "{a} plus {b}", "the sum of {a} and {b}", a=_FIELDS, b=_PLAIN, t=o.TOTAL),
    *_stored("sum-of-three", "ADD {a} {b} {c} GIVING {t}", "the sum of {a}, {b} and {c}", "{a} plus {b} plus {c}",
             a=o.NUMBER, b=o.NUMBER, c=_PLAIN, t=o.TOTAL),
    *rule("subtract", "SUBTRACT {a} FROM {t}", "reduce {t} by {a}", "take {a} off {t}", "deduct {a} from {t}",
          "{t} goes down by {a}", a=_ANY, t=[o.BALANCE, o.BALANCE_ENTRY]),
    *rule("count-down", "SUBTRACT 1 FROM {t}", "count one less in {t}", "decrement {t}", "reduce {t} by one",
          t=[o.BALANCE, o.BALANCE_ENTRY]),
    *rule("subtract-two", "SUBTRACT {a} {b} FROM {t}", "take both {a} and {b} off {t}", "deduct {a} and {b} from {t}",
          a=o.NUMBER, b=_PLAIN, t=o.BALANCE),
    *rule("subtract-from-two", "SUBTRACT {a} FROM {t} {u}", "reduce both {t} and {u} by {a}",
          "take {a} off each of {t} and {u}", a=_PLAIN, t=o.BALANCE, u=o.BALANCE),
    *_stored("difference", "SUBTRACT {b} FROM {a} GIVING {t}", "{a} minus {b}", "{a} less {b}",
             a=_FIELDS, b=_PLAIN, t=o.BALANCE),
    *_stored("shortfall", "SUBTRACT {a} FROM {b} GIVING {t}", "{b} minus {a}", "{b} less {a}",
             a=_FIELDS, b=o.LIMIT, t=o.BALANCE),
    *rule("scale", "MULTIPLY {a} BY {t}", "multiply {t} by {a}", "scale {t} by a factor of {a}",
          a=_ANY, t=_TOTALS),
    *rule("double", "MULTIPLY 2 BY {t}", "double {t}", "make {t} twice as large", t=_TOTALS),
    *_stored("product", "MULTIPLY {a} BY {b} GIVING {t}", "{a} times {b}", "the product of {a} and {b}",
             a=_FIELDS, b=_PLAIN, t=o.RESULT),
    *_stored("square", "MULTIPLY {a} BY {a} GIVING {t}", "{a} squared", "the square of {a}", a=o.NUMBER, t=o.RESULT),
    *_both_roundings("divide", "DIVIDE {a} INTO {t}~", "divide {t} by {a}", "shrink {t} by a factor of {a}",
                     a=o.AMOUNT, t=_TOTALS),
    *_both_roundings("halve", "DIVIDE 2 INTO {t}~", "halve {t}", "cut {t} in half", t=o.TOTAL),
    *_both_roundings("quotient", "DIVIDE {a} BY {b} GIVING {t}~", *(store % "{a} divided by {b}" for store in _STORE),
                     a=_FIELDS, b=o.AMOUNT, t=o.TOTAL),
    *_both_roundings("ratio", "DIVIDE {a} BY {b} GIVING {t}~", "unless {b} is zero, set {t} to {a} divided by {b}",
                     "unless {b} is zero, put {a} divided by {b} in {t}", a=o.NUMBER, b=o.DIGIT, t=o.TOTAL),
    *rule("divide-with-remainder", "DIVIDE {a} BY {b} GIVING {t} REMAINDER {u}",
          "divide {a} by {b}, with the quotient in {t} and the rest in {u}",
          "set {t} to {a} divided by {b}, rounded down, and {u} to the remainder",
          a=_FIELDS, b=o.AMOUNT, t=o.TOTAL, u=o.NUMBER),
]

FORMULAS = [
    *computed("times-plus", "{a} * {b} + {c}", "{a} times {b}, plus {c}", "{c} more than the product of {a} and {b}",
              a=o.NUMBER, b=_PLAIN, c=_PLAIN),
    *computed("times-minus", "{a} * {b} - {c}", "{a} times {b}, minus {c}", "the product of {a} and {b}, less {c}",
              a=o.NUMBER, b=_PLAIN, c=_PLAIN, t=o.SIGNED_RESULT),
    *computed("plus-minus", "{a} + {b} - {c}", "{a} plus {b} minus {c}", "the sum of {a} and {b}, less {c}",
              a=o.NUMBER, b=o.NUMBER, c=_PLAIN, t=o.BALANCE),
    *computed("sum-times", "({a} + {b}) * {c}", "the sum of {a} and {b}, times {c}",
              "{c} times the sum of {a} and {b}", a=o.NUMBER, b=_PLAIN, c=o.SMALL),
    *computed("difference-times", "({a} - {b}) * {c}", "the result of {a} minus {b}, times {c}",
              "{c} times the result of {a} less {b}", a=o.NUMBER, b=_PLAIN, c=o.SMALL, t=o.SIGNED_RESULT),
    *computed("negative", "0 - {a}", "{a} with its sign reversed", "the negative of {a}", a=o.SIGNED, t=o.BALANCE),
    *computed("cube", "{a} ** 3", "{a} cubed", "the cube of {a}", a=o.DIGIT),
    *rule("add-product", "COMPUTE {t} = {t} + {a} * {b}", "increase {t} by {a} times {b}",
          "raise {t} by the product of {a} and {b}", a=o.NUMBER, b=_PLAIN, t=o.RESULT),
    *rule("subtract-product", "COMPUTE {t} = {t} - {a} * {b}", "reduce {t} by {a} times {b}",
          "take the product of {a} and {b} off {t}", a=o.NUMBER, b=_PLAIN, t=o.SIGNED_RESULT),
    *_fraction("percent", "{a} * {b} / 100", "{b} percent of {a}", a=o.NUMBER, b=_PLAIN),
    *_fraction("mean", "({a} + {b}) / 2", "the average of {a} and {b}", "the mean of {a} and {b}",
               a=o.NUMBER, b=o.NUMBER),
    *_fraction("whole", "{a}", "{a}", "the value of {a}", a=o.MONEY),
    *_stored("percent-in-cents", "COMPUTE {t} ROUNDED = {a} * {b} / 100", "{b} percent of {a}",
             note=", to the nearest cent", a=o.MONEY, b=o.AMOUNT, t=o.MONEY_RESULT),
    *computed("larger", "FUNCTION MAX({a} {b})", "the larger of {a} and {b}", "the higher of {a} and {b}",
              a=o.NUMBER, b=[o.NUMBER, o.LIMIT, o.ENTRY], t=o.TOTAL),
    *computed("smaller", "FUNCTION MIN({a} {b})", "the smaller of {a} and {b}", "the lower of {a} and {b}",
              a=o.NUMBER, b=[o.NUMBER, o.LIMIT, o.ENTRY], t=o.TOTAL),
    *computed("largest", "FUNCTION MAX({a} {b} {c})", "the largest of {a}, {b} and {c}",
              a=o.NUMBER, b=o.NUMBER, c=o.NUMBER, t=o.TOTAL),
    *computed("smallest", "FUNCTION MIN({a} {b} {c})", "the smallest of {a}, {b} and {c}",
              a=o.NUMBER, b=o.NUMBER, c=o.NUMBER, t=o.TOTAL),
    *computed("remainder", "FUNCTION MOD({a} {b})", "{a} modulo {b}", "the remainder of {a} divided by {b}",
              a=_FIELDS, b=o.AMOUNT, t=o.TOTAL),
    *computed("magnitude", "FUNCTION ABS({a})", "{a} without its sign", "the absolute value of {a}",
              a=o.SIGNED, t=o.BALANCE),
    *computed("distance", "FUNCTION ABS({a} - {b})", "the distance between {a} and {b}",
              "the absolute difference of {a} and {b}", a=o.NUMBER, b=[o.NUMBER, o.LIMIT], t=o.BALANCE),
]

TEXTS = [
    *_stored("join", "STRING {a} {b} DELIMITED BY SIZE INTO {t}", "{a} followed by {b}", "{a} and then {b}",
             a=_FOUR, b=_FOUR, t=o.field("text", o.TEXT_NAMES, "X(8)")),
    *_stored("prefix", "STRING {b} {a} DELIMITED BY SIZE INTO {t}", "{b} followed by {a}", "{a} with {b} in front",
             a=_FOUR, b=[o.LETTER, o.FLAG], t=o.field("text", o.TEXT_NAMES, "X(5)")),
    *_stored("suffix", "STRING {a} {b} DELIMITED BY SIZE INTO {t}", "{a} followed by {b}", "{a} with {b} at its end",
             a=_FOUR, b=o.LETTER, t=o.field("text", o.TEXT_NAMES, "X(5)")),
    *_stored("join-with-mark", "STRING {a} {m} {b} DELIMITED BY SIZE INTO {t}", "{a} and {b} with {m} between them",
             "{a}, {m} and {b} in a row", a=_FOUR, b=_FOUR, m=o.MARK, t=o.field("text", o.TEXT_NAMES, "X(9)")),
    *_stored("first-word", "UNSTRING {a} DELIMITED BY SPACE INTO {t}", "{a} up to its first space",
             "what comes before any space in {a}", a=o.TEXT, t=o.WIDE_TEXT),
    *rule("replace-all", "INSPECT {t} REPLACING ALL {a} BY {b}", "change every {a} in {t} to {b}",
          "in {t}, turn each {a} into {b}", a=o.LETTER, b=o.MARK, t=o.TEXT),
    *rule("replace-first", "INSPECT {t} REPLACING FIRST {a} BY {b}", "change the first {a} in {t} to {b}",
          "in {t}, turn only the first {a} into {b}", a=o.LETTER, b=o.MARK, t=o.TEXT),
    *rule("replace-leading", "INSPECT {t} REPLACING LEADING {a} BY {b}", "change each leading {a} in {t} to {b}",
          "in {t}, turn every leading {a} into {b}", a=o.LETTER, b=o.MARK, t=o.TEXT),
    *rule("fill-spaces", "INSPECT {t} REPLACING ALL SPACE BY {b}", "change every space in {t} to {b}",
          "fill the blanks in {t} with {b}", b=o.MARK, t=o.TEXT),
    *rule("erase", "INSPECT {t} REPLACING ALL {a} BY SPACE", "change every {a} in {t} to a space",
          "blank out each {a} in {t}", a=o.LETTER, t=o.TEXT),
    *rule("tally", "INSPECT {a} TALLYING {t} FOR ALL {b}", "increase {t} by one for each {b} in {a}",
          "add to {t} the number of times that {b} occurs in {a}", a=o.TEXT, b=o.LETTER, t=o.TOTAL),
    *rule("tally-spaces", "INSPECT {a} TALLYING {t} FOR ALL SPACE", "increase {t} by one for each space in {a}",
          "add the number of blanks in {a} to {t}", a=o.TEXT, t=o.TOTAL),
    *rule("tally-leading", "INSPECT {a} TALLYING {t} FOR LEADING {b}",
          "increase {t} by one for each leading {b} in {a}",
          "raise {t} by one for every leading {b} of {a}", a=o.TEXT, b=o.LETTER, t=o.TOTAL),
]

DISPLAYS = [
    *rule("show", "DISPLAY {a}", *_SHOW, a=[*_FIELDS, *o.PARTS, *o.CONVERTED]),
    *rule("show-two", "DISPLAY {a} {b}", "show {a} directly followed by {b}", "print {a} and {b} with no gap",
          a=[o.TEXT, o.WORD], b=o.NUMBER),
    *rule("show-with-suffix", "DISPLAY {a} {b}", "show {a} directly followed by {b}", "print {a} and {b} with no gap",
          a=o.NUMBER, b=o.WORD),
    *rule("show-apart", 'DISPLAY {a} " " {b}', "show {a} and {b} with a space between", "print {a}, a space and {b}",
          a=[o.TEXT, o.WORD], b=o.NUMBER),
]

CONSTANTS = [
    *rule("clear", "MOVE 0 TO {t}", "reset {t} to zero", "zero {t}", "set {t} to zero", t=o.TOTAL),
    *rule("set", "MOVE {a} TO {t}", *_COPY[1:], a=[o.AMOUNT], t=o.TOTAL),
    *rule("set", "MOVE {a} TO {t}", *_COPY[1:], a=[o.LETTER], t=o.FLAG),
    *rule("blank", "MOVE SPACES TO {t}", "blank {t}", "fill {t} with spaces", t=o.TEXT),
    *rule("announce", "DISPLAY {a}", *_SHOW, a=o.WORD),
    *rule("switch-on", "SET {t} TO TRUE", "make {t} true", "switch {t} on", t=o.SWITCH),
]
"""These give the same result on any input, so they are exercises only under a condition."""
# fmt: on

ALONE = [*MOVES, *VERBS, *FORMULAS, *TEXTS, *DISPLAYS]
