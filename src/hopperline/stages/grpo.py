"""Stage 06: from the model `cpt`, optional SFT and then GRPO, on the training tasks."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING

from hopperline.console import log
from hopperline.domains.teacher.demonstrations import choose_tasks, with_demonstrations
from hopperline.errors import InputError, Terminated
from hopperline.inference.vllm_spec import server_spec
from hopperline.launchers.interface import run_with_restarts, save_on_sigterm
from hopperline.launchers.sampling import run_with_model
from hopperline.models.loading import ModelSource
from hopperline.records import FOR_VALIDATION, Demonstration, Rejected, Task
from hopperline.stages import Context, Counts, Stage
from hopperline.train.validation_slice import ValidationSplit, split_off_validation
from hopperline.workdir.files import read_rows, write_rows
from hopperline.workdir.layout import DEMONSTRATIONS, GRPO, PROMPTS, RL_PROMPTS, SET_ASIDE
from hopperline.workdir.receipts import CHECKPOINTS, STOP
from hopperline.workdir.seals import seal

if TYPE_CHECKING:
    from hopperline.train.job import Job


def _make_job(context: Context, name: str, start: str) -> "Job":
    from hopperline.train.job import Job

    recipe = context.recipe
    settings = recipe.grpo.sft_training if name == "warm" else recipe.grpo
    return Job(name, recipe, settings, ModelSource.of_run(recipe, context.workdir, start), context.out)


def _split_tasks(context: Context) -> tuple[ValidationSplit, list[Rejected]]:
    """The tasks that fit, and those set aside. A prompt is never truncated."""
    job, settings = _make_job(context, "grpo", "cpt"), context.recipe.grpo
    renderer, room = job.renderer(), job.context_tokens - settings.max_new_tokens
    tasks, set_aside = [], []
    for task in context.domain.read_tasks(context.workdir / RL_PROMPTS / PROMPTS):
        if (length := len(renderer.prompt(task.request).ids)) <= room:
            tasks.append(task)
        else:
            set_aside.append(Rejected(id=task.id, reason="prompt too long", detail=f"{length} tokens, over {room}"))
    if not tasks:
        raise InputError(
            f"None of the {len(set_aside)} training prompts fits in {room} tokens. Raise grpo.max_prompt_tokens, or "
            "lower rl_prompts.max_prompt_chars or grpo.max_new_tokens."
        )
    split = split_off_validation(tasks, settings.val_tasks, context.recipe.seed)
    if settings.val_tasks and not split.val:
        raise InputError(
            f"Of {len(tasks)} training tasks, none can be spared for validation. Add a source, or set "
            "grpo.val_tasks to 0."
        )
    return split, set_aside


def run(context: Context) -> Counts:
    split, set_aside = _split_tasks(context)
    withheld = [
        *(Rejected(id=task.id, reason=FOR_VALIDATION) for task in split.val),
        *(Rejected(id=task.id, reason="gives a validation answer away") for task in split.leaking),
    ]
    write_rows(context.out / SET_ASIDE, set_aside + withheld)
    if set_aside:
        log.warning("%d prompts are too long, and are listed in %s/set_aside.jsonl", len(set_aside), GRPO)
    context.domain.wait_until_ready()
    with save_on_sigterm(context.out):
        if sft_steps := context.recipe.grpo.warm.steps_for(len(split.train)):
            _run_sft(context, split.train)
        counts = _run_grpo(context, split, "warm" if sft_steps else "cpt")
    optional = {"val_tasks": len(split.val), "warm_steps": sft_steps}
    used = {name: count for name, count in optional.items() if count}
    return {"tasks": len(split.train), "set_aside": len(set_aside), **used, **counts}


def _run_sft(context: Context, tasks: list[Task]) -> None:
    """SFT uses the stage's checkpoint folder until its model is saved, and then clears it for GRPO."""
    from hopperline.train import grpo, sft

    recipe, job = context.recipe, _make_job(context, "warm", "cpt")
    if not job.model_path.is_dir():
        if grpo.has_begun(job):
            raise InputError(
                f"{job.model_path} is missing, and GRPO's checkpoints start from it. Restore it, or delete "
                f"{context.out} to start the stage again."
            )
        tasks = list(with_demonstrations(tasks, _demonstrations(context, job, tasks)))
        attempt = partial(context.launcher.run, partial(sft.train, job, tasks), recipe.grpo.workers)
        run_with_restarts(attempt, recipe.cluster.max_restarts, context.out)
    if not grpo.has_begun(job):
        job.checkpoints.clear()
    if (context.out / STOP).exists():  # the request to stop came during the last step
        raise Terminated


def _demonstrations(context: Context, job: "Job", tasks: list[Task]) -> Iterator[Demonstration]:
    """The teacher's, or else the model's own."""
    from hopperline.rollout.own_answers import OwnAnswers

    recipe, taught, own = context.recipe, context.workdir / RL_PROMPTS / DEMONSTRATIONS, context.out / DEMONSTRATIONS
    if taught.exists():
        return read_rows(taught, Demonstration)
    if context.domain.has_episodes or not (chosen := choose_tasks(tasks, recipe.grpo.warm.own_answers, recipe.seed)):
        return iter(())
    if not own.exists():
        work = OwnAnswers(recipe, job.start, chosen, job.context_tokens, context.out / CHECKPOINTS / "own_answers")
        attempt = partial(run_with_model, context.launcher, recipe, job.start, job.context_tokens, work)
        kept, counts = run_with_restarts(attempt, recipe.cluster.max_restarts, context.out)
        log.info("warm: %d of the model's own answers pass (%s)", len(kept), counts)
        write_rows(own, kept)
        seal(context.out, own, own.name)
    return read_rows(own, Demonstration)


def _run_grpo(context: Context, split: ValidationSplit, start: str) -> Counts:
    from hopperline.train import grpo

    recipe, job = context.recipe, _make_job(context, "grpo", start)

    def attempt() -> Counts:
        spec = server_spec(recipe, job.start, job.context_tokens, training=True)
        with context.launcher.serve(spec) if recipe.grpo.sampler == "server" else nullcontext() as server:
            work = partial(grpo.train, job, split, server.url if server else None)
            return context.launcher.run(work, recipe.grpo.workers, server)

    return run_with_restarts(attempt, recipe.cluster.max_restarts, context.out)


STAGE = Stage(
    GRPO,
    run,
    keys=("domain", "seed", "rewards", "environment", "model.dtype", "model.thinking", "grpo"),
    check=_split_tasks,
    gpus=lambda recipe: recipe.gpus_for(recipe.grpo.processes),
    scores=True,
    trains=True,
)
