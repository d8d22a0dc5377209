"""The lowest grade: whole-number arithmetic on plain fields and literals, with no table, function or rounding.

It is for a model so small that it solves too few of the other single statements to learn from them.
"""

import re

from hopperline.domains.cobol.tasks.exercise import actions
from hopperline.domains.cobol.tasks.exercise import operands as o
from hopperline.domains.cobol.tasks.exercise.forms import Form

_SIGNS = {"+": "plus", "-": "minus", "*": "times"}
_FIELD, _EITHER = o.NUMBER, [o.NUMBER, o.AMOUNT]
_WIDE = o.field("field", o.NUMBER_NAMES, "S9(10)", "S9(12)")
_PLAIN_RULES = re.compile(
    r"(copy(-twice)?|add(-two|-to-two|-product)?|subtract(-two|-from-two|-product)?|count(-down)?|sum(-of-three|-times)?"
    r"|difference(-times)?|shortfall|scale|double|product|square|times-plus|times-minus|plus-minus)"
    r"(\((field|literal)(,(field|literal))*\))?"
)


def _formula(name: str, formula: str, *wordings: str, **slots: Form | list[Form]) -> list[Form]:
    """Without wordings, it is read out from left to right. Commas keep a product's factors together."""
    read = " ".join(_SIGNS.get(word, word) for word in formula.split())
    if "*" in formula:
        read = re.sub(r" (plus|minus)", r", \1", read)
    result = o.SIGNED_RESULT if formula.count("*") < 2 else _WIDE
    return actions.computed(name, formula, *(wordings or [read]), t=result, **slots)


# As in `actions`, no two have the same behaviour.
# fmt: off
_FORMULAS = [
    *_formula("minus-minus", "{a} - {b} - {c}", a=_FIELD, b=_FIELD, c=_EITHER),
    *_formula("left-of-two", "{a} - {b} - {c}", a=o.LIMIT, b=_FIELD, c=_FIELD),
    *_formula("minus-times", "{a} - {b} * {c}", a=_EITHER, b=_FIELD, c=_EITHER),
    *_formula("product-of-three", "{a} * {b} * {c}", a=_FIELD, b=_FIELD, c=_EITHER),
    *_formula("sum-by-field", "({a} + {b}) * {c}", "the sum of {a} and {b}, times {c}", a=_FIELD, b=_EITHER, c=_FIELD),
    *_formula("difference-by-field", "({a} - {b}) * {c}", "the result of {a} minus {b}, times {c}",
              a=_FIELD, b=_EITHER, c=_FIELD),
    *_formula("shortfall-times", "({a} - {b}) * {c}", "the result of {a} minus {b}, times {c}",
              a=o.LIMIT, b=_FIELD, c=_EITHER),
    *_formula("sum-of-four", "{a} + {b} + {c} + {d}", a=_FIELD, b=_FIELD, c=_FIELD, d=_EITHER),
    *_formula("plus-plus-minus", "{a} + {b} + {c} - {d}", a=_FIELD, b=_FIELD, c=_EITHER, d=_FIELD),
    *_formula("sum-less-literal", "{a} + {b} + {c} - {d}", a=_FIELD, b=_FIELD, c=_FIELD, d=o.AMOUNT),
    *_formula("plus-minus-minus", "{a} + {b} - {c} - {d}", a=_FIELD, b=_EITHER, c=_FIELD, d=_FIELD),
    *_formula("net-less-literal", "{a} + {b} - {c} - {d}", a=_FIELD, b=_FIELD, c=_FIELD, d=o.AMOUNT),
    *_formula("minus-three", "{a} - {b} - {c} - {d}", a=_EITHER, b=_FIELD, c=_FIELD, d=_FIELD),
    *_formula("times-plus-plus", "{a} * {b} + {c} + {d}", a=_FIELD, b=_EITHER, c=_FIELD, d=_EITHER),
    *_formula("times-plus-minus", "{a} * {b} + {c} - {d}", a=_FIELD, b=_EITHER, c=_FIELD, d=_EITHER),
    *_formula("times-raised-minus", "{a} * {b} + {c} - {d}", a=_FIELD, b=_EITHER, c=o.AMOUNT, d=_FIELD),
    *_formula("times-minus-minus", "{a} * {b} - {c} - {d}", a=_FIELD, b=_EITHER, c=_FIELD, d=_EITHER),
    *_formula("plus-minus-times", "{a} + {b} - {c} * {d}", a=_FIELD, b=_EITHER, c=_FIELD, d=_EITHER),
    *_formula("two-products", "{a} * {b} + {c} * {d}", a=_FIELD, b=_FIELD, c=_FIELD, d=_EITHER),
    *_formula("two-multiples", "{a} * {b} + {c} * {d}", a=_FIELD, b=o.AMOUNT, c=_FIELD, d=o.AMOUNT),
    *_formula("product-less-product", "{a} * {b} - {c} * {d}", a=_FIELD, b=_EITHER, c=_FIELD, d=_EITHER),
    *_formula("times-times-plus", "{a} * {b} * {c} + {d}", a=_FIELD, b=_FIELD, c=_EITHER, d=_EITHER),
    *_formula("times-times-minus", "{a} * {b} * {c} - {d}", a=_FIELD, b=_FIELD, c=_EITHER, d=_EITHER),
]
# fmt: on

PLAIN = [form for form in actions.ALONE if _PLAIN_RULES.fullmatch(form.name)] + _FORMULAS
