"""The expected report, worked out in Python. It shares no logic with the COBOL reference."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import ROUND_DOWN, ROUND_HALF_UP, Decimal
from itertools import accumulate, combinations, groupby
from operator import attrgetter

from hopperline.domains.cobol.tasks.program.spec import Record, Shape, Terms

_CODE, _AMOUNT = attrgetter("code"), attrgetter("amount")


def expected_lines(shape: Shape, terms: Terms, records: Sequence[Record]) -> list[str]:
    kept = accept(shape, terms, records)
    rows = [*_report(shape, terms, kept), ("TOTAL", len(kept), total(kept))]
    return [terms.bar.join(f"{x:.2f}" if isinstance(x, Decimal) else str(x) for x in row) for row in rows]


def accept(shape: Shape, terms: Terms, records: Sequence[Record]) -> list[Record]:
    """The accepted records, with their amounts."""
    kept: list[Record] = []
    for record in records:
        if is_skipped(shape, terms, record, kept):
            continue
        amount = _amount(shape, terms, record)
        if (
            (shape.stop == "flag" and record.code == terms.flag)
            or (shape.stop == "quota" and len(kept) == terms.quota)
            or (shape.stop == "budget" and total(kept) + amount > terms.budget)
        ):
            break
        kept.append(replace(record, amount=amount))
    return kept


def total(records: Sequence[Record]) -> Decimal:
    return sum(map(_AMOUNT, records), Decimal(0))


def is_skipped(shape: Shape, terms: Terms, record: Record, kept: Sequence[Record]) -> bool:
    if shape.skip == "duplicate":
        return any(each.id == record.id for each in kept)
    return {
        "none": False,
        "quantity": record.quantity < terms.limit,
        "price": not terms.low <= record.price <= terms.high,
        "name": terms.letters in record.name,
    }[shape.skip]


def _amount(shape: Shape, terms: Terms, record: Record) -> Decimal:
    percentages = {
        "product": [],
        "discount": [-terms.percent] if record.quantity > terms.limit else [],
        "surcharge": [terms.rates.get(record.code, 0)],
        "interest": [terms.percent] * terms.months,
    }
    amount, rounding = record.quantity * record.price, ROUND_DOWN if shape.amount == "surcharge" else ROUND_HALF_UP
    for percent in percentages[shape.amount]:
        amount = (amount + amount * percent / 100).quantize(Decimal("0.01"), rounding)
    return amount


def _restyle(style: str, name: str) -> str:
    *others, last = words = name.split()
    return {
        "plain": name,
        "initials": f"{last} {''.join(word[0] for word in others)}".strip(),
        "masked": " ".join(word[0].ljust(len(word), "*") for word in words),
        "capitalised": name.title(),
    }[style]


def _report(shape: Shape, terms: Terms, kept: list[Record]) -> Sequence[tuple[object, ...]]:
    def line(record: Record, last: object) -> tuple[object, ...]:
        return f"{record.id:04}", _restyle(shape.style, record.name), last

    in_order = kept if shape.report == "runs" else sorted(kept, key=_CODE)
    groups = [list(group) for _, group in groupby(in_order, _CODE)]
    match shape.report:
        case "running":
            return list(map(line, kept, accumulate(map(_AMOUNT, kept))))
        case "top":
            return [line(each, each.amount) for each in sorted(kept, key=_AMOUNT, reverse=True)[: terms.top]]
        case "by_name":
            return [line(each, each.amount) for each in sorted(kept, key=attrgetter("name"))]
        case "rank":
            descending = sorted(map(_AMOUNT, kept), reverse=True)
            return [line(each, descending.index(each.amount) + 1) for each in kept]
        case "largest":
            winners = (max(group, key=_AMOUNT) for group in groups)
            return [(each.code, _restyle(shape.style, each.name), each.amount) for each in winners]
        case "runs" | "by_code":
            return [(group[0].code, len(group), total(group)) for group in groups]
        case "pair":
            pairs = ((a, b) for a, b in combinations(kept, 2) if a.quantity + b.quantity == terms.target)
            return [next((("PAIR", f"{a.id:04}", f"{b.id:04}") for a, b in pairs), ("NO PAIR",))]
    raise KeyError(shape.report)
