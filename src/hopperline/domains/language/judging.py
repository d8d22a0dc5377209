"""The parts of the language reward."""

import re
from decimal import Decimal

from rapidfuzz.distance import LCSseq

from hopperline.domains.answers import split_reasoning
from hopperline.domains.language.detection import sentences, share_in, words

_NUMBER = re.compile(r"(?<![\w.,])-?(?:\d{1,3}(?:[ \u00a0\u202f']\d{3})+(?!\d)|\d+)(?:[.,]\d+)*")
_REFUSAL = re.compile(
    r"\b(?:i (?:can ?not|can't|won't|will not|do not know|don't know|refuse)|i(?: a|')m (?:sorry|unable|not able)"
    r"|as an ai|je ne (?:peux|sais|suis) pas|je refuse|désolée?|ich (?:kann|weiß) (?:\w+ ){0,4}nicht|tut mir leid"
    r"|no (?:lo |te |le )?(?:puedo|sé)|lo siento|non (?:lo |ti )?(?:posso|so)|mi dispiace)\b"
)
_STOP_WORDS = frozenset(
    """a an and are as at be been but by for from had has have he her his i if in is it its not of on or our she so that
    the their then there these they this to was we were what when which who will with you your
    à au aux avec ce ces dans de des du elle elles en est et il ils je l la le les leur mais ne nous on ou par pas pour
    que qui sa se ses son sont sur tu un une vous y
    aber als am auch auf aus bei das dass dem den der die ein eine einem einen einer er es für hat ich im ist mit nach
    nicht noch oder sich sie sind und von war wie wir zu zum zur
    al como con del el ella ellos esta este las lo los me mi muy más no o para pero por si sin su sus una unas uno unos
    che chi ci come da dei della delle di e è gli ha io lei lui ma nel nella non per più sono tra""".split()  # noqa: SIM905
)
_BRIEF_SENTENCES, _BRIEF_WORDS = 2, 60


def _values(number: str) -> set[Decimal]:
    """1.500 is one and a half in English, and fifteen hundred in German. Either reading counts."""
    digits, values = re.sub(r"[^\d.,-]", "", number), set()
    for thousands, point in (",.", ".,"):
        if re.fullmatch(rf"-?(\d+|\d{{1,3}}([{thousands}]\d{{3}})+)([{point}]\d+)?", digits):
            values.add(Decimal(digits.replace(thousands, "").replace(point, ".")))
    return values


def is_right(answer: str, expected: str) -> bool:
    """A number must be the answer's last, so that listing many earns nothing. Anything else must be in it."""
    if _NUMBER.fullmatch(expected := expected.strip()):
        numbers = _NUMBER.findall(answer)
        return bool(numbers) and not _values(numbers[-1]).isdisjoint(_values(expected))
    wanted, given = (" ".join(re.findall(r"\w+", text.casefold())) for text in (expected, answer))
    return f" {wanted} " in f" {given} "


def find_evasion(text: str, question: str) -> str | None:
    """How the text dodges the question, if it does. Such a text must earn nothing for being in the right language."""
    said, asked = (re.findall(r"\w+", each.casefold()) for each in (text, question))
    # An answer may well use the question's words. It also adds something, and leaves most of them out.
    copied = LCSseq.similarity(said, asked)
    if len(said) >= 4 and (copied == len(said) or copied >= 0.85 * max(len(said), len(asked))):
        return "echoes the question"
    if len(asked) >= 8 and " ".join(asked) in " ".join(said):
        return "echoes the question"
    if _REFUSAL.search(text[:200].casefold().replace("\u2019", "'")):
        return "refuses"
    plain = [word.casefold() for word in words(text)]
    if len(plain) >= 5 and sum(word in _STOP_WORDS for word in plain) > 0.85 * len(plain):
        return "is only stop words"
    if len(plain) >= 6 and len(set(zip(plain, plain[1:], strict=False))) < 0.4 * (len(plain) - 1):  # noqa: RUF007
        return "repeats itself"
    return None


def judge(reply: str, question: str, language: str, expected: str | None) -> tuple[dict[str, float], str]:
    """The parts, and a reason. `correct` is left out where the data has no answer."""
    reasoning, answer = (part.strip() for part in split_reasoning(reply))
    names = ["answer_language", "reasoning_language", "brevity"] + ([] if expected is None else ["correct"])
    right = expected is not None and is_right(answer, expected)
    fault = find_evasion(answer, question) if re.search(r"\w", answer) else "is missing"
    if fault and not (right and fault == "refuses"):
        return dict.fromkeys(names, 0.0), f"the answer {fault}"
    in_answer = share_in(answer, language)
    values = [
        1.0 if in_answer is None else in_answer,  # "150 km." is in every language
        0.0 if find_evasion(reasoning, question) else share_in(reasoning, language) or 0.0,
        float(len(sentences(answer)) <= _BRIEF_SENTENCES and len(words(answer)) <= _BRIEF_WORDS),
        float(right),
    ]
    parts = dict(zip(names, values, strict=False))
    return parts, ", ".join(
        f"{part} {value:.2f}" for part, value in parts.items() if value < 1
    ) or "right in every part"
