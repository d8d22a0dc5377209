"""Conditions and statements in English, as a developer would ask for them."""

import random
import re
from collections.abc import Sequence
from string import Formatter

from hopperline.domains.cobol.execution.values import FIGURATIVES
from hopperline.domains.cobol.mining.listing import Listing
from hopperline.domains.cobol.syntax.conditions import NAMED, Clause, Condition
from hopperline.domains.cobol.syntax.statements import operands
from hopperline.domains.cobol.syntax.tokens import Token, spell, texts

_VALUES = {"SPACES": "spaces", "ZEROS": "zero", "LOW-VALUES": "low values", "HIGH-VALUES": "high values"}
_OPERATORS = {"+": "plus", "-": "minus", "*": "times", "/": "divided by", "**": "to the power"}
_MOST_TOKENS = 12
_RELATIONS = {
    "=": "is|holds|has the value|matches",
    "<>": "is not|does not hold|is anything but|differs from",
    ">": "is above|is more than|is over|exceeds",
    "<": "is below|is under|is smaller than|falls short of",
    ">=": "is at least|is no less than|is not under|reaches",
    "<=": "is at most|is no more than|is not over|stays within",
}
_ACTIONS = {
    "MOVE": "set {target} to {value}|put {value} in {target}|let {target} be {value}|fill {target} with {value}",
    "SET": "turn on {target}|switch to {target}|make {target} true|flag {target}",
    "ADD": "increase {target} by {value}|raise {target} by {value}|put {target} up by {value}|grow {target} by {value}",
    "SUBTRACT": "reduce {target} by {value}|lower {target} by {value}|drop {target} by {value}|cut {target} by {value}",
    "COMPUTE": "work out {target} as {value}|make {target} {value}|get {target} as {value}|derive {target} as {value}",
    "INITIALIZE": "reset {target}|clear {target}|put {target} back to its defaults|wipe {target}",
    "PERFORM": "run {target}|do {target}|carry out {target}|invoke {target}",
    "GO": "jump to {target}|leave for {target}|skip to {target}|branch to {target}",
    "DISPLAY": "print {value}|show {value}|log {value}|put out {value}",
    "CONTINUE": "do nothing|carry on|take no action|leave things be",
    "GOBACK": "return to the caller|leave the program|hand control back|go back to the caller",
}


class Unsayable(Exception):
    """There are no plain words for this code."""


