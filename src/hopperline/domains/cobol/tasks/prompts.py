"""The prompts of mined tasks. Each reads as a program up to the header of the paragraph to write."""

import re
from collections.abc import Iterable, Iterator, Sequence

from hopperline.domains.cobol.execution.values import FIGURATIVES
from hopperline.domains.cobol.mining.miner import MinedParagraph
from hopperline.domains.cobol.mining.trace import Example, TraceFormatter, is_external, label
from hopperline.domains.cobol.mining.usage import is_condition
from hopperline.domains.cobol.syntax.data import Field
from hopperline.domains.cobol.syntax.source import RIGHT_MARGIN, Format, line_end, line_start, mask_literals
from hopperline.domains.cobol.syntax.statements import PHRASE, VERBS, operands
from hopperline.domains.cobol.syntax.tokens import Token, spell, texts, tokenise

_MAX_COMMENT_LINES = 4
_NOTABLE = (
    "ROUNDED",
    "CORRESPONDING",
    "CORR",
    "REMAINDER",
    "POINTER",
    "LEADING",
    "CONVERTING",
    "TALLYING",
    "REPLACING",
)
_ARITHMETIC = {"+", "-", "*", "/", "**"}


def comment_mark(format: Format) -> str:
    return "      * " if format == "fixed" else "*> "


def comment(format: Format, lead: str, things: Sequence[str] = (), indent: int = 0, gap: str = ", ") -> str:
    """Breaks a line only between things, so that no literal is cut."""
    mark = comment_mark(format) + " " * indent
    lines, separator = [mark + lead], " "
    for thing in things:
        if len(lines[-1] + separator + thing) > RIGHT_MARGIN and lines[-1] != mark + lead:
            lines[-1] += separator.rstrip()
            lines.append(f"{mark}  {thing}")
        else:
            lines[-1] += separator + thing
        separator = gap
    return "".join(f"{line}\n" for line in lines)


