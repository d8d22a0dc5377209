"""Fields, literals and parts of fields. The names are short, since a small model pays for every token."""

from collections.abc import Sequence

from hopperline.domains.cobol.tasks.exercise.forms import Draft, Form, Fragment, fill, rule

NUMBER_NAMES = (
    *("NET", "TAX", "FEE", "PAY", "COST", "RATE", "DUE", "DEBT", "LOAN", "RENT", "WAGE", "BAL", "AMT", "QTY", "AGE"),
    *("DAYS", "CASH", "GAIN", "LOSS", "USD", "FARE", "LOAD", "EUR", "ROI", "VAT", "TIP", "GAS", "OIL", "VOL"),
    *("NUM", "VAL", "CAP", "BID", "FUND", "SALE", "PRICE", "STOCK", "SCORE", "BILL", "ACC"),
)
TEXT_NAMES = ("CITY", "TOWN", "TAG", "REF", "DEPT", "URL", "PART", "ZONE", "BANK", "STR", "LOG", "MSG", "SKU", "JOB")
FLAG_NAMES = ("FLAG", "KIND", "TIER", "BAND", "PLAN", "STATE", "GRADE", "RANK", "CAT")
CONDITION_NAMES = ("VIP", "LATE", "GOLD", "HELD", "LIVE", "PAID", "LOST", "SOLD")
TABLE_NAMES = ("TBL", "LIST", "REC", "DAT")
COUNTER_NAMES = ("I", "J", "K", "IX")
_WORDS = ("OK", "NO", "YES", "LOW", "HIGH", "BAD", "TOP", "NEW", "OUT", "RED", "HOLD", "DONE")
_ORDINALS = ("first", "second", "third", "fourth")


def field(name: str, names: Sequence[str], *pictures: str) -> Form:
    def write(draft: Draft) -> Fragment:
        chosen = draft.fresh(names)
        draft.declare(f"01 {chosen} PIC {draft.rng.choice(pictures)}.")
        return Fragment(chosen, chosen)

    return Form(name, write)


def literal(name: str, values: Sequence[object]) -> Form:
    def write(draft: Draft) -> Fragment:
        value = draft.fresh(values)
        text = f'"{value}"' if isinstance(value, str) else str(value)
        return Fragment(text, text)

    return Form(name, write)


def table(draft: Draft, picture: str, size: int) -> str:
    """Declares a table, and returns the name of its entries."""
    name = draft.fresh(NUMBER_NAMES)
    draft.declare(f"01 {draft.fresh(TABLE_NAMES)}.", f"    05 {name} PIC {picture} OCCURS {size}.")
    return name


def _entry(picture: str) -> Form:
    def write(draft: Draft) -> Fragment:
        name, place = table(draft, picture, draft.rng.randint(4, 6)), draft.rng.randint(1, 4)
        wordings = (f"the {_ORDINALS[place - 1]} {name}", f"entry {place} of {name}")
        return fill(draft, f"{name}({place})", wordings)

    return Form("entry", write)


def _with_condition(name: str, picture: str, values: str, *literals: Form) -> Form:
    """A field with an 88-level. The piece is the condition's name."""

    def write(draft: Draft) -> Fragment:
        condition = draft.fresh(CONDITION_NAMES)
        shown = values.format(*(form.write(draft).code for form in literals))
        draft.declare(f"01 {draft.fresh(FLAG_NAMES)} PIC {picture}.", f"    88 {condition} VALUE {shown}.")
        return Fragment(condition, condition)

    return Form(name, write)


# A result is wide enough for whatever is computed from numbers, and signed where that can be negative.
NUMBER = field("field", NUMBER_NAMES, "99", "999")
DIGIT = field("digit", NUMBER_NAMES, "9")
SIGNED = field("signed", NUMBER_NAMES, "S99", "S999")
MONEY = field("money", NUMBER_NAMES, "99V99", "999V99")
TOTAL = field("field", NUMBER_NAMES, "9(4)", "9(5)")
BALANCE = field("field", NUMBER_NAMES, "S9(4)", "S9(5)")
RESULT = field("field", NUMBER_NAMES, "9(7)", "9(8)")
SIGNED_RESULT = field("field", NUMBER_NAMES, "S9(7)", "S9(8)")
MONEY_RESULT = field("money", NUMBER_NAMES, "9(6)V99")
COUNTER = field("counter", COUNTER_NAMES, "99")
ENTRY = _entry("999")
TOTAL_ENTRY = _entry("9(4)")
BALANCE_ENTRY = _entry("S9(4)")

TEXT = field("text", TEXT_NAMES, "X(5)", "X(6)")
WIDE_TEXT = field("text", TEXT_NAMES, "X(6)", "X(8)")
FLAG = field("flag", FLAG_NAMES, "X")

AMOUNT = literal("literal", [*range(3, 31), *range(35, 100, 5)])
SMALL = literal("literal", range(2, 10))
PLACE = literal("place", (2, 3, 4))
LENGTH = literal("length", (2, 3))
LIMIT = literal("literal", range(10, 91))
LOW = literal("low", range(10, 36))
MIDDLE = literal("middle", range(40, 61))
HIGH = literal("high", range(65, 91))
LETTER = literal("letter", "ABCDENXY")
MARK = literal("mark", "*-/#+")
WORD = literal("word", _WORDS)

SWITCH = _with_condition("switch", "X", "{}", LETTER)
RANGE = _with_condition("range", "99", "{} THRU {}", LOW, HIGH)

PARTS = [
    *rule("initial", "{a}(1:1)", "the first character of {a}", "the initial of {a}", a=TEXT),
    *rule(
        "head", "{a}(1:{n})", "the first {n} characters of {a}", "the {n} leftmost characters of {a}", a=TEXT, n=PLACE
    ),
    *rule("character", "{a}({n}:1)", "character {n} of {a}", "the character at position {n} of {a}", a=TEXT, n=PLACE),
    *rule("tail", "{a}({n}:)", "{a} from position {n} on", "all of {a} from character {n} on", a=TEXT, n=PLACE),
    *rule(
        "middle",
        "{a}({p}:{n})",
        "{n} characters of {a} from position {p}",
        "the {n} characters of {a} that start at position {p}",
        a=WIDE_TEXT,
        p=PLACE,
        n=LENGTH,
    ),
]
CONVERTED = [
    *rule("upper", "FUNCTION UPPER-CASE({a})", "{a} in capitals", "{a} in upper case", a=TEXT),
    *rule("lower", "FUNCTION LOWER-CASE({a})", "{a} in small letters", "{a} in lower case", a=TEXT),
    *rule("reversed", "FUNCTION REVERSE({a})", "{a} backwards", "{a} in reverse order", a=TEXT),
    *rule("trimmed", "FUNCTION TRIM({a})", "{a} without its outer spaces", "{a} trimmed at both ends", a=TEXT),
]
