"""Asks the teacher, once for each question in a work folder, and within the user's limit on tokens."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import TypeVar

from hopperline.console import log, progress
from hopperline.domains.answers import split_reasoning
from hopperline.endpoints import CHARS_A_TOKEN, Client, Reply
from hopperline.errors import InputError
from hopperline.recipe import Recipe
from hopperline.recipe.teacher import TeacherSettings
from hopperline.records import Message, digest
from hopperline.workdir.journal import Journal

A = TypeVar("A")
B = TypeVar("B")
_REQUESTS_A_PARAGRAPH = 7  # three for its description, and two each for a change and a bug
_USUAL_PROMPT, _USUAL_ANSWER = 700, 400  # tokens


class Teacher:
    def __init__(self, settings: TeacherSettings) -> None:
        self.settings = settings
        keys = "teacher.url, teacher.model, teacher.key_variable and teacher.max_new_tokens"
        self._client = Client("teacher", settings.url, settings.model, settings.key_variable, keys)
        self._journal = Journal(Path(settings.cache) if settings.cache else None)
        self._spent, self._promised = sum(row["tokens"] for row in self._journal.rows.values()), 0
        self._account = threading.Condition()

    def ask(self, messages: Sequence[Message]) -> Reply:
        """Its reasoning is parted from its answer, whether the server did that or not."""
        settings = self.settings
        key = digest(settings.model, settings.temperature, settings.max_new_tokens, messages)
        if key not in self._journal.rows:
            self._reserve(most := len(str(messages)) // CHARS_A_TOKEN + settings.max_new_tokens)
            tokens = 0
            try:
                reply = self._client.ask(messages, settings.max_new_tokens, settings.temperature)
                tokens = reply.tokens
                self._journal.add({key: asdict(reply)})
            finally:
                with self._account:
                    self._spent, self._promised = self._spent + tokens, self._promised - most
                    self._account.notify_all()
        saved = Reply(**self._journal.rows[key])
        reasoning, text = split_reasoning(saved.text)
        return Reply(text.strip("\n"), saved.reasoning or reasoning, saved.cut_off, saved.tokens)

    def _reserve(self, most: int) -> None:
        """A request is sent only if the longest reply would still leave the total within the limit."""
        limit = self.settings.max_tokens
        with self._account:
            while limit and self._spent + self._promised + most > limit:
                if not self._promised:
                    raise InputError(
                        f"The teacher has used {self._spent:,} tokens in this work folder, and another request could "
                        f"pass teacher.max_tokens, {limit:,}. Raise that, or lower teacher.paragraphs or "
                        "teacher.answers, and run the same command. Nothing is paid for twice."
                    )
                self._account.wait()
            self._promised += most

    def map(self, label: str, work: Callable[[A], B], items: Sequence[A]) -> list[B]:
        """After a failure no more is begun, and what is under way is still saved."""
        results = []
        pool = ThreadPoolExecutor(self.settings.concurrency)
        try:
            with progress(f"teacher: {label}", len(items)) as advance:
                for result in pool.map(work, items):
                    results.append(result)
                    advance(1)
        finally:
            pool.shutdown(cancel_futures=True)
        log.info("teacher: %s: %d done, and %s tokens used so far", label, len(items), f"{self._spent:,}")
        return results


_open = cache(Teacher)


def teacher_of(recipe: Recipe, purpose: str) -> Teacher:
    if not recipe.teacher.url:
        raise InputError(f"{purpose} needs a teacher. Set teacher.url and teacher.model.")
    return _open(recipe.teacher)


def describe_cost(recipe: Recipe) -> str:
    """From the recipe's limits alone, so that it can be said before any work. A small estate takes less."""
    settings = recipe.teacher
    paragraphs = settings.paragraphs + min(settings.paragraphs, recipe.benchmarks.max_tasks)
    requests = paragraphs * _REQUESTS_A_PARAGRAPH + 2 * settings.answers
    low, high = (requests * (_USUAL_PROMPT + reply) for reply in (_USUAL_ANSWER, settings.max_new_tokens))
    limit = (
        f"teacher.max_tokens stops it at {most:,}"
        if (most := settings.max_tokens)
        else "Set teacher.max_tokens to cap it"
    )
    return (
        f"The teacher at {settings.url} is sent your code, in up to {requests:,} requests: about {low:,} tokens, or "
        f"{high:,} if it reasons to its limit. Judging an explanation takes one more. {limit}."
    )
