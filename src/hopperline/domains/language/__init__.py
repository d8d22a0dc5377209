"""Reason and answer in the question's language, and be right."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from hopperline.domains.corpus import UnusableFile
from hopperline.domains.interface import Domain
from hopperline.domains.language import judging, sample
from hopperline.domains.language.detection import LANGUAGES, detect, share_in
from hopperline.domains.problems import Fields, ProblemTask, ProblemTaskSet
from hopperline.errors import InputError
from hopperline.recipe import Recipe
from hopperline.records import CEILING, RawFile, Score

_INSTRUCTIONS = "Reason inside <think> tags, then answer briefly. Use the question's language for both."
_MGSM = re.compile(r"(?:.*/)?mgsm_(\w+)\.tsv/(\d+)")
_CODES = {name.casefold(): code for code, name in LANGUAGES.items()}
_MOSTLY = 0.8
_WEIGHTS = {"correct": 0.4, "answer_language": 0.35, "reasoning_language": 0.2, "brevity": 0.05}


class LanguageTasks(ProblemTaskSet):
    kind = "language"

    def sample_rows(self) -> Iterable[Mapping[str, Any]]:
        return sample.problems()

    def problem(self, row: Fields, file: RawFile) -> Mapping[str, Any]:
        if (mgsm := _MGSM.fullmatch(file.path)) and "line" in row:  # line N is the same problem in every file
            question, tab, answer = row["line"].rpartition("\t")
            if not tab:
                raise UnusableFile("not a problem", "a line of MGSM is a question, a tab and the answer")
            row = {"question": question, "answer": answer, "language": mgsm[1], "group": f"mgsm {mgsm[2]}"}
        elif {"user", "analysis", "final"} <= row.keys():
            row = _from_multilingual_thinking(row)
        question = row.get("question", row.get("prompt", row.get("line")))
        if not isinstance(question, str) or not question.strip():
            raise UnusableFile("not a problem", "it has no `question`")
        named = str(row.get("language") or detect(question)).casefold()
        if (language := _CODES.get(named, re.split("[-_]", named)[0])) not in LANGUAGES:
            raise UnusableFile("another language", named)
        instructions = self.recipe.environment.instructions or _INSTRUCTIONS
        return {
            "prompt": [{"role": "system", "content": instructions}, {"role": "user", "content": question}],
            "reference": row.get("reference"),
            "group": row.get("group") or "",
            "marks": [language],
            "language": language,
            "answer": None if row.get("answer") in (None, "") else str(row["answer"]),
        }

    def baselines(self, task: ProblemTask) -> dict[str, str]:
        fields, given = task.fields, super().baselines(task)
        if CEILING not in given and fields.get("answer"):
            given[CEILING] = sample.reply("unworked", fields["language"], c=fields["answer"])
        return given

    def score(self, task: ProblemTask, completion: str) -> Score:
        fields = task.fields
        if fields.get("language") not in LANGUAGES:
            raise InputError(f"{task.id} is not a whole task: fields.language must be one of {', '.join(LANGUAGES)}.")
        question = task.prompt if isinstance(task.prompt, str) else task.prompt[-1]["content"]
        expected = None if fields.get("answer") is None else str(fields["answer"])
        parts, reason = judging.judge(completion, question, fields["language"], expected)
        reward, idle = self.weigh(parts), not any(parts.values())
        if self.recipe.environment.require_reasoning and not idle and not parts["reasoning_language"]:
            reward, reason = 0.0, f"no reasoning in {LANGUAGES[fields['language']]}"
        return Score(reward=reward, reason=reason, idle=idle, answer=completion, parts=parts, metrics=parts)


def language_domain(recipe: Recipe) -> Domain:
    return Domain("language", recipe, [LanguageTasks], _WEIGHTS, headline_metrics=tuple(_WEIGHTS))


def _from_multilingual_thinking(row: Fields) -> Fields:
    """Many of its rows reason in another language than the question's. Those are no reference for this reward."""
    question, reasoning, answer = (str(row[field] or "") for field in ("user", "analysis", "final"))
    language = detect(question)
    fits = language in LANGUAGES and all((share_in(text, language) or 0) >= _MOSTLY for text in (reasoning, answer))
    return {
        "question": question,
        "language": language,
        "reference": f"<think>{reasoning}</think>{answer}" if fits else None,
    }
