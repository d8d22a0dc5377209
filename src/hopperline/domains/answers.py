"""Parts an answer from what a model writes around it: reasoning, prose and Markdown fences."""

import re
from dataclasses import dataclass

THINK, END_THINK = "<think>", "</think>"
_CHANNEL = re.compile(r"<\|channel\|>(\w+)[^<]*<\|message\|>(.*?)(?=<\|(?:end|return|start|channel)\|>|\Z)", re.DOTALL)
_FENCE = re.compile(r"(?m)^[ \t]*(?:```|~~~).*\n?|```[ \t]*$")


@dataclass(frozen=True)
class Block:
    text: str
    fenced: bool
    closed: bool
    """Whether a fence follows it, so that more text would not be part of it."""


def split_reasoning(reply: str) -> tuple[str, str]:
    """The reasoning and the answer. Reasoning that is never closed is no answer."""
    if channels := _CHANNEL.findall(reply):  # gpt-oss's, from a server that passes them on as text
        reasoning, answer = (
            "\n".join(t for name, t in channels if (name == "final") == last) for last in (False, True)
        )
        return reasoning, answer
    closed, _, rest = reply.rpartition(END_THINK)  # some templates open the tag themselves
    answer, _, unclosed = rest.partition(THINK)
    return re.sub("</?think>", " ", closed + unclosed).strip(), answer


def with_reasoning(reasoning: str, answer: str) -> str:
    """The reverse of `split_reasoning`."""
    return f"{THINK}{reasoning}{END_THINK}{answer}" if reasoning else answer


def answer_blocks(reply: str) -> list[Block]:
    """What follows any reasoning, cut at each fence. Every second block is inside one."""
    parts = _FENCE.split(re.sub(r"\r\n?", "\n", split_reasoning(reply)[1]).removeprefix("\ufeff"))
    return [Block(part, number % 2 == 1, number < len(parts) - 1) for number, part in enumerate(parts)]
