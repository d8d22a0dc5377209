"""What a harness cannot do as the program does. A paragraph that meets any of it is rejected."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import chain, pairwise

from hopperline.domains.cobol.execution.program import Program, Reach
from hopperline.domains.cobol.execution.rewriting import Step
from hopperline.domains.cobol.syntax.source import WORD
from hopperline.domains.cobol.syntax.tokens import MISSING_COPYBOOK, Token, Unminable, spell, texts

_TAKE_NATIONAL = {"MOVE", "IF", "EVALUATE", "WHEN", "INITIALIZE", "SET"}


class Obstacles:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._of_paragraph, self._of_record = cache(self._in_paragraph), cache(self._in_record)
        alters = (step.piece.names for each in program.rewritten for step in each.steps if step.piece.kind == "ALTER")
        self._altered = {name for names in alters for name, word in pairwise(names) if word == "TO"}
        self._handles_keys, self._has_report_code = program.has("HANDLE", "AID"), program.has("BEFORE", "REPORTING")
        self._has_debugging_code = "DEBUGGING" in texts(program.divisions.outermost.environment) and (
            program.has("USE", "FOR", "DEBUGGING") or program.has("USE", "DEBUGGING")
        )

    def check(self, reach: Reach) -> None:
        if option := self._program.reading.options.unsupported:
            raise Unminable("compiler option that GnuCOBOL lacks", option)
        if self._has_debugging_code:
            raise Unminable("declarative that cannot be followed", "USE FOR DEBUGGING")
        if found := next(filter(None, map(self._of_paragraph, reach.included)), None):
            raise found

    def _in_paragraph(self, number: int) -> Unminable | None:
        program, paragraph = self._program, self._program.paragraphs[number]
        names = texts(paragraph.body)
        if "COPY" in names[:-1]:
            return Unminable(MISSING_COPYBOOK, names[names.index("COPY") + 1])
        if paragraph.name in self._altered or "ALTER" in names:
            return Unminable("ALTER statement", paragraph.name)
        if "WHEN-COMPILED" in names:
            return Unminable("time of compilation", paragraph.name)
        if switches := program.configuration.switches.intersection(names):
            return Unminable("external switch", min(switches))
        found = chain(
            [self._in_tokens([*paragraph.header, *paragraph.body])],
            map(self._in_step, program.rewritten[number].steps),
            map(self._of_record, sorted(program.data.records_for(paragraph.body))),
        )
        return next(filter(None, found), None)

    def _in_record(self, record: int) -> Unminable | None:
        entries = (
            entry for each in self._program.data.fields([record]) for entry in (each.entry, *each.conditions.values())
        )
        return self._in_tokens([token for entry in entries for token in entry])

    def _in_tokens(self, tokens: Sequence[Token]) -> Unminable | None:
        if conditional := [token for token in tokens if token.conditional]:
            return Unminable("conditional compilation", spell(conditional[:6]))
        if self._program.reading.options.apostrophe and not {"QUOTE", "QUOTES"}.isdisjoint(texts(tokens)):
            return Unminable("compiler option that GnuCOBOL lacks", "APOST")
        return None

    def _is_used(self, name: str) -> bool:
        """Whether the program does more with this field's record than take its address."""
        data, steps = self._program.data, (step for each in self._program.rewritten for step in each.steps)
        own = data.find(name)
        return not own or any(
            each.field.record == own.record
            and texts(step.tokens[max(0, each.start - 2) : each.start]) != ["ADDRESS", "OF"]
            for step in steps
            if step.piece.kind != "ENTRY"
            for each in data.references(step.tokens)
        )

    def _lower_case_name(self, step: Step) -> str | None:
        """A harness has every name in upper case, and GENERATE writes them as they are declared."""
        data, sources = self._program.data, self._program.reading.expander.texts
        written = {word.upper() for each in sources for word in WORD.findall(each.text) if word != word.upper()}
        names = (each.name for reference in data.references(step.tokens) for each in reference.field.family())
        return next((name for name in names if name in written and name != "FILLER"), None)

    def _in_step(self, step: Step) -> Unminable | None:
        program, kind, names = self._program, step.piece.kind, step.piece.names
        if kind == "SET" and names[1:2] == ["ADDRESS"] and "ADDRESS" in names[2:] and self._is_used(names[-1]):
            return Unminable("lays one record over another", spell(step.tokens))
        if self._handles_keys and names[:3] == ["EXEC", "CICS", "RECEIVE"] and {"RESP", "NOHANDLE"}.isdisjoint(names):
            return Unminable("HANDLE AID")
        if kind == "STOP" and names[1:2] != ["RUN"]:
            return Unminable("STOP that waits for the operator", spell(step.tokens))
        if kind in ("XML", "JSON") and (name := self._lower_case_name(step)):
            return Unminable("XML or JSON from names in lower case", name)
        if self._has_report_code and kind in ("GENERATE", "INITIATE", "TERMINATE"):
            return Unminable("declarative that cannot be followed", "USE BEFORE REPORTING")
        if step.stub and step.stub.status:
            for name in program.unknown_handlers:
                if program.data.files[name].status == step.stub.status or name in names:
                    return Unminable("declarative that cannot be followed", name)
        if (kind not in _TAKE_NATIONAL and not step.stub) or not {":", "FUNCTION"}.isdisjoint(names):
            for reference in program.data.references(step.tokens):
                if re.fullmatch(
                    r"N+(\(\d+\))?",
                    "".join(texts((reference.field.after("PIC") or reference.field.after("PICTURE"))[:1])),
                ):
                    return Unminable("national characters, which GnuCOBOL counts as bytes", reference.field.name)
        return None
