"""How much of a text is in one language."""

import re
from functools import cache
from typing import Any

LANGUAGES = {"en": "English", "fr": "French", "de": "German", "es": "Spanish", "it": "Italian"}
# A detector that knew only those five would call Portuguese Spanish. One that knew all would call Spanish Galician.
_OTHERS = ("pt", "nl", "ro", "pl", "sv", "tr", "id", "ru", "zh", "ja", "ko", "ar", "hi")
_WORD = re.compile(r"[^\W\d_]+")
_SENTENCE_END = re.compile(r"(?<=[.!?:;])\s+|\n+")
_FORMULA = re.compile(r"\\[a-zA-Z]+|(?<=\d)\s?(?:[kcm]?[mgl]|min|mph|h|s|USD|EUR)\b(?:/[hs]\b)?|\bx\b")
_FEW_WORDS = 4
_DOUBT = 4.0
"""In a sentence of few words, another language must be likelier by this much, in nats, to count against it."""


def words(text: str) -> list[str]:
    """Without numbers, units or the marks of a formula, which belong to no language."""
    return _WORD.findall(_FORMULA.sub(" ", text))


def sentences(text: str) -> list[str]:
    return [each for each in _SENTENCE_END.split(text) if each.strip()]


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)
    identifier.set_languages([*LANGUAGES, *_OTHERS])
    return identifier


def detect(text: str) -> str:
    return _identifier().classify(" ".join(words(text)))[0]


def share_in(text: str, language: str) -> float | None:
    """The share of its words in that language, judged a sentence at a time. None if it has no words."""
    counts = {True: 0, False: 0}
    for said in filter(None, map(words, sentences(text))):
        likelihood = dict(_identifier().rank(" ".join(said)))
        allowance = _DOUBT if len(said) <= _FEW_WORDS else 0.0
        counts[likelihood[language] + allowance >= max(likelihood.values())] += len(said)
    return counts[True] / total if (total := sum(counts.values())) else None
