"""REPLACING and REPLACE, which match whole text words: ==AMT== leaves WS-AMT-DUE alone, and ==:P:== changes :P:-DUE."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hopperline.domains.cobol.syntax.source import IN_WORD
from hopperline.domains.cobol.syntax.statements import operand_end
from hopperline.domains.cobol.syntax.tokens import QUOTED, Token, spell, texts, words

_TEXT_WORD = re.compile(rf"[XNZ]*{QUOTED}|(?<![\w)])[+-]?\d*\.\d+(?![\w-])|[{IN_WORD}]+|[<>]=|<>|\*\*|\S")


@dataclass(frozen=True)
class Rule:
    old: list[str]
    new: str
    part: str
    """LEADING or TRAILING, if it is for that part of a word."""

    def apply(self, found: list[str], at: int) -> str | None:
        """What takes the place of the text words that start here, if they match."""
        if self.part == "LEADING" and found[at].startswith(self.old[0]):
            return self.new + found[at].removeprefix(self.old[0])
        if self.part == "TRAILING" and found[at].endswith(self.old[0]):
            return found[at].removesuffix(self.old[0]) + self.new
        return self.new if found[at] == self.old[0] and found[at : at + len(self.old)] == self.old else None


def parse_rules(clause: Sequence[Token]) -> list[Rule]:
    rules, at, names = [], 0, [*texts(clause), ""]
    while at < len(clause):
        part = names[at] if names[at] in ("LEADING", "TRAILING") else ""
        old, at = _operand(clause, at + bool(part))
        if names[at] != "BY":
            break
        new, at = _operand(clause, at + 1)
        if found := _TEXT_WORD.findall(old):
            rules.append(Rule(found, new, part))
    return rules


def _operand(clause: Sequence[Token], at: int) -> tuple[str, int]:
    """Pseudo-text, a literal or an identifier, and the position after it."""
    names = texts(clause)
    if names[at : at + 1] == ["=="] and "==" in names[at + 1 :]:
        end = names.index("==", at + 1)
        return spell(clause[at + 1 : end]), end + 1
    end = operand_end(clause, at)
    while end < len(clause) and clause[end].glued and names[end] not in (".", "=="):
        end += 1
    return spell(clause[at:end]), end


def replace_words(tokens: list[Token], rules: Sequence[Rule]) -> tuple[list[Token], list[tuple[Token, str]]]:
    """The new tokens, and the place and new text of each change.

    What was written with no space in it is read again if any of it changes, since :P:-DUE becomes one word.
    """
    if not rules:
        return tokens, []
    runs: list[list[Token]] = []
    for token in tokens:
        runs += [] if token.glued and runs else [[]]
        runs[-1].append(token)
    placed = [(number, word) for number, run in enumerate(runs) for word in _TEXT_WORD.findall(spell(run))]
    found, spelt, at = [word for _, word in placed], [""] * len(runs), 0
    while at < len(found):
        matches = ((new, len(rule.old)) for rule in rules if (new := rule.apply(found, at)) is not None)
        new, length = next(matches, (found[at], 1))
        spelt[placed[at][0]] += new
        at += length
    out: list[Token] = []
    changes = []
    for run, new in zip(runs, spelt, strict=True):
        if new == spell(run):
            out += run
            continue
        changes.append((place := run[0]._replace(end=run[-1].end), new))
        before = ["PIC"] if texts(out[-1:]) in (["PIC"], ["PICTURE"]) else []
        for number, token in enumerate(words(" ".join([*before, new]))[len(before) :]):
            out.append(place._replace(text=token.text, glued=token.glued, opens_line=place.opens_line and not number))
    return out, changes


def apply_replace_statements(
    tokens: list[Token], rules: Sequence[Rule] = ()
) -> Iterator[tuple[list[Token], list[Rule]]]:
    """Each stretch of code between REPLACE statements, replaced, with the rules that were in force there."""
    stack, done, names = [list(rules)], 0, [*texts(tokens), ""]
    for at in (at for at, name in enumerate(names) if name == "REPLACE"):
        if at < done or names[at + 1] not in ("==", "LEADING", "TRAILING", "ALSO", "OFF", "LAST"):
            continue
        yield replace_words(tokens[done:at], stack[-1])[0], stack[-1]
        done, quoting = at + 1, False
        while done < len(tokens) and (quoting or names[done - 1] != "."):
            quoting ^= names[done] == "=="
            done += 1
        if names[at + 1] == "ALSO":
            stack.append(parse_rules(tokens[at + 2 : done]) + stack[-1])
        else:
            stack = (stack[:-1] or [[]]) if names[at + 1] == "LAST" else [parse_rules(tokens[at + 1 : done])]
    yield replace_words(tokens[done:], stack[-1])[0], stack[-1]
