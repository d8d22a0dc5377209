"""Faults of one token, each with the words that ask for it to be put right."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hopperline.domains.code.language import Token

_SPELLINGS = (
    {"<": "<", "<=": "<=", ">": ">", ">=": ">="},
    {"<": ".lt.", "<=": ".le.", ">": ".gt.", ">=": ".ge."},
)
_ORDER = {"<": "below", "<=": "at most", ">": "above", ">=": "at least"}
_WRONG_ORDER = {"<": ("<=", ">"), "<=": ("<", ">="), ">": (">=", "<"), ">=": (">", "<=")}
_UNEQUAL = ("!=", "/=", "~=", "<>")
# A type of change, and two tokens that stand for each other, each with what it means.
_PAIRS = (
    ("equality", ".eq.", "they are equal", ".ne.", "they differ"),
    *(
        ("logic", a, "both parts hold", b, "either part holds")
        for a, b in (("and", "or"), ("&&", "||"), (".and.", ".or."))
    ),
    ("arithmetic", "+", "a sum", "-", "a difference"),
    ("arithmetic", "+=", "an increase", "-=", "a decrease"),
    ("arithmetic", "*", "a product", "/", "a quotient"),
    ("extreme", "min", "the smaller", "max", "the larger"),
    *(("truth", a, "true", b, "false") for a, b in (("true", "false"), (".true.", ".false."))),
)
_EQUAL_OR_NOT = "they are equal", "they differ"
# The last of each is only for held-out tasks.
_WORDINGS = {
    "comparison": (
        "In {where}, test whether the first is {new} the second. Now it tests whether it is {old}.",
        "The check in {where} should be for {new}, not {old}.",
        "We need {where} to mean {new}, where today it means {old}.",
    ),
    "condition": (
        "In {where}, the condition should hold when {new}, and not when {old}.",
        "Change {where} so that it is true when {new}. Now it is true when {old}.",
        "Today {where} is satisfied when {old}. From now on it must be satisfied when {new}.",
    ),
    "value": (
        "In {where}, use {new} instead of {old}.",
        "Change {where}: it has {old}, and should have {new}.",
        "What {where} needs is {new}. At present it takes {old}.",
    ),
}
_FORMS = {"comparison": "comparison", "equality": "condition", "logic": "condition"}


@dataclass(frozen=True)
class Mutation:
    type: str
    token: Token
    wrong: str
    meanings: tuple[str, str]
    """Of the wrong token, and of the right one."""
    near: tuple[str, ...]
    """The names beside it, by which a request says where it is."""

    def apply(self, text: str) -> str:
        return text[: self.token.start] + self.wrong + text[self.token.start + len(self.token.text) :]

    def request(self, rng: random.Random, held_out: bool) -> str:
        *training, last = _WORDINGS[_FORMS.get(self.type, "value")]
        where = "the line with " + " and ".join(f"`{name}`" for name in self.near)
        return (last if held_out else rng.choice(training)).format(
            where=where, old=self.meanings[0], new=self.meanings[1]
        )


def find_mutations(text: str, tokens: Sequence[Token], rng: random.Random) -> Iterator[Mutation]:
    """`tokens` are one function's, with their places in `text`. Its first line and its declarations are left alone."""
    code = [each for each in tokens if each.kind != "comment"]
    unequal = next((each for each in _UNEQUAL if each in text), None)
    by_line: dict[int, list[Token]] = {}
    for token in code:
        by_line.setdefault(text.rfind("\n", 0, token.start), []).append(token)
    lines = [line for line in list(by_line.values())[1:] if sum(each.text == ":" for each in line) < 2]
    variables = [each.text for line in lines for at, each in enumerate(line) if _is_variable(line, at)]
    for line in lines:
        for at, token in enumerate(line):
            others = sorted(
                (it for it in line if it.kind == "name" and it is not token), key=lambda it: abs(it.start - token.start)
            )
            if not (near := tuple(dict.fromkeys(each.text for each in others))[:2]):
                continue
            for type, wrong, meanings in _swaps(line, at, unequal):
                yield Mutation(type, token, _in_case_of(token.text, wrong), meanings, near)
            if _is_variable(line, at) and (strangers := sorted(set(variables) - {token.text})):
                other = rng.choice(strangers)
                yield Mutation("variable", token, other, (f"`{other}`", f"`{token.text}`"), near)


def _is_variable(line: Sequence[Token], at: int) -> bool:
    before, after = (line[n].text if 0 <= n < len(line) else "" for n in (at - 1, at + 1))
    is_word = line[at].text.lower() in ("and", "or", "not", "in", "is")
    return line[at].kind == "name" and not is_word and before not in (".", "%") and after not in ("(", ".", "%")


def _swaps(line: Sequence[Token], at: int, unequal: str | None) -> Iterator[tuple[str, str, tuple[str, str]]]:
    token, word = line[at], line[at].text.lower()
    if token.kind == "string":
        return
    if token.kind == "number" and word.isdecimal() and len(word) < 10:
        yield from (("constant", str(n), (str(n), word)) for n in (int(word) + 1, int(word) - 1) if n >= 0)
    elif token.kind == "number" and len(word) < 10:
        yield "constant", (wrong := f"{2 * float(word) or 1:.{len(word.partition('.')[2])}f}"), (wrong, word)
    for spelling in _SPELLINGS:
        for right in (sign for sign, spelt in spelling.items() if spelt == word):
            yield from (("comparison", spelling[it], (_ORDER[it], _ORDER[right])) for it in _WRONG_ORDER[right])
    if word in _UNEQUAL:
        yield "equality", "==", _EQUAL_OR_NOT
    elif word == "==" and unequal:
        yield "equality", unequal, _EQUAL_OR_NOT[::-1]
    follows_operand = at > 0 and (line[at - 1].kind in ("name", "number") or line[at - 1].text in ")]")
    for type, first, one, second, other in _PAIRS:
        if word in (first, second) and (type != "arithmetic" or follows_operand):
            yield (type, second, (other, one)) if word == first else (type, first, (one, other))


def _in_case_of(model: str, word: str) -> str:
    return word.upper() if model.isupper() else word.title() if model.istitle() else word
