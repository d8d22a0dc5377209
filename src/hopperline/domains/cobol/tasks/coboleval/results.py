"""Reads what a caller wrote, and compares it with what is expected, by COBOLEval's rules."""

import math

from hopperline.domains.cobol.tasks.coboleval.rows import CallerTest, CobolEvalTask, ValueType

_TOLERANCE = 0.001
_UNTOUCHED = {"Bool": "0", "Int": "0", "Float": "0", "String": ""}
_TABLE_SIZE = 100
_NEGATIVE_DIGITS = "pqrstuvwxy"
_SHOWN = 160


def mismatch(task: CobolEvalTask, case: CallerTest, lines: list[str]) -> str | None:
    """How the lines differ from the expected result, if they do."""
    try:
        values = [_value(line.strip(), task.value_type) for line in (lines if task.is_list else lines[:1])]
    except ValueError:
        return f"expected {_brief(case.expected)}, and RESULT does not hold a number"
    # RESULT has no length, so only as many entries count as are expected.
    expected = case.expected if isinstance(case.expected, list) and task.is_list else [case.expected]
    got = values[: len(expected)]
    if len(got) == len(expected) and all(map(_equal, got, expected)):
        return None
    return f"expected {_brief(case.expected)}, got {_brief(got if task.is_list else got[0])}"


def passes_untouched(task: CobolEvalTask, case: CallerTest) -> bool:
    return mismatch(task, case, [_UNTOUCHED[task.value_type]] * _TABLE_SIZE) is None


def inputs(case: CallerTest) -> str:
    """The arguments of a test, as `L-A = 3, L-LIST = [1, 2]`."""
    arguments: dict[str, list[str]] = {}
    for line in case.setup.strip().splitlines():
        value, _, target = line.strip().removeprefix("MOVE ").rpartition(" TO ")
        name, subscripted, _ = target.partition("(")
        arguments.setdefault(name + subscripted, []).append(value.strip())
    shown = (
        f"{name[:-1]} = [{', '.join(values)}]" if name.endswith("(") else f"{name} = {values[-1]}"
        for name, values in arguments.items()
    )
    return _cut(", ".join(shown))


def _value(text: str, value_type: ValueType) -> object:
    if value_type == "String":
        return text
    if value_type == "Bool":
        return text == "1"
    if text and text[0] in _NEGATIVE_DIGITS:  # SIGN LEADING folds the sign into the first digit
        text = f"-{_NEGATIVE_DIGITS.index(text[0])}{text[1:]}"
    return int(text) if value_type == "Int" else float(text)


def _equal(got: object, expected: object) -> bool:
    if isinstance(got, float) and isinstance(expected, int | float):
        return math.isclose(got, expected, abs_tol=_TOLERANCE)
    return got == expected


def _brief(value: object) -> str:
    return _cut(repr(value))


def _cut(text: str) -> str:
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}..."
