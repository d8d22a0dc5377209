"""Descriptions and tickets. Each is kept only if, from its words alone, the teacher writes code that passes."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from hopperline.domains.answers import answer_blocks
from hopperline.domains.teacher.asking import Teacher
from hopperline.records import Message

_WORD = re.compile(r"""'[^'\n]*'|"[^"\n]*"|\w+(?:-\w+)*|[^\w\s.,`]""")
_RUN, _MOST_COPIED = 4, 0.4
_DESCRIBE = (
    "Describe what {name} does, for a developer who has the declarations and must write it again without seeing it. "
    "Say what happens in each case, and in what order. Give the exact name of every field, routine and file, and the "
    "exact text of every message and constant. Where it calls on something outside, say with which command, options "
    "and operands. Write plain sentences about behaviour: no code, and no statement copied from it."
)
_PROPOSALS = {
    "edit": (
        "Think of a realistic change request that could have led to this code, such as a new rule, limit or case. Show "
        "{name} as it was before that change. The ticket asks for the change as a business analyst would."
    ),
    "repair": (
        "Think of a realistic bug that a developer could leave in this code. Show {name} with that bug, and with no "
        "comment that points to it. The ticket reports it as a tester would: the input, what was seen, and what was "
        "expected."
    ),
}
_TICKET_FORM = (
    "The old code must compile with these declarations, and behave differently. The ticket must leave no doubt of the "
    "right behaviour, with exact names and values, and must hold no code. Reply with the old code in one fenced block, "
    "and then a line that starts with `Ticket:`."
)


class Unusable(Exception):
    """Its argument says why the teacher's work is not kept."""


@dataclass(frozen=True)
class Subject:
    """A piece of the user's code that tests can judge."""

    language: str
    name: str
    context: str
    """What stands above it: declarations, and its own header."""
    code: str
    passes: Callable[[str], bool]
    """Whether a reply's code passes."""

    def asking(self, code: str, request: str) -> list[Message]:
        return [{"role": "user", "content": f"```{self.language}\n{self.context}{code}```\n{request}"}]

    def to_explain(self) -> list[Message]:
        return self.asking(self.code, _DESCRIBE.format(name=self.name))

    def to_write(self, description: str) -> list[Message]:
        said = f" It does this:\n\n{description}\n\n" if description else " "
        return self.asking("", f"Write {self.name}.{said}Reply with its code alone, in one fenced block.")

    def to_rewrite(self, description: str) -> list[Message]:
        """Refuses a description that would make the round trip prove nothing."""
        if not description:
            raise Unusable("there is no description")
        if repeats_code(description, self.code) or any(block.fenced for block in answer_blocks(description)):
            raise Unusable("the description is the code again")
        return self.to_write(description)

    def to_change(self, old: str, ticket: str) -> list[Message]:
        return self.asking(old, f"{ticket}\nShow the changed code.")


def repeats_code(text: str, code: str) -> bool:
    """Whether much of the code stands in the text word for word, in any letter case. A literal is one word."""
    own, found = (_runs(_WORD.findall(each.casefold())) for each in (code, text))
    return len(own & found) > _MOST_COPIED * len(own)


def _runs(words: list[str]) -> set[tuple[str, ...]]:
    return {tuple(words[at : at + _RUN]) for at in range(len(words) - _RUN + 1)}


def answer(teacher: Teacher, messages: list[Message]) -> str:
    if (reply := teacher.ask(messages)).cut_off:
        raise Unusable("the teacher was cut off")
    return reply.text


def describe(teacher: Teacher, subject: Subject) -> tuple[str, str]:
    """A description that has been checked, and the code that was written from it."""
    description = answer(teacher, subject.to_explain()).strip()
    if not subject.passes(code := answer(teacher, subject.to_rewrite(description))):
        raise Unusable("the code written from the description fails")
    if subject.passes(teacher.ask(subject.to_write("")).text):
        raise Unusable("it can be written with no description")
    return description, code


def propose(teacher: Teacher, subject: Subject, kind: str, failing: Callable[[str], str]) -> tuple[str, str]:
    """The code before a change or with a bug, and its ticket. So the right answer is the user's own code.

    `failing` takes the teacher's block of code, and returns it as a task quotes it, if it runs and fails a test.
    """
    request = f"{_PROPOSALS[kind].format(name=subject.name)} {_TICKET_FORM}"
    blocks = answer_blocks(answer(teacher, subject.asking(subject.code, request)))
    prose = "".join(block.text for block in blocks if not block.fenced)
    found = re.search(r"(?is)\bticket\W{0,2}:\W{0,2}\s*(\S.*)", prose)
    if not found or not (codes := [block.text for block in blocks if block.fenced]):
        raise Unusable("the reply lacks the code or the ticket")
    old, ticket = failing(codes[0]), found[1].strip()
    kept = {"".join(line.split()) for line in old.splitlines()}
    if repeats_code(ticket, "\n".join(line for line in subject.code.splitlines() if "".join(line.split()) not in kept)):
        raise Unusable("the ticket hands over the new code")
    if not subject.passes(answer(teacher, subject.to_change(old, ticket))):
        raise Unusable("the answer to the ticket fails")
    return old, ticket
