"""Stage 06: from the model `cpt`, an optional warm start and then GRPO, on the training tasks."""

from contextlib import nullcontext
from functools import partial

from hopperline.console import log
from hopperline.errors import InputError, Terminated
from hopperline.launchers.interface import run_with_restarts, save_on_sigterm
from hopperline.models.of_run import model_source
from hopperline.records import Rejected, Task
from hopperline.stages import CPT, GRPO, RL_PROMPTS, Context, Counts, Stage
from hopperline.stages.rl_prompts import PROMPTS
from hopperline.train.validation_slice import ValidationSplit, split_off_validation
from hopperline.workdir.files import read_rows, write_rows
from hopperline.workdir.receipts import STOP


def _context_tokens(context: Context) -> int:
    settings = context.recipe.grpo
    return model_source(context, "cpt").context_tokens(settings.max_prompt_tokens + settings.max_new_tokens)


def _tasks(context: Context) -> tuple[list[Task], list[Rejected]]:
    """The tasks that fit, and those set aside. A prompt is never truncated."""
    from hopperline.renderers.chat import Renderer

    renderer = Renderer(model_source(context, "cpt").tokenizer(), context.recipe.model.thinking)
    room = _context_tokens(context) - context.recipe.grpo.max_new_tokens
    tasks, set_aside = [], []
    for task in read_rows(context.workdir / RL_PROMPTS / PROMPTS, Task):
        if (length := len(renderer.prompt(task.prompt).ids)) <= room:
            tasks.append(task)
        else:
            set_aside.append(Rejected(id=task.id, reason="prompt too long", detail=f"{length} tokens, over {room}"))
    if not tasks:
        raise InputError(
            f"None of the {len(set_aside)} training prompts fits in {room} tokens. Raise grpo.max_prompt_tokens, or "
            "lower rl_prompts.max_prompt_chars or grpo.max_new_tokens."
        )
    return tasks, set_aside


def _sides(context: Context, tasks: list[Task]) -> ValidationSplit:
    wanted = context.recipe.grpo.val_tasks
    sides = split_off_validation(tasks, wanted, context.recipe.seed)
    if wanted and not sides.val:
        raise InputError(
            f"Of {len(tasks)} training tasks, none can be spared for validation. Add a source, or set "
            "grpo.val_tasks to 0."
        )
    return sides


def check(context: Context) -> None:
    _sides(context, _tasks(context)[0])


def run(context: Context) -> Counts:
    tasks, set_aside = _tasks(context)
    sides = _sides(context, tasks)
    withheld = [
        *(Rejected(id=task.id, reason="for validation") for task in sides.val),
        *(Rejected(id=task.id, reason="gives a validation answer away") for task in sides.leaking),
    ]
    write_rows(context.out / "set_aside.jsonl", set_aside + withheld)
    if set_aside:
        log.warning("%d prompts are too long, and are listed in %s/set_aside.jsonl", len(set_aside), GRPO)
    context.domain.wait_until_ready()
    with save_on_sigterm(context.out):
        if warm_steps := context.recipe.grpo.warm.steps:
            _sft(context, sides.train)
        counts = _grpo(context, sides, "warm" if warm_steps else "cpt")
    optional = {"val_tasks": len(sides.val), "warm_steps": warm_steps}
    used = {name: count for name, count in optional.items() if count}
    return {"tasks": len(sides.train), "set_aside": len(set_aside), **used, **counts}


def _sft(context: Context, tasks: list[Task]) -> None:
    """It has the stage's checkpoints to itself until its model is saved."""
    from hopperline.train import grpo, sft
    from hopperline.train.job import Job

    recipe = context.recipe
    job = Job("warm", recipe, recipe.grpo.sft_training, model_source(context, "cpt"), context.out)
    if not job.model_path.is_dir():
        if grpo.has_begun(job):
            raise InputError(
                f"{job.model_path} is missing, and GRPO's checkpoints start from it. Restore it, or delete "
                f"{context.out} to start the stage again."
            )
        work = partial(sft.train, job, tasks, _context_tokens(context))
        run_with_restarts(
            partial(context.launcher.run, work, recipe.grpo.workers), recipe.cluster.max_restarts, context.out
        )
    if not grpo.has_begun(job):
        job.checkpoints.clear()
    if (context.out / STOP).exists():  # it came during the last step
        raise Terminated


def _grpo(context: Context, sides: ValidationSplit, start_name: str) -> Counts:
    from hopperline.inference.vllm_server import server_spec
    from hopperline.train import grpo
    from hopperline.train.job import Job

    recipe, start = context.recipe, model_source(context, start_name)
    job, longest = Job("grpo", recipe, recipe.grpo, start, context.out), _context_tokens(context)

    def attempt() -> Counts:
        spec = server_spec(recipe, start, longest, training=True)
        with context.launcher.serve(spec) if recipe.grpo.sampler == "server" else nullcontext() as server:
            work = partial(grpo.train, job, sides, longest, server.url if server else None)
            return context.launcher.run(work, recipe.grpo.workers, server)

    return run_with_restarts(attempt, recipe.cluster.max_restarts, context.out)


STAGE = Stage(
    GRPO,
    run,
    keys=("domain", "seed", "rewards", "environment", "model.dtype", "model.thinking", "grpo"),
    reads={CPT: ("model/",), RL_PROMPTS: (PROMPTS,)},
    check=check,
    scores=True,
    trains=True,
)
