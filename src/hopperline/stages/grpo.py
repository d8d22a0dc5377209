"""Stage 06: GRPO, from the model `cpt`, on the training tasks."""

from contextlib import nullcontext
from functools import partial

from hopperline.artifacts.files import read_rows, write_rows
from hopperline.console import log
from hopperline.errors import InputError
from hopperline.records import Rejected, Task
from hopperline.stages.models import model_source
from hopperline.stages.rl_prompts import PROMPTS
from hopperline.stages.stage import CPT, GRPO, RL_PROMPTS, Context, Counts, Stage
from hopperline.stages.workers import restarting, stopping_gently


def _context_tokens(context: Context) -> int:
    settings = context.recipe.grpo
    return model_source(context, "cpt").context_tokens(settings.max_prompt_tokens + settings.max_new_tokens)


def _tasks(context: Context) -> tuple[list[Task], list[Rejected]]:
    """The tasks that fit, and those set aside. A prompt is never truncated."""
    from hopperline.rollout.tokens import Codec

    codec = Codec(model_source(context, "cpt").tokenizer())
    room = _context_tokens(context) - context.recipe.grpo.max_new_tokens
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
    from hopperline.rollout.vllm_server import server_spec
    from hopperline.train import grpo
    from hopperline.train.job import Job

    tasks, set_aside = _tasks(context)
    write_rows(context.out / "set_aside.jsonl", set_aside)
    if set_aside:
        log.warning("%d prompts are too long, and are listed in %s/set_aside.jsonl", len(set_aside), GRPO)
    recipe, start = context.recipe, model_source(context, "cpt")
    job, longest = Job("grpo", recipe, recipe.grpo, start, context.out), _context_tokens(context)

    def attempt() -> Counts:
        spec = server_spec(recipe, start, longest, training=True)
        with context.launcher.serve(spec) if recipe.grpo.sampler == "server" else nullcontext() as server:
            work = partial(grpo.train, job, tasks, longest, server.url if server else None)
            return context.launcher.run(work, recipe.grpo.workers, server)

    with stopping_gently(context.out):
        counts = restarting(attempt, recipe.cluster.max_restarts, context.out)
    return {"tasks": len(tasks), "set_aside": len(set_aside), **counts}


STAGE = Stage(
    GRPO,
    run,
    keys=("domain", "seed", "rewards", "model.dtype", "grpo"),
    reads={CPT: ("model/",), RL_PROMPTS: (PROMPTS,)},
    check=check,
    scores=True,
    trains=True,
)
