"""A paragraph as a developer's request quotes it, and the runs of variants of it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from textwrap import dedent, indent
from typing import Self

from hopperline.domains.cobol.execution.host import MAX_TICKS, Detail, DoesNotCompile, Run, build_host
from hopperline.domains.cobol.execution.rewriting import rewrite
from hopperline.domains.cobol.mining.miner import MinedParagraph
from hopperline.domains.cobol.mining.search import Case
from hopperline.domains.cobol.mining.usage import conditions_of
from hopperline.domains.cobol.syntax.source import code, line_end, line_start
from hopperline.domains.cobol.syntax.statements import PHRASE, VERBS, pieces
from hopperline.domains.cobol.syntax.tokens import Token, texts
from hopperline.sandbox import Sandbox

Replacement = tuple[int, int, str]
"""A span of the listing's text, and what stands there in a variant."""
Failures = dict[Case, Run]
_GAPS = re.compile(r"""("[^"\n]*"|'[^'\n]*')|(?<=\S) {2,}""")


class Listing:
    """The body in free format, without comments or alignment, which a small model pays for by the token."""

    def __init__(self, mined: MinedParagraph, text: str, tokens: list[Token]) -> None:
        self.mined, self.text, self.data = mined, text, mined.program.data
        self.excerpt = replace(mined.excerpt, body=text, format="free", tokens=tokens)
        self.steps = [
            replace(step, piece=piece)
            for step, piece in zip(mined.program.rewritten[mined.paragraph.number].steps, pieces(tokens), strict=True)
        ]
        """Their pieces' tokens have places in `text`."""
        self.conditions = conditions_of(self.steps, self.data, as_written=True)

    @classmethod
    def of(cls, mined: MinedParagraph) -> Self | None:
        """None if the paragraph depends on its columns, on a copybook or on REPLACE."""
        own = mined.excerpt
        lines = (line.rstrip() for line in code(own.body, own.format).split("\n"))
        text = indent(dedent("".join(f"{line}\n" for line in lines if line)), "  ")
        text = _GAPS.sub(lambda found: found[1] or " ", text)
        tokens = own.reader.read(text, "free")
        is_whole = not own.reader.books and not own.reader.replacing and texts(tokens) == texts(mined.paragraph.body)
        return cls(mined, text, tokens) if is_whole else None

    @cached_property
    def branches(self) -> list[int | None]:
        """For each step, the IF, ELSE, WHEN, phrase or loop that it stands under."""
        found: list[int | None] = []
        scopes: dict[int, int] = {}
        for at, step in enumerate(self.steps):
            while scopes and (
                step.piece.kind == "." or (step.owner in scopes and step.owner != next(reversed(scopes)))
            ):
                scopes.popitem()
            if step.owner in scopes:
                scopes.popitem()
            found.append(next(reversed(scopes.values()), None))
            if step.has_scope or step.piece.kind in ("ELSE", "WHEN", PHRASE):
                scopes[at if step.owner is None else step.owner] = at
        return found

    def under(self, branch: int | None) -> list[int]:
        """The statements that stand directly under it."""
        return [at for at, step in enumerate(self.steps) if self.branches[at] == branch and step.piece.kind in VERBS]

    def parts(self, statement: int) -> list[int]:
        """Its ELSE, WHENs, phrases and END."""
        return [at for at, step in enumerate(self.steps) if step.owner == statement]

    def last(self, statement: int) -> int | None:
        """The step with which it ends. None if only a full stop, or an outer statement, ends it."""
        ends = [at for at in self.parts(statement) if self.steps[at].piece.kind.startswith("END-")]
        return ends[0] if ends else None if self.steps[statement].has_scope else statement

    def span(self, step: int, start: int = 0, end: int | None = None) -> tuple[int, int]:
        tokens = self.steps[step].piece.tokens[start:end]
        return tokens[0].start, tokens[-1].end

    def lines(self, first: int, last: int) -> tuple[int, int] | None:
        """The span of the whole lines of these steps, if no other shares them."""
        start, end = self.span(first)[0], self.span(last)[1]
        top, bottom = line_start(self.text, start), line_end(self.text, end)
        return None if self.text[top:start].strip() or self.text[end:bottom].strip() else (top, bottom)

    def sentences(self, first: int, last: int) -> tuple[int, int] | None:
        """As `lines`, with their full stop if they are a whole sentence."""
        is_whole = all(
            each.piece.kind == "." for each in (*self.steps[max(0, first - 1) : first], *self.steps[last + 1 :][:1])
        )
        return self.lines(first, last + (is_whole and last + 1 < len(self.steps)))

    def with_changes(self, replacements: Sequence[Replacement]) -> str:
        text = self.text
        for start, end, new in sorted(replacements, reverse=True):
            text = text[:start] + new + text[end:]
        return "".join(f"{line.rstrip()}\n" for line in text.split("\n") if line.strip())

    def failures(self, bodies: Sequence[str], sandbox: Sandbox) -> Iterator[Failures]:
        """For each variant, the tests that it fails. One that does not compile fails none."""
        harness, cases = self.mined.harness, self.mined.suite.cases
        codes = [rewrite(harness.reader.read(each, "free"), harness.surroundings).code for each in bodies]
        try:
            with build_host(harness.source(codes), harness, sandbox) as host:
                quick = replace(host, max_ticks=MAX_TICKS // 5)  # the original needs at most half of this
                runs = harness.run(quick, [each.packed for each in cases], range(len(codes)), Detail.WITH_FIELDS)
        except DoesNotCompile:
            halves = (bodies[: len(bodies) // 2], bodies[len(bodies) // 2 :])
            yield from [{}] if len(bodies) == 1 else (each for half in halves for each in self.failures(half, sandbox))
            return
        for own in runs.values():
            yield {case: run for case, run in zip(cases, own, strict=True) if run.behaviour != case.run.behaviour}
