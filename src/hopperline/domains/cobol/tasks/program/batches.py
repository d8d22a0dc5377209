"""The input of each test: which records it has, and how they are written."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from string import ascii_uppercase

from hopperline.domains.cobol.tasks.program.oracle import accept, is_skipped, total
from hopperline.domains.cobol.tasks.program.spec import CODES, Record, Shape, Terms

_WORDS = "AL ANN ANNA BO CLARA DIAZ ELI IVY JO KIM LEE MAY NOEL OKAFOR PETER RAY SMITH WU YUSUF".split()  # noqa: SIM905
_AWKWARD_NAMES = ("X", "JO", "JO LI", "JOY", "A B C", "MONTGOMERY SMITH", "WOJCIECHOWSKIEGO", "IDA NYE LOWE", "EVE ROR")
_CENT = Decimal("0.01")


def draw_batches(shape: Shape, terms: Terms, rng: random.Random) -> tuple[Terms, dict[str, list[Record]]]:
    """The terms with their budget, and the records of each test, by its name."""
    codes = [*terms.rates, rng.choice([code for code in CODES if code not in terms.rates])]
    around_limit = (terms.limit - 1, terms.limit, terms.limit + 1)
    around_range = (terms.low - _CENT, terms.low, terms.high, terms.high + _CENT)
    names = (*_AWKWARD_NAMES, terms.letters.rjust(16, "Z"), f"{terms.letters}O")

    def ordinary() -> Record:
        name = " ".join(rng.sample(_WORDS, rng.choice((1, 2, 2, 3))))[:16].strip()
        return Record(rng.randint(1, 9999), name, rng.choice(codes), rng.randint(1, 50), rng.randint(1, 20000) * _CENT)

    def boundary() -> Record:
        quantity, price = rng.choice((0, *around_limit * 3)), rng.choice((0 * _CENT, *around_range * 3))
        return Record(rng.choice((0, 9999, *range(1, 20))), rng.choice(names), rng.choice(codes), quantity, price)

    def tied() -> Record:
        name, quantity = rng.choice(names[1:4]), rng.choice(around_limit[1:])
        return replace(ordinary(), name=name, code=rng.choice(codes[:2]), quantity=quantity, price=terms.low)

    def any_code() -> Record:
        return replace(ordinary(), code=rng.choice("ABCDEFG") + "".join(rng.choices(ascii_uppercase, k=2)))

    def unskipped(make: Callable[[], Record], count: int) -> list[Record]:
        found: list[Record] = []
        while len(found) < count:
            if not is_skipped(shape, terms, record := make(), found):
                found.append(record)
        return found

    full = unskipped(any_code, terms.most)
    terms = replace(terms, budget=total(accept(replace(shape, stop="none"), terms, full[:16])))
    dearest = terms.high if shape.skip == "price" else Decimal("9999.99")
    # The example has a pair that reaches the target, and a record to skip if any is.
    a, b, c, d = unskipped(ordinary, 4)
    doubtful = (replace(boundary(), id=a.id) for _ in range(50))
    skipped = next((each for each in doubtful if is_skipped(shape, terms, each, [a])), ordinary())
    batches = {
        "the example": [a, replace(b, quantity=terms.limit), skipped, replace(c, quantity=terms.limit + 1), d],
        "no records": [],
        "one record": unskipped(ordinary, 1),
        "a full table": full,
        "the largest values": [replace(each, code=codes[0], quantity=999, price=dearest) for each in full],
        **{f"ties {n}": unskipped(tied, 12) for n in (1, 2)},
        **{f"boundaries {n}": [boundary() for _ in range(16)] for n in (1, 2, 3)},
        **{f"mixed {n}": [rng.choice((ordinary, ordinary, boundary))() for _ in range(28)] for n in (1, 2)},
    }
    if shape.stop == "flag":
        for name, at in (("boundaries 3", 10), ("mixed 2", 14), ("ties 2", 8)):
            batches[name][at] = replace(batches[name][at], code=terms.flag)
    return terms, batches


def encode(shape: Shape, records: Sequence[Record], readable: bool = False) -> str:
    """The input, with a character for each byte. `readable` writes packed records as a prompt shows them."""
    lines = []
    for each in records:
        text, cents = f"{each.id:04}{each.name:16}{each.code}", int(each.price * 100)
        binary, packed = f"{each.quantity:04X}", f"{cents:07}C"
        if shape.layout == "columns":
            lines.append(f"{text}{each.quantity:03}{cents:06}\n")
        elif shape.layout == "delimited":
            lines.append(f"{each.id:04},{each.name},{each.code},{each.quantity},{each.price:.2f}\n")
        elif readable:
            lines.append(f'"{text}" X"{binary}" X"{packed}"\n')
        else:
            lines.append(text + bytes.fromhex(binary + packed).decode("latin-1"))
    return "".join(lines) + ("END\n" if shape.channel == "console" else "")
