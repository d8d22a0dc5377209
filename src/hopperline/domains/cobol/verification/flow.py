"""Where control can run off the end of a paragraph and into the next. A paragraph's own tests stop short of that."""

from functools import cache

from hopperline.domains.cobol.execution.program import Program
from hopperline.domains.cobol.execution.rewriting import Step

_ENDS = (["STOP", "RUN"], ["GOBACK"], ["EXIT", "PROGRAM"], ["EXEC", "CICS", "ABEND"])
_ENDS_UNLESS_IT_FAILS = (["EXEC", "CICS", "RETURN"], ["EXEC", "CICS", "XCTL"])
_SKIPS = (["EXIT", "PARAGRAPH"], ["NEXT", "SENTENCE"])
_MAX_DEPTH = 50


def falling_through(program: Program) -> set[int]:
    """The paragraphs whose end may be reached with no PERFORM waiting there or further on."""
    rewritten = program.rewritten
    ranges = {span for each in rewritten for span in each.performed.values()}

    @cache
    def has_exit(number: int, depth: int = 0) -> bool:
        scopes: list[int] = []
        for at, step in enumerate(rewritten[number].steps):
            if step.piece.names[:2] in _SKIPS or depth > _MAX_DEPTH:
                return True
            if not scopes and (_leaves(step) or never_returns(number, step, depth)):
                return False
            if step.piece.kind == ".":
                scopes.clear()
            elif step.piece.kind.startswith("END-") and step.owner in scopes:
                del scopes[scopes.index(step.owner) :]
            scopes += [at] * step.has_scope
        return True

    def never_returns(number: int, step: Step, depth: int) -> bool:
        names = step.piece.names
        if step.piece.kind != "PERFORM" or len(names) != (4 if {"THRU", "THROUGH"} & {*names} else 2):
            return False
        first, last = rewritten[number].performed.get(" THRU ".join(names[1::2]), (0, -1))
        within = range(first, last + 1)
        return not any(rewritten[each].left_for for each in within) and not all(
            has_exit(each, depth + 1) for each in within
        )

    opening = next((each.number for each in program.paragraphs if each.name == "END"), 0)  # of DECLARATIVES
    waiting = [opening, *(n for n, each in enumerate(rewritten) if any(it.piece.kind == "ENTRY" for it in each.steps))]
    waiting += [
        target
        for number, each in enumerate(rewritten)
        for target, _ in each.left_for.values()
        if not any(first <= min(number, target) and max(number, target) <= last for first, last in ranges)
    ]
    entered: set[int] = set()
    while waiting:
        if (number := waiting.pop()) not in entered and number < len(rewritten):
            entered.add(number)
            waiting += [target for target, _ in rewritten[number].left_for.values()] + [number + 1] * has_exit(number)
    return set(filter(has_exit, entered))


def _leaves(step: Step) -> bool:
    names = step.piece.names
    endings = (*_ENDS, *(_ENDS_UNLESS_IT_FAILS if "RESP" not in names else ()))
    return any(names[: len(each)] == each for each in endings) or (names[0] == "GO" and "DEPENDING" not in names)
