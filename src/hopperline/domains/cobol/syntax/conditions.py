"""A condition as a tree, with what its abbreviated relations leave out filled in."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from hopperline.domains.cobol.syntax.statements import operand_end
from hopperline.domains.cobol.syntax.tokens import Token, after_parenthesis, texts, words

_WORDS = {"GREATER": ">", "LESS": "<", "EQUAL": "=", "EQUALS": "=", "UNEQUAL": "<>", "EXCEEDS": ">"}
_SYMBOLS = {">", "<", "=", ">=", "<=", "<>"}
OPPOSITE = {">": "<=", "<": ">=", "=": "<>", ">=": "<", "<=": ">", "<>": "="}
SIGNS = {"POSITIVE": ">", "NEGATIVE": "<"}
CLASSES = {"NUMERIC", "ALPHABETIC", "ALPHABETIC-UPPER", "ALPHABETIC-LOWER"}
_OPERAND_ENDS = {*_WORDS, *_SYMBOLS, *SIGNS, *CLASSES, "AND", "OR", "NOT", "IS", "THEN", "ALSO", "THRU", "THROUGH", ")"}
_ARITHMETIC = {"+", "-", "*", "/", "**"}
NAMED = "88"


@dataclass(frozen=True, eq=False)
class Clause:
    """A simple condition. Its spans are positions in the statement's tokens."""

    left: Sequence[Token]
    test: str
    """A relation's symbol, a class, or NAMED for a condition name, which is then `left`."""
    right: Sequence[Token]
    span: tuple[int, int]
    operator: tuple[int, int] | None = None
    """Where the relation is written, with any NOT before it."""
    right_at: int = 0


@dataclass(frozen=True, eq=False)
class Joined:
    word: str
    """AND, OR or NOT."""
    parts: Sequence["Clause | Joined"]
    span: tuple[int, int]


Condition = Clause | Joined


def clauses(condition: Condition) -> Iterator[Clause]:
    if isinstance(condition, Clause):
        yield condition
    else:
        for part in condition.parts:
            yield from clauses(part)


class ConditionParser:
    """It takes any tokens without failing, since the compiler is the judge of what is valid."""

    def __init__(self, tokens: Sequence[Token], at: int, is_condition_name: Callable[[str], bool]) -> None:
        self._tokens, self._names, self._is_named = tokens, [*texts(tokens), *[""] * 6], is_condition_name
        self.at = at
        self._subject: tuple[Sequence[Token], str] = ((), "=")

    def condition(self, word: str = "OR") -> Condition:
        start, parts = self.at, [self.condition("AND") if word == "OR" else self._primary()]
        while self._names[self.at] == word:
            self.at += 1
            parts.append(self.condition("AND") if word == "OR" else self._primary())
        return Joined(word, parts, (start, self.at)) if len(parts) > 1 else parts[0]

    def choice(self, subject: Sequence[Token]) -> Condition:
        """What follows WHEN, where EVALUATE has a value for its subject."""
        start = self.at
        if self._names[start] == "NOT" and not self._relation(start)[0]:
            self.at += 1
            return Joined("NOT", [self.choice(subject)], (start, self.at))
        self._subject = subject, "="
        found = self.condition()
        if isinstance(found, Clause) and self._names[self.at] in ("THRU", "THROUGH"):
            self.at = second = self.at + 1
            high = Clause(subject, "<=", self.operand(), (second, self.at), None, second)
            return Joined("THRU", [replace(found, test=">="), high], (start, self.at))
        return found

    def operand(self) -> Sequence[Token]:
        """A value or an arithmetic expression."""
        start, wants_value = self.at, True
        while self.at < len(self._tokens) and (name := self._names[self.at]) not in _OPERAND_ENDS:
            if name not in _ARITHMETIC and not wants_value and name[0] not in "+-":
                break
            wants_value = name in _ARITHMETIC
            step = after_parenthesis if name == "(" else operand_end
            self.at = self.at + 1 if wants_value else step(self._tokens, self.at)
        return self._tokens[start : self.at]

    def _relation(self, at: int) -> tuple[str, int]:
        """The relation that starts here, if any, and its end."""
        names = self._names
        at += names[at] == "IS"
        at += (negated := names[at] == "NOT")
        if not (symbol := names[at] if names[at] in _SYMBOLS else _WORDS.get(names[at], "")):
            return "", at
        at += 1 + (names[at + 1] in ("THAN", "TO"))
        if names[at] == "OR" and names[at + 1] in ("EQUAL", "=") and symbol in "<>":
            symbol, at = f"{symbol}=", at + 2 + (names[at + 2] == "TO")
        return OPPOSITE[symbol] if negated else symbol, at

    def _groups_conditions(self, at: int) -> bool:
        """Whether a parenthesis opens here that is not arithmetic's."""
        inside = self._names[at + 1 : after_parenthesis(self._tokens, at) - 1] if self._names[at] == "(" else []
        return any(name in _OPERAND_ENDS - {")"} or self._is_named(name) for name in inside)

    def _group(self, start: int) -> Condition:
        end = after_parenthesis(self._tokens, self.at)
        self.at += 1
        inner, self.at = self.condition(), end
        return Joined("AND", [inner], (start, end))

    def _primary(self) -> Condition:
        start, names = self.at, self._names
        if names[start] == "NOT" and not self._relation(start)[0]:
            self.at += 1
            return Joined("NOT", [self._primary()], (start, self.at))
        if self._groups_conditions(start):
            return self._group(start)
        left = self.operand()
        if left and self._is_named(left[0].text):
            return Clause(left, NAMED, (), (start, self.at))
        operator_at, (relation, end) = self.at, self._relation(self.at)
        if relation:
            self._subject, self.at = (left or self._subject[0], relation), end
            if self._groups_conditions(end):  # A = (1 OR 2)
                return self._group(start)
            return Clause(*self._subject, self.operand(), (start, self.at), (operator_at, end), end)
        if names[end] and names[end] not in ("AND", "OR", ")", "THEN", "ALSO", "THRU", "THROUGH"):
            self.at, name = end + 1, names[end]
            is_sign = name in SIGNS or name.startswith("ZERO")
            test, right = (SIGNS.get(name, "="), words("0")) if is_sign else (name, [])
            clause = Clause(left or self._subject[0], test, right, (start, self.at))
            return Joined("NOT", [clause], clause.span) if names[end - 1] == "NOT" else clause
        return Clause(*self._subject, left, (start, self.at), None, start)
