"""How much training a recipe would do on the data that a work folder has so far."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from hopperline.domains.interface import Domain
from hopperline.endpoints import CHARS_A_TOKEN
from hopperline.recipe import Recipe
from hopperline.records import Task
from hopperline.train.validation_slice import split_off_validation
from hopperline.workdir.files import read_rows
from hopperline.workdir.layout import PROMPTS, RL_PROMPTS, read_documents
from hopperline.workdir.receipts import RECEIPT, read_receipt


@dataclass
class Workload:
    steps: dict[str, int] = field(default_factory=dict)
    """For each model that would be trained."""
    corpus_tokens: int = 0
    cpt_tokens: int = 0
    tasks: list[Task] = field(default_factory=list)
    val_tasks: int = 0


def count_workload(recipe: Recipe, domain: Domain, workdir: Path) -> Workload:
    """Stage 02 must have finished."""
    work, grpo = Workload(), recipe.grpo
    if domain.pretrains:
        documents = read_documents(workdir, domain.text_table("train"))
        work.corpus_tokens = sum(len(document.text) for document in documents) // CHARS_A_TOKEN
        cpt = recipe.cpt.scaled_to(work.corpus_tokens)
        work.steps["cpt"] = cpt.steps(math.ceil(work.corpus_tokens / cpt.block_tokens), cpt.batch_size)
        work.cpt_tokens = work.steps["cpt"] * cpt.batch_size * cpt.block_tokens
    if read_receipt(workdir / RL_PROMPTS / RECEIPT):
        split = split_off_validation(list(read_rows(workdir / RL_PROMPTS / PROMPTS, Task)), grpo.val_tasks, recipe.seed)
        work.tasks, work.val_tasks = split.train, len(split.val)
        if sft_steps := grpo.warm.steps_for(len(split.train)):
            work.steps["warm"] = sft_steps
        work.steps["grpo"] = grpo.steps(len(split.train), grpo.groups_per_step)
    return work
