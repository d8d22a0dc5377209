"""`repair` as a ticket: mend a paragraph, given what was seen and what was expected."""

from collections.abc import Iterator, Sequence
from itertools import islice

from hopperline.domains.cobol.execution.harness import difference, label
from hopperline.domains.cobol.mining.listing import Failures
from hopperline.domains.cobol.mining.mutants import Mutant, as_text, mutants
from hopperline.domains.cobol.mining.search import Case
from hopperline.domains.cobol.syntax.statements import VERBS
from hopperline.domains.cobol.syntax.tokens import texts, tokenise
from hopperline.domains.cobol.tasks.requests import RequestBuilder, RequestTask, RequestTaskSet
from hopperline.domains.cobol.tasks.requests.prose import Prose, as_sentences

_MOST_GIVEN = 6
_SINGLES_A_DOUBLE = 3
_WORDINGS = (
    "Bug: with {given}, {symptom}.|On {given}, {symptom}. Please fix it.|A test fails: given {given}, {symptom}."
    "|Seen in production: {symptom}. The input was {given}.|To reproduce, take {given}. Then {symptom}."
    "|{symptom}, for {given}. That is wrong.|Support reports that {symptom}, if it has {given}."
    "|Last night's run had {given}. As a result {symptom}."
)


class Tickets(RequestTaskSet[RequestTask]):
    kind = "repair"
    row = RequestTask

    def from_listing(self, requests: RequestBuilder) -> Iterator[RequestTask]:
        mined, excerpt = requests.builder.mined, requests.listing.excerpt
        prose = Prose(requests.listing, requests.rng, requests.builder.held_out)
        found = requests.in_turn(
            mutants(mined.observed.analysis, mined.paragraph.number, requests.rng), lambda it: it.step
        )
        written = {text: each for each in islice(found, 4 * requests.builder.most) if (text := as_text(each, excerpt))}
        singles: list[tuple[Mutant, Failures]] = []
        for faulty, failures in requests.tried(written, str, self.domain.sandbox):
            if task := _ticket(requests, prose, faulty, failures, [(written[faulty], list(failures))]):
                yield task
                singles.append((written[faulty], failures))
                if len(singles) % _SINGLES_A_DOUBLE == 0:
                    yield from self._double(requests, prose, singles[-2:])

    def _double(
        self, requests: RequestBuilder, prose: Prose, pair: Sequence[tuple[Mutant, Failures]]
    ) -> Iterator[RequestTask]:
        """Each fault has a report of its own, from a test that the other fault passes."""
        (first, of_first), (second, of_second) = pair
        if {edit.step for edit in first.edits}.isdisjoint(edit.step for edit in second.edits):
            text = as_text(Mutant(first.edits + second.edits), requests.listing.excerpt)
            for faulty, failures in requests.tried([text] if text else [], str, self.domain.sandbox):
                own = [
                    (first, [it for it in failures if it not in of_second]),
                    (second, [it for it in failures if it not in of_first]),
                ]
                if task := _ticket(requests, prose, faulty, failures, own):
                    yield task


def _ticket(
    requests: RequestBuilder, prose: Prose, faulty: str, failures: Failures, faults: Sequence[tuple[Mutant, list[Case]]]
) -> RequestTask | None:
    """None unless every word of the fix stands somewhere in it."""
    reports = [next(_reports(requests, failures, *each), None) for each in faults]
    shown = [each for each in reports if each]
    request = "\n".join(
        as_sentences(prose.word(_WORDINGS, given=given, symptom=symptom)) for _, given, symptom in shown
    )
    prompt = requests.conversation(faulty, request)
    lost = {*texts(requests.listing.excerpt.tokens)} - {*texts(tokenise(faulty))} - VERBS - {"TO", "NOT", "AND", "OR"}
    hidden = [each for each in lost if each[-1].isalnum() or each[-1] in "'\""]
    counted = [case for case in failures if requests.builder.is_new(case, [each for each, *_ in shown])]
    if (
        len(shown) < len(faults)
        or not counted
        or any(each.strip("'\" ") not in prompt[0]["content"] for each in hidden)
    ):
        return None
    return RequestTask(**requests.row(prompt, faulty, f"faults: {len(faults)}", counted))


def _reports(
    requests: RequestBuilder, failures: Failures, fault: Mutant, cases: list[Case]
) -> Iterator[tuple[Case, str, str]]:
    """Each is a test, its input and its symptom. That must be in what the paragraph itself sets or says."""
    builder, steps = requests.builder, requests.listing.steps
    for case, example in builder.examples.items():
        passes_through = fault.step in case.path or steps[fault.step].piece.kind not in VERBS
        if case in cases and passes_through and len(example.inputs) <= _MOST_GIVEN:
            symptom = label(
                difference(builder.mined.harness, builder.tests([case], lambda _: False)[0], failures[case])
            )
            subject, verbs = symptom.partition(" ")[0].partition("(")[0], {verb for verb, _ in example.events}
            if subject in texts(requests.listing.excerpt.tokens) or (subject == "it" and "performs" not in verbs):
                yield case, " and ".join(example.inputs) or "ordinary data", symptom
