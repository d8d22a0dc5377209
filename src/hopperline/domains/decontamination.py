"""Decontamination: finds the tasks that one side of the split would give away to the other."""

from collections.abc import Iterable
from pathlib import Path

from hopperline.data.decontamination import AnswerIndex, find_overlaps, text_digest
from hopperline.domains.interface import Domain
from hopperline.records import Task
from hopperline.workdir.layout import read_documents, suite_files


def find_contaminated(domain: Domain, workdir: Path, tasks: Iterable[Task], side: str) -> set[str]:
    """The ids of the tasks whose answer overlaps a document of that side."""
    if domain.corpus is None:
        return set()
    texts = domain.corpus.normalized_views(read_documents(workdir, side), list(read_documents(workdir, "includes")))
    answers = ((task.id, lines) for task in tasks for lines in domain.task_set(task).answer_views(task))
    return find_overlaps(answers, texts)


def find_benchmark_leaks(domain: Domain, workdir: Path, tasks: Iterable[Task]) -> set[str]:
    """The ids of the tasks that ask what a benchmark asks, or hold its answer in their prompt or their own answer."""
    questions, answers = set(), AnswerIndex()
    for task in (task for path in suite_files(workdir).values() for task in domain.read_tasks(path)):
        questions.add(_question(domain, task))
        for lines in domain.task_set(task).answer_views(task):
            answers.add(task.id, lines)
    return {
        task.id
        for task in tasks
        if _question(domain, task) in questions
        or any(map(answers.found_in, domain.task_set(task).training_views(task)))
    }


def find_repeats(domain: Domain, tasks: Iterable[Task]) -> set[str]:
    """One gap can serve several suites, and a grammar can repeat itself. To train on, each counts once."""
    firsts: dict[str | bytes, str] = {}
    return {task.id for task in tasks if firsts.setdefault(domain.task_set(task).identity(task), task.id) != task.id}


def find_recurring(domain: Domain, workdir: Path, tasks: Iterable[Task]) -> set[str]:
    """The ids of the tasks whose answer the training side holds with other names and literals."""
    skeletons = {task.id: skeleton for task in tasks if (skeleton := domain.task_set(task).skeleton(task))}
    if domain.corpus is None or not (wanted := set(skeletons.values())):
        return set()
    found = {
        each for document in read_documents(workdir, "train") for each in domain.corpus.skeletons(document) & wanted
    }
    return {id for id, skeleton in skeletons.items() if skeleton in found}


def _question(domain: Domain, task: Task) -> bytes:
    return text_digest(domain.task_set(task).question(task))
