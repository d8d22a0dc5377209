"""The changes that a paragraph can be asked for. Each is undone in the real code, so that making it restores that."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from textwrap import dedent, indent

from hopperline.domains.cobol.execution.values import FIGURATIVES
from hopperline.domains.cobol.mining.listing import Listing, Replacement
from hopperline.domains.cobol.syntax.conditions import Clause, Joined, clauses
from hopperline.domains.cobol.syntax.statements import VERBS, operand_end
from hopperline.domains.cobol.syntax.tokens import Token, spell, texts, words
from hopperline.domains.cobol.tasks.requests.prose import Prose, Unsayable

_OFF_BY_ONE = {">": ">=", "<": "<=", ">=": ">", "<=": "<"}
_ARITHMETIC = ("ADD", "SUBTRACT", "MULTIPLY", "DIVIDE", "COMPUTE")
_MOST_ACTIONS = 3


@dataclass(frozen=True)
class Change:
    type: str
    undoing: Sequence[Replacement]
    values: dict[str, str]
    """What its wordings may say."""
    needs: Sequence[str] = ()
    """What they must say, to leave no doubt of the place."""


class Changes:
    def __init__(self, listing: Listing, prose: Prose, rng: random.Random) -> None:
        self._listing, self._steps, self._prose, self._rng = listing, listing.steps, prose, rng
        self._uses = listing.mined.observed.own.steps
        self._times_set = Counter(use.field for uses in self._uses for use in uses.set)
        self._times_written = Counter(spell(step.piece.tokens) for step in self._steps)
        self._clauses = [(at, each) for at, condition in listing.conditions.items() for each in clauses(condition)]

    def find(self) -> Iterator[Change]:
        makers: list[Callable[[int], Iterator[Change]]] = [
            self._compared, self._clause, self._moved, self._state, self._arithmetic, self._routine, self._statement,
            self._guard, self._branch, self._order, self._removal,
        ]  # fmt: skip
        for at in range(len(self._steps)):
            for make in makers:
                with suppress(Unsayable):
                    yield from make(at)

    def _other_literal(self, token: Token) -> str:
        """One that the paragraph lacks: from elsewhere in the program, where that has one like it."""
        taken = set(texts(self._listing.excerpt.tokens))
        if token.is_number:
            step, number = Decimal(1).scaleb(int(token.number.as_tuple().exponent)), token.number
            near = [number + step * n for n in (-10, -5, -2, -1, 1, 2, 3, 5, 10)] + [number * 2]
            choices = [
                f"{it:f}".replace(".", "," if "," in token.text else ".") for it in near if it * (number or 1) > 0
            ]
        elif token.is_text and token.text[0] in "'\"":
            texts_of = (each for each in self._listing.mined.program.words if each[0] in "'\"")
            choices = [each for each in texts_of if len(token.text) / 2 < len(each) <= len(token.text)]
            choices += [f"'{each}'" for each in "ABCDEXZ"] * (len(token.text) == 3)
        else:
            choices = [each for each in ("SPACES", "ZEROS", "LOW-VALUES") if each != FIGURATIVES.get(token.text, each)]
        if not (choices := sorted(set(choices) - taken)):
            raise Unsayable
        return self._rng.choice(choices)

    def _swap(self, type: str, token: Token, old: str, needs: Sequence[str], **values: str) -> Change:
        said = {"new": self._prose.value([token]), "old": self._prose.value(words(old))}
        return Change(type, [(token.start, token.end, old)], said | values, needs)

    def _compared(self, at: int) -> Iterator[Change]:
        for clause in (each for step, each in self._clauses if step == at and len(each.right) == 1):
            field, right = self._prose.value(clause.left), clause.right[0]
            rivals = [each for _, each in self._clauses if texts(each.left) == texts(clause.left)]
            if clause.operator and clause.test in _OFF_BY_ONE and sum(each.test in _OFF_BY_ONE for each in rivals) == 1:
                side = "above" if clause.test in (">=", "<") else "below"
                undoing = *self._listing.span(at, *clause.operator), _OFF_BY_ONE[clause.test]
                yield Change("boundary", [undoing], {"field": field, "limit": self._prose.value([right]), "side": side})
            if right.start >= 0 and (right.is_number or right.is_text):
                type = "limit" if clause.test in _OFF_BY_ONE else "code"
                yield self._swap(type, right, self._other_literal(right), ["old"] * (len(rivals) > 1), field=field)

    def _clause(self, at: int) -> Iterator[Change]:
        whole = self._listing.conditions.get(at)
        if isinstance(whole, Joined) and whole.word in ("AND", "OR") and len(whole.parts) > 1:
            *kept, last = whole.parts
            rest = self._prose.condition(Joined(whole.word, kept, whole.span))
            undoing = self._listing.span(at, 0, kept[-1].span[1])[1], self._listing.span(at, *last.span)[1], ""
            values = {"rest": rest, "clause": self._prose.condition(last, inner=not isinstance(last, Clause))}
            yield Change("narrow" if whole.word == "AND" else "widen", [undoing], values)

    def _where(self, at: int) -> tuple[dict[str, str], list[str]]:
        """The case in which a statement runs, if that tells it from the others that set its field."""
        field, branch = self._uses[at].set[0].field, self._listing.branches[at]
        if self._times_set[field] == 1:
            return {}, []
        with suppress(Unsayable):
            alone = sum(use.field is field for each in self._listing.under(branch) for use in self._uses[each].set) == 1
            if alone and branch is not None and self._times_written[spell(self._steps[branch].piece.tokens)] == 1:
                return {"case": self._prose.case(branch)}, ["case"]
        return {}, ["old"]

    def _moved(self, at: int) -> Iterator[Change]:
        tokens = self._steps[at].piece.tokens
        if (
            texts([*tokens[:1], *tokens[2:3]]) != ["MOVE", "TO"]
            or operand_end(tokens, 3) < len(tokens)
            or not self._uses[at].set
        ):
            return
        field, (where, needs) = self._prose.value(tokens[3:]), self._where(at)
        if not self._listing.data.find(tokens[1].text):
            yield self._swap("value", tokens[1], self._other_literal(tokens[1]), needs, field=field, **where)
        else:
            yield self._swap("source", tokens[1], self._neighbour(tokens[1]), needs, field=field, **where)
        if len(tokens) == 4:
            yield self._swap("target", tokens[3], self._neighbour(tokens[3]), [], value=self._prose.value(tokens[1:2]))

    def _neighbour(self, token: Token) -> str:
        """A field of the same kind beside it, which the paragraph does not name."""
        data, places = self._listing.data, self._listing.mined.observed.analysis.layout.places
        own, taken = data.find(token.text), set(texts(self._listing.excerpt.tokens))
        others = [
            each.name
            for each in (own.parent.children if own and own.parent and own in places else ())
            if own and each in places and places[each].usage == places[own].usage and each.tables == own.tables
            if each.name not in taken and data.name_of(each) == each.name
        ]
        if not others:
            raise Unsayable
        return self._rng.choice(others)

    def _state(self, at: int) -> Iterator[Change]:
        piece = self._steps[at].piece
        if piece.kind == "SET" and piece.names[2:] == ["TO", "TRUE"] and self._uses[at].set:
            taken = set(texts(self._listing.excerpt.tokens))
            if others := sorted(self._uses[at].set[0].field.conditions.keys() - taken):
                where, needs = self._where(at)
                yield self._swap("state", piece.tokens[1], self._rng.choice(others), needs, **where)

    def _arithmetic(self, at: int) -> Iterator[Change]:
        piece, uses = self._steps[at].piece, self._uses[at]
        if piece.kind not in _ARITHMETIC or len(uses.set) != 1:
            return
        field, is_alone = uses.set[0].field.name, self._times_set[uses.set[0].field] == 1
        if "ROUNDED" in piece.names and is_alone:
            place = piece.names.index("ROUNDED")
            yield Change("rounding", [(piece.tokens[place - 1].end, piece.tokens[place].end, "")], {"field": field})
        elif piece.kind == "COMPUTE" and piece.names[2:3] == ["="] and is_alone:
            yield Change("truncation", [(piece.tokens[2].start, piece.tokens[2].start, "ROUNDED ")], {"field": field})
        if piece.kind in ("ADD", "SUBTRACT") and len(piece.names) == 4 and is_alone:
            verb, word, way = ("SUBTRACT", "FROM", "up") if piece.kind == "ADD" else ("ADD", "TO", "down")
            undoing = [(*self._listing.span(at, 0, 1), verb), (*self._listing.span(at, 2, 3), word)]
            yield Change("direction", undoing, {"field": field, "value": piece.names[1], "way": way})
        for token in (each for each in piece.tokens if each.is_number and "(" not in piece.names):
            needs = ["old"] * (not is_alone or sum(each.is_number for each in piece.tokens) > 1)
            yield self._swap("amount", token, self._other_literal(token), needs, field=field)

    def _routine(self, at: int) -> Iterator[Change]:
        piece, mined = self._steps[at].piece, self._listing.mined
        if piece.kind == "PERFORM" and len(piece.names) == 2:
            taken = {*texts(self._listing.excerpt.tokens), mined.paragraph.name}
            if others := sorted(name for name in mined.harness.surroundings.labels.keys() - taken if " " not in name):
                yield self._swap("routine", piece.tokens[1], self._rng.choice(others), [])

    def _place(self, first: int) -> str:
        """Where a statement stands, in words that fit the code without it."""
        listing, prose = self._listing, self._prose
        siblings = listing.under(branch := listing.branches[first])
        number = siblings.index(first)
        for word, other in (("after", siblings[max(0, number - 1) : number]), ("before", siblings[number + 1 :][:1])):
            if other and self._is_unique(other[0]):
                with suppress(Unsayable):
                    return f'{word} the step to "{prose.action(other[0])}"'
        is_clear = branch is None or self._times_written[spell(self._steps[branch].piece.tokens)] == 1
        if len(siblings) == 1 or not is_clear or 0 < number < len(siblings) - 1:
            raise Unsayable
        return f"{'last' if number else 'first'} of all" + ("" if branch is None else f" {prose.case(branch)}")

    def _statement(self, at: int) -> Iterator[Change]:
        listing, kind = self._listing, self._steps[at].piece.kind
        is_short = kind in VERBS and len(listing.under(at)) <= _MOST_ACTIONS
        if is_short and (last := listing.last(at)) is not None and (span := listing.sentences(at, last)):
            values = {"action": self._prose.action(at), "place": self._place(at)}
            yield Change("check" if kind == "IF" else "statement", [(*span, "")], values)

    def _guard(self, at: int) -> Iterator[Change]:
        listing, inner = self._listing, self._listing.under(at)
        if self._steps[at].piece.kind != "IF" or len(listing.parts(at)) != 1 or not 0 < len(inner) <= _MOST_ACTIONS:
            return
        if (
            all(map(self._is_unique, inner))
            and (last := listing.last(at))
            and (body := listing.lines(at + 1, last - 1))
        ):
            start = listing.span(at)[0]
            margin = listing.text[:start].rpartition("\n")[2]
            bare = indent(dedent(listing.text[slice(*body)]), " " * len(margin)).strip()
            values = {"action": self._prose.actions(inner), "case": self._prose.case(at)}
            yield Change("guard", [(start, listing.span(last)[1], bare)], values)

    def _branch(self, at: int) -> Iterator[Change]:
        listing, step, inner = self._listing, self._steps[at], self._listing.under(at)
        if step.piece.kind not in ("WHEN", "ELSE") or step.owner is None or not 0 < len(inner) <= _MOST_ACTIONS:
            return
        parts, head = listing.parts(step.owner), self._steps[step.owner].piece
        following = [each for each in parts if each > at]
        # Among conditions that may overlap, a branch's place matters too. Only the last one's goes without saying.
        is_last = all(self._steps[each].piece.names[-1] == "OTHER" for each in following[:-1])
        has_others = step.piece.kind == "ELSE" or len(parts) > 2
        is_only = self._times_written[spell(head.tokens)] == 1
        is_placed = is_only and (is_last or head.names[1:] != ["TRUE"]) and self._steps[at - 1].piece.kind != "WHEN"
        if following and has_others and is_placed and (span := listing.lines(at, following[0] - 1)):
            yield Change("branch", [(*span, "")], {"case": self._prose.case(at), "action": self._prose.actions(inner)})

    def _order(self, at: int) -> Iterator[Change]:
        listing, pair = self._listing, (at, at + 1)
        siblings = listing.under(listing.branches[at])
        if all(each in siblings and self._is_unique(each) for each in pair):
            first, second = map(listing.span, pair)
            undoing = [(*first, listing.text[slice(*second)]), (*second, listing.text[slice(*first)])]
            yield Change("order", undoing, {"first": self._prose.action(at), "second": self._prose.action(at + 1)})

    def _is_unique(self, at: int) -> bool:
        """Whether it is a simple statement that stands only once, so that words can point to it."""
        return not self._steps[at].has_scope and self._times_written[spell(self._steps[at].piece.tokens)] == 1

    def _removal(self, at: int) -> Iterator[Change]:
        piece = self._steps[at].piece
        if (
            piece.kind == "MOVE"
            and piece.names[2:3] == ["TO"]
            and len(piece.names) == 4
            and (span := self._listing.lines(at, at))
        ):
            field, line = self._neighbour(piece.tokens[3]), self._listing.text[slice(*span)]
            extra = line[: piece.tokens[3].start - span[0]] + field
            place = self._rng.choice(span)
            yield Change("removal", [(place, place, f"{extra}\n")], {"field": field})