class Prose:
    """The last quarter of any choice of wordings is for held-out tasks alone."""

    def __init__(self, listing: Listing, rng: random.Random, held_out: bool) -> None:
        self._listing, self._rng, self._held_out = listing, rng, held_out

    def word(self, wordings: str, needs: Sequence[str] = (), **values: str) -> str:
        """`wordings` are parted by bars. The one that is chosen has every field in `needs`."""
        choices = wordings.split("|")
        cut = len(choices) - max(1, len(choices) // 4)
        own = choices[cut:] if self._held_out else choices[:cut]
        fields = ({name for _, name, *_ in Formatter().parse(each) if name} for each in own)
        usable = [each for each, names in zip(own, fields, strict=True) if set(needs) <= names <= values.keys()]
        if not usable:
            raise Unsayable
        return self._rng.choice(usable).format(**values)

    def value(self, tokens: Sequence[Token]) -> str:
        if not 0 < len(tokens) <= _MOST_TOKENS or "ALL" in texts(tokens):
            raise Unsayable
        plain = (each._replace(text=_OPERATORS.get(each.text, each.text)) for each in tokens)
        said = spell(tokens if ":" in texts(tokens) else plain)
        return _VALUES.get(FIGURATIVES.get(said, ""), said)

    def condition(self, condition: Condition, inner: bool = False) -> str:
        if not isinstance(condition, Clause):
            if condition.word == "NOT":
                (part,) = condition.parts
                if isinstance(part, Clause) and part.test not in _RELATIONS:
                    return f"{self.value(part.left)} is not {'true' if part.test == NAMED else part.test.lower()}"
                said = f"it is not so that {self.condition(part, inner=True)}"
                return f"({said})" if inner else said
            if len(condition.parts) == 1:
                return self.condition(condition.parts[0], inner)
            said = (" or " if condition.word == "OR" else " and ").join(
                self.condition(it, True) for it in condition.parts
            )
            return f"({said})" if inner else said
        subject = self.value(condition.left)
        if condition.test == NAMED:
            return self.word("{name} is true|{name} is on|{name} is set|{name} applies", name=subject)
        if condition.test not in _RELATIONS:
            return f"{subject} is {condition.test.lower()}"
        return f"{subject} {self.word(_RELATIONS[condition.test])} {self.value(condition.right)}"

    def case(self, branch: int | None) -> str:
        """When the statements under this step are run."""
        listing = self._listing
        if branch is None:
            return "in every case"
        step = listing.steps[branch]
        if step.piece.kind in ("IF", "WHEN") and branch in listing.conditions:
            stacked = [branch]
            while listing.steps[stacked[0] - 1].piece.kind == "WHEN" and step.piece.kind == "WHEN":
                stacked.insert(0, stacked[0] - 1)
            if all(each in listing.conditions for each in stacked):
                return "when " + " or ".join(
                    self.condition(listing.conditions[each], len(stacked) > 1) for each in stacked
                )
        if step.piece.kind == "ELSE" and step.owner in listing.conditions:
            return f"unless {self.condition(listing.conditions[step.owner])}"
        if step.piece.names == ["WHEN", "OTHER"]:
            return "in any other case"
        raise Unsayable

    def actions(self, statements: Sequence[int]) -> str:
        if not statements:
            raise Unsayable
        return ", then ".join(map(self.action, statements))

    def action(self, statement: int) -> str:
        listing, step = self._listing, self._listing.steps[statement]
        if step.piece.kind == "IF":
            otherwise = [at for at in listing.parts(statement) if listing.steps[at].piece.kind == "ELSE"]
            if any(listing.steps[each].has_scope for at in (statement, *otherwise) for each in listing.under(at)):
                raise Unsayable
            said = f"{self.case(statement)}, {self.actions(listing.under(statement))}"
            return said + "".join(f"; otherwise {self.actions(listing.under(at))}" for at in otherwise)
        if step.has_scope or step.piece.kind not in _ACTIONS:
            raise Unsayable
        return self.word(_ACTIONS[step.piece.kind], **self._operands(step.piece.kind, step.piece.tokens[1:]))

    def _operands(self, verb: str, tokens: Sequence[Token]) -> dict[str, str]:
        names = texts(tokens)

        def each(some: Sequence[Token], between: str = " and ") -> str:
            return between.join(map(self.value, operands([token for token in some if token.text != ","])))

        if not {"GIVING", "CORR", "CORRESPONDING", "REPLACING", "UNTIL", "TIMES", "DEPENDING", "UPON", "NO"}.isdisjoint(
            names
        ):
            raise Unsayable
        at = next((at for at, name in enumerate(names) if name in ("TO", "FROM", "=")), len(names))
        rounded = ", rounded" * ("ROUNDED" in names)
        before, after = (
            [token for token in side if token.text != "ROUNDED"] for side in (tokens[:at], tokens[at + 1 :])
        )
        match verb:
            case "MOVE" | "ADD" | "SUBTRACT":
                return {"value": each(before) + rounded, "target": each(after)}
            case "COMPUTE":
                return {"target": each(before), "value": self.value(after) + rounded}
            case "SET" if texts(after) != ["TRUE"]:
                raise Unsayable
            case "PERFORM":
                return {"target": " through ".join(name for name in names if name not in ("THRU", "THROUGH"))}
            case "DISPLAY":
                return {"value": each(tokens, " followed by ")}
        return {"target": each(after if verb == "GO" and after else before)}


def as_sentences(text: str) -> str:
    """With a capital at the start of each. Literals stay as they are."""
    return re.sub(r"""'[^']*'|"[^"]*"|(?:^|(?<=\. ))([a-z])""", lambda it: it[1].upper() if it[1] else it[0], text)
