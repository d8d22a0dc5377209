"""Stage 06: GRPO, from the model `cpt`, on the training tasks."""

from hopperline.artifacts.files import read_rows, write_rows
from hopperline.console import log
from hopperline.errors import InputError
from hopperline.records import Rejected, Task
from hopperline.stages.models import model_source
from hopperline.stages.rl_prompts import PROMPTS
from hopperline.stages.stage import CPT, GRPO, RL_PROMPTS, Context, Counts, Stage


def _tasks(context: Context) -> tuple[list[Task], list[Rejected]]:
    """The tasks that fit, and those set aside. A prompt is never truncated."""
    from hopperline.rollout.tokens import Codec

    settings, start = context.recipe.grpo, model_source(context, "cpt")
    codec = Codec(start.tokenizer())
    room = start.context_tokens(settings.max_prompt_tokens + settings.max_new_tokens) - settings.max_new_tokens
    tasks, set_aside = [], []
    for task in read_rows(context.workdir / RL_PROMPTS / PROMPTS, Task):
        if (length := len(codec.prompt(task.prompt).ids)) <= room:
            tasks.append(task)
        else:
            set_aside.append(Rejected(id=task.id, reason="prompt too long", detail=f"{length} tokens, over {room}"))
    if not tasks:
        raise InputError(
            f"None of the {len(set_aside)} training prompts fits in {room} tokens. Raise grpo.max_prompt_tokens, or "
            "lower rl_prompts.max_prompt_chars or grpo.max_new_tokens."
        )
    return tasks, set_aside


def check(context: Context) -> None:
    _tasks(context)


def run(context: Context) -> Counts:
    from hopperline.train import grpo
    from hopperline.train.job import Job

    tasks, set_aside = _tasks(context)
    write_rows(context.out / "set_aside.jsonl", set_aside)
    if set_aside:
        log.warning("%d prompts are too long, and are listed in %s/set_aside.jsonl", len(set_aside), GRPO)
    job = Job("grpo", context.recipe, context.recipe.grpo, model_source(context, "cpt"), context.out)
    return {"tasks": len(tasks), "set_aside": len(set_aside), **grpo.train(job, context.domain, tasks)}


STAGE = Stage(
    GRPO,
    run,
    keys=("domain", "seed", "rewards", "model.dtype", "grpo"),
    reads={CPT: ("model/",), RL_PROMPTS: (PROMPTS,)},
    check=check,
    scores=True,
    loads_model=True,
    trains=True,
)