class Prompter:
    def __init__(self, mined: MinedParagraph) -> None:
        self._mined, self._format = mined, mined.source.format
        self.formatter = TraceFormatter(mined)
        text, paragraph = mined.source.text, mined.paragraph
        self._header_start = line_start(text, paragraph.header[0].start)
        self.header = text[self._header_start : mined.span[0]]

    def _comment(self, lead: str, things: Sequence[str] = (), indent: int = 0, gap: str = ", ") -> str:
        return comment(self._format, lead, things, indent, gap)

    def _list(self, lead: str, things: Iterable[str], gap: str = ", ") -> str:
        return self._comment(lead, distinct, gap=gap) if (distinct := list(dict.fromkeys(things))) else ""

    def declarations(self, code: Sequence[Token], also: Iterable[Field] = ()) -> str:
        """The fields that the code names, with the groups that hold them. Each entry is on one line."""
        data, observed = self._mined.program.data, self._mined.observed
        references = list(data.references(code))
        named = {each.field for each in references} | set(also)
        watched = set(observed.fields.values())
        named |= {each for field in named for each in field.family() if each in watched}
        named |= {
            base for field in named for each in (field, *field.ancestors()) if (base := _redefined(each, self._mined))
        }
        shown = named | {each for field in named for each in field.ancestors()}
        words = set(texts(code))
        entries = [(0, entry) for entry in data.constants if entry[1].text in words]
        for field in data.fields(sorted({each.record for each in shown})):
            if field in shown and not field.name.startswith("HL-"):
                depth = sum(1 for _ in field.ancestors())
                entries.append((depth, field.entry))
                entries += [(depth + 1, entry) for name, entry in field.conditions.items() if name in words]
        margin = " " * 7 * (self._format == "fixed")
        return "".join(f"{margin}{'  ' * depth}{spell(entry)}\n" for depth, entry in entries)

    def text_of(self, numbers: Iterable[int]) -> str | None:
        """None if one of the paragraphs stands in a copybook."""
        text, parts = self._mined.source.text, []
        for number in numbers:
            paragraph = self._mined.program.paragraphs[number]
            tokens = [*paragraph.header, *paragraph.body]
            if any(token.book for token in tokens):
                return None
            parts.append(text[line_start(text, tokens[0].start) : line_end(text, tokens[-1].end)])
        return "".join(parts)

    def _remarks(self) -> str:
        """The author's comment above the header, without its rules and boxes."""
        above = self._mined.source.text[max(0, self._header_start - 800) : self._header_start]
        found: list[str] = []
        for line, code in zip(
            reversed(above.split("\n")[1:]), reversed(mask_literals(above, self._format).split("\n")[1:]), strict=True
        ):
            if code.strip():
                break
            if (
                re.search(r"[A-Za-z]{3}", line)
                and (words := line.strip(" *>/-=")).upper() != self._mined.paragraph.name
            ):
                found.insert(0, self._comment(" ".join(words.split())))
        return "".join(found[-_MAX_COMMENT_LINES:])

    def _conditions(self) -> Iterator[str]:
        subjects = []
        for step in self.formatter.steps:
            kind, rest = step.piece.kind, [token for token in step.piece.tokens[1:] if token.text != "THEN"]
            if kind == "EVALUATE":
                subjects.append("" if texts(rest) == ["TRUE"] else f"{spell(rest)} is ")
            elif kind == "END-EVALUATE" and subjects:
                subjects.pop()
            elif kind == "WHEN" and texts(rest) != ["OTHER"]:
                yield (subjects[-1] if subjects else "") + spell(rest)
            elif kind in ("IF", "SEARCH") or step.piece.is_loop:
                yield spell(rest)
            elif kind == "PERFORM" and (loop := re.search(r"\b(WITH|VARYING|UNTIL) .*", spell(rest))):
                yield loop[0]
            elif kind == PHRASE:
                yield spell(step.piece.tokens)

    def _ingredients(self) -> Iterator[str]:
        """What no example could convey exactly: literals, functions, substrings and long formulas."""
        for step in self.formatter.steps:
            piece = step.piece
            if is_condition(piece) or is_external(step) or piece.kind not in VERBS - {"PERFORM", "GO"}:
                continue
            if piece.kind == "COMPUTE" and "=" in piece.names and sum(name in _ARITHMETIC for name in piece.names) > 1:
                yield spell(piece.tokens[piece.names.index("=") + 1 :])
            else:
                for part in operands(piece.tokens[1:]):
                    first = part[0]
                    if (len(part) > 1 and texts(part[1:2]) != ["OF"]) or "(" in texts(part) or first.text == "LENGTH":
                        yield spell(part)
                    elif first.is_text or first.is_number or first.text in FIGURATIVES or first.text == "RETURN-CODE":
                        yield first.text
            yield from (word for word in _NOTABLE if word in piece.names)
            if piece.kind in ("STRING", "UNSTRING"):
                yield from re.findall(r"DELIMITED (?:BY )?(?:ALL )?(?:'[^']*'|\"[^\"]*\"|\S+)", spell(piece.tokens))

    def _externals(self) -> str:
        numbered = enumerate(self.formatter.externals, 1)
        pieces = r"""(?:[^\s'"(]|'[^']*'|"[^"]*"|\((?:[^()]|\([^()]*\))*\)|\()+"""
        return "".join(self._comment(f"[{n}] is", re.findall(pieces, text), gap=" ") for n, text in numbered)

    def example(self, title: str, example: Example) -> str:
        parts = [self._comment(f"{title} given" if example.given else title, example.given)]
        parts += [self._comment(verb, things, indent=2) for verb, things in example.events]
        return "".join(parts) + ("" if example.events else self._comment("does nothing", indent=2))

    def complete(self, examples: Sequence[Example], budget: int) -> str:
        mined, steps = self._mined, self.formatter.steps
        verbs = {step.piece.kind for step in steps} & VERBS - {"CONTINUE", "EXIT"}
        head = self.declarations(mined.paragraph.body)
        brief = self._remarks() + "".join([
            self._comment(f"Write {mined.paragraph.name} of the program {mined.program.name}."),
            self._list("Its verbs:", sorted(verbs)),
            self._list("Its conditions, in order:", self._conditions(), "; "),
            self._list("It uses:", sorted(self._ingredients()), "; "),
            self._externals(),
            *(self.example(f"Example {number}:", each) for number, each in enumerate(examples, 1)),
            self.header,
        ])  # fmt: skip
        room = min(budget - len(head) - len(brief), budget // 4)
        for first, last in mined.program.rewritten[mined.paragraph.number].performed.values():
            numbers = range(first, last + 1)
            text = self.text_of(numbers) if mined.paragraph.number not in numbers else None
            if text and len(text) <= room and text not in head:
                head, room = head + text, room - len(text)
        return head + brief

    def repair(self, faulty: str, example: Example, difference: str) -> str:
        mined, kept = self._mined, set(texts(tokenise(faulty, self._format)))
        lost = [token.text for token in mined.paragraph.body if token.is_text and token.text not in kept]
        externals = self._externals() if any(verb == "runs" for verb, _ in example.events) else ""
        return "".join([
            self.declarations(mined.paragraph.body),
            self._comment("This paragraph has one small fault:"),
            self.header,
            faulty,
            externals,
            self.example("When it is right, and" if example.given else "When it is right, it", example),
            self._comment(f"As it is, {label(difference)}."),
            self._list("The right one also uses:", lost),
            self._comment("Corrected:"),
            self.header,
        ])  # fmt: skip

    def predict(self, code: str, given: list[str], supplied: list[tuple[str, list[str]]], asked: list[str]) -> str:
        mined = self._mined
        tokens = [token for number in mined.reach.included for token in mined.program.paragraphs[number].body]
        last = mined.program.paragraphs[mined.reach.last].name
        what = mined.paragraph.name + f" THRU {last}" * (mined.reach.last != mined.paragraph.number)
        return "".join([
            self.declarations(tokens, (mined.observed.fields[name] for name in asked)),
            code,
            self._comment(f"PERFORM {what} with" if given else f"PERFORM {what}.", given),
            *(self._comment(lead, things) for lead, things in supplied),
            self._comment("Afterwards, one a line as NAME = value, what is in", [*asked[:-1], f"{asked[-1]}?"]),
        ])  # fmt: skip


def _redefined(field: Field, mined: MinedParagraph) -> Field | None:
    """What it is another view of, if that is short enough to show."""
    target = field.after("REDEFINES")[:1]
    base = mined.program.data.find(target[0].text) if target else None
    return base if base and not base.children else None
