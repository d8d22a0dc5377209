"""The ways a command ends early. Each prints as one message, with no traceback."""

import difflib
from collections.abc import Iterable


class HopperlineError(Exception):
    """The machine or a tool failed."""

    exit_code = 1


class InputError(HopperlineError):
    """The call, the recipe or the input is wrong, so trying again unchanged will not help."""

    exit_code = 2


class TooLittleCode(InputError):
    """The sources give no task on one side of the split."""


class AlarmError(HopperlineError):
    """Training has gone wrong, and more steps would only cost more."""

    exit_code = 3


class RestartableError(HopperlineError):
    """A worker or a server was lost, so starting again from the last checkpoint may well succeed."""


class Terminated(BaseException):
    """SIGTERM arrived. Not an Exception, so that no library's `except Exception` swallows it."""

    exit_code = 143


def nearest(word: str, choices: Iterable[str]) -> str:
    """The choice that `word` most resembles. Those that begin with it come first."""
    word = word.lower()
    return max(
        choices, key=lambda it: (it.lower().startswith(word), difflib.SequenceMatcher(None, word, it.lower()).ratio())
    )


def unknown(what: str, word: str, choices: Iterable[str]) -> InputError:
    names = list(choices)
    return InputError(
        f"There is no {what} {word!r}. Did you mean {nearest(word, names)!r}? The choices: {', '.join(names)}."
    )
