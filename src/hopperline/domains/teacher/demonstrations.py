"""Answers to training tasks that passed, with their reasoning, for SFT to show in place of the references."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from hopperline.domains.answers import with_reasoning
from hopperline.domains.interface import Domain
from hopperline.endpoints import Reply
from hopperline.records import Demonstration, Message, Score, Task, seeded_uniform

Ask = Callable[[Sequence[list[Message]]], list[Reply]]


def choose_tasks(tasks: Iterable[Task], most: int, seed: int) -> list[Task]:
    """Only conversations: a gap or a text to continue leaves no place to reason."""
    asked = (task for task in tasks if isinstance(task.prompt, list))
    return sorted(asked, key=lambda task: seeded_uniform(seed, "demonstration", task.id))[:most]


def collect(domain: Domain, tasks: Sequence[Task], ask: Ask) -> tuple[list[Demonstration], dict[str, int]]:
    """An answer that does not compile gets the compiler's message, and a second try."""
    kept: list[Demonstration] = []
    counts = Counter(tasks=len(tasks))
    waiting = [(task, task.prompt) for task in tasks if isinstance(task.prompt, list)]
    for name in ("first_try", "second_try"):
        replies = ask([messages for _, messages in waiting])
        scores = domain.score_all((task for task, _ in waiting), (reply.text for reply in replies))
        tried, waiting = list(zip(waiting, replies, scores, strict=True)), []
        for (task, messages), reply, score in tried:
            if reply.cut_off:
                counts["cut_off"] += 1
            elif _is_right(score):
                counts[name] += 1
                kept.append(
                    Demonstration(id=task.id, prompt=messages, answer=with_reasoning(reply.reasoning, reply.text))
                )
            elif score.metrics.get("compile_rate") == 0:
                said: Message = {"role": "user", "content": f"That {score.reason}\nShow the corrected code."}
                waiting.append((task, [*messages, {"role": "assistant", "content": reply.text}, said]))
    return kept, dict(counts)


def _is_right(score: Score) -> bool:
    return score.reward >= 1 if score.passed is None else score.passed


def with_demonstrations(tasks: Iterable[Task], found: Iterable[Demonstration]) -> Iterator[Task]:
    """Each task as SFT is to show it. One that is not among `tasks` is held back, and so is its demonstration."""
    by_task = defaultdict(list)
    for each in found:
        by_task[each.id].append(each)
    for task in tasks:
        shown = (task.model_copy(update={"prompt": it.prompt, "shown": it.answer}) for it in by_task[task.id][:1])
        yield next(shown, task)
