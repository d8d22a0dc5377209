"""Which declarative handles the errors of each file."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from hopperline.domains.cobol.execution.stubs.files import MODES
from hopperline.domains.cobol.syntax.environment import File
from hopperline.domains.cobol.syntax.outline import Divisions, Paragraph, sentence_end
from hopperline.domains.cobol.syntax.statements import pieces
from hopperline.domains.cobol.syntax.tokens import texts

_NOT_FILES = {"USE", "GLOBAL", "AFTER", "STANDARD", "ERROR", "EXCEPTION", "PROCEDURE", "ON"}


def assign_handlers(
    files: Mapping[str, File],
    paragraphs: Sequence[Paragraph],
    labels: Mapping[str, tuple[int, int]],
    outer: Divisions | None,
) -> set[str]:
    """Sets each file's `handler`. Returns the files for which that cannot be done.

    Those are handled in the program around this one, or by the mode that they are open in, which may be one of several.
    """
    handlers = {subject: labels[each.name] for each in paragraphs for subject in _subjects(each)}
    inherited: set[str] = set()
    while outer:
        inherited |= {
            subject for each in outer.paragraphs() if "GLOBAL" in texts(each.body[:2]) for subject in _subjects(each)
        }
        outer = outer.outer
    modes = _open_modes(paragraphs) if handlers or inherited else {}
    unknown = set()
    for name, file in files.items():
        subjects = [name] if name in handlers else modes.get(name) or MODES
        choices = {handlers.get(subject) for subject in subjects}
        if len(choices) > 1 or (None in choices and not inherited.isdisjoint([name, *subjects])):
            unknown.add(name)
        else:
            file.handler = choices.pop()
    return unknown


def _subjects(paragraph: Paragraph) -> list[str]:
    names = texts(paragraph.body[: sentence_end(paragraph.body, 0)])
    return [name for name in names if name not in _NOT_FILES] if names[:1] == ["USE"] and "AFTER" in names else []


def _open_modes(paragraphs: Sequence[Paragraph]) -> dict[str, list[str]]:
    modes: dict[str, list[str]] = defaultdict(list)
    for piece in (piece for each in paragraphs for piece in pieces(each.body) if piece.kind == "OPEN"):
        mode = ""
        for name in piece.names:
            mode = name if name in MODES else mode
            modes[name].append(mode)
    return modes
