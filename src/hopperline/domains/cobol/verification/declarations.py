"""Which field of one version of a program is which of the other, and whether its declaration has changed."""

from collections.abc import Hashable, Iterable, Iterator
from difflib import SequenceMatcher
from functools import cache

from hopperline.domains.cobol.syntax.data import UNNAMED, DataDivision, Field
from hopperline.domains.cobol.syntax.outline import CLAUSE_WORDS
from hopperline.domains.cobol.syntax.tokens import Token, texts


def all_fields(data: DataDivision) -> list[Field]:
    return list(data.fields(range(len(data.records))))


def match_fields(old: DataDivision, new: DataDivision) -> dict[Field, Field]:
    """Each way round. A field is known by its name or, if it was renamed, by its place and its declaration."""
    sides = [all_fields(old), all_fields(new)]
    names = [[_name(each) for each in side] for side in sides]
    pairs: dict[Field, Field] = {}
    for tag, *ends in SequenceMatcher(None, names[0], names[1], autojunk=False).get_opcodes():
        first, second = sides[0][ends[0] : ends[1]], sides[1][ends[2] : ends[3]]
        is_renamed = list(map(_clauses, first)) == list(map(_clauses, second)) and not (
            any(new.find(each.name) for each in first) or any(old.find(each.name) for each in second)
        )
        if tag == "equal" or is_renamed:
            pairs.update(zip(first, second, strict=True))
    moved = {new.label(each): each for each in set(sides[1]) - set(pairs.values())}
    for each in sides[0]:
        if each not in pairs and (name := old.label(each)) and name in moved:
            pairs[each] = moved[name]
    return pairs | {second: first for first, second in pairs.items()}


def _name(field: Field) -> str:
    return "FILLER" if field.name.startswith(UNNAMED) else field.name


def _clauses(field: Field) -> list[str]:
    names = texts(field.entry[1:])
    return names if not names or names[0] in CLAUSE_WORDS else names[1:]


def initial_value(field: Field) -> list[str]:
    """The VALUE clauses that may give the field its first content."""
    owners = (*field.ancestors(), *field.family())
    return [name for each in owners for name in texts((each.after("VALUE", "IS") or each.after("VALUES", "ARE"))[:2])]


class Declarations:
    def __init__(self, data: DataDivision) -> None:
        self._data, self._constants = data, {entry[1].text: entry for entry in data.constants}
        self._of_field = cache(self._describe)

    def behind(self, code: list[Token]) -> Hashable:
        """All that is declared about the fields, conditions and constants that the code names."""
        references = list(self._data.references(code))
        conditions = (self._spell(each.field.conditions[each.condition]) for each in references if each.condition)
        return self._spell(code), *conditions, *(self._of_field(each.field) for each in references)

    def _spell(self, tokens: Iterable[Token], within: frozenset[str] = frozenset()) -> tuple[Hashable, ...]:
        return tuple(
            self._spell(self._constants[name], within | {name})
            if name in self._constants and name not in within
            else UNNAMED
            if name.startswith(UNNAMED)
            else name
            for name in texts(tokens)
        )

    def _describe(self, field: Field) -> int:
        field = self._data.indexes.get(field, field)
        views = (each for view in self._views(field) for each in view.family())
        return hash(tuple(self._spell(each.entry) for each in (*field.ancestors(), *views)))

    def _views(self, field: Field) -> Iterator[Field]:
        """The field or, if other names lie over its storage, all the groups that do."""
        if field.level == 66:
            return iter(self._data.records[field.record])
        for each in (*reversed(list(field.ancestors())), field):
            siblings = each.parent.children if each.parent else self._data.records[each.record]
            start = end = siblings.index(each)
            while start and siblings[start].after("REDEFINES"):
                start -= 1
            while siblings[end + 1 :] and siblings[end + 1].after("REDEFINES"):
                end += 1
            if start < end:
                return iter(siblings[start : end + 1])
        return iter([field])
