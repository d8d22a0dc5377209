"""`hopperline play`: a model plays held-out tasks, a turn at a time."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import cast

from rich.text import Text

from hopperline.console import printable
from hopperline.domains.interface import Domain, EnvTaskSet
from hopperline.errors import InputError, unknown
from hopperline.models.loading import ModelSource, device
from hopperline.pipeline import choose_stages
from hopperline.pipeline.packages import require_packages
from hopperline.pipeline.runner import Pipeline
from hopperline.recipe import Recipe
from hopperline.recipe.architecture import RANDOM_MODEL
from hopperline.records import Task, seeded_uniform, split_replies
from hopperline.renderers import load_renderer
from hopperline.rollout.runner import RolloutRunner
from hopperline.workdir.layout import BENCHMARKS, GRPO, MODELS
from hopperline.workdir.receipts import RECEIPT, read_receipt
from hopperline.workdir.status import model_names

_RECORDED = ("domain", "seed", "rewards", "model", "environment", "eval.max_new_tokens", "eval.context_tokens")


def settings_of_run(workdir: Path) -> list[str]:
    """What a run's receipts say of its game and its model, as overrides."""
    receipts = [receipt for path in sorted(workdir.glob(f"0*/{RECEIPT}")) if (receipt := read_receipt(path))]
    if not receipts:
        raise InputError(f"{workdir} holds no run. Pass the folder that `hopperline run` was given as --workdir.")
    wanted = Recipe().settings(*_RECORDED)
    found = {key: value for receipt in receipts for key, value in receipt.settings.items() if key in wanted}
    found |= {f"rewards.{part}": weight for part, weight in found.pop("rewards", {}).items()}
    return [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in found.items()]


def play_games(recipe: Recipe, domain: Domain, workdir: Path | None, model: str | None, games: int) -> Iterator[Text]:
    """`model` is one of the run's, by default its last, or else a folder or a model on the Hub."""
    if not domain.has_episodes:
        raise InputError(f"The domain {domain.name} has no game to play. Its answers are in 07-eval/report.html.")
    require_packages(Recipe(), ["eval"])
    from hopperline.inference.local_sampler import LocalSampler

    tasks = sorted(_held_out(recipe, domain, workdir), key=lambda task: seeded_uniform(recipe.seed, "play", task.id))
    names = _finished_models(workdir) if workdir else []
    if workdir and (model is None or model in names):
        source = ModelSource.of_run(recipe, workdir, model := model or names[-1])
    elif (model := model or recipe.model.name) == RANDOM_MODEL or model in MODELS:
        raise unknown("finished model", model, names) if names else InputError(f"The model {model} needs --workdir.")
    else:
        source = ModelSource.named(model, recipe.model.revision if model == recipe.model.name else "main")
    domain.wait_until_ready()
    sampler = LocalSampler(source.weights(recipe.model.precision).to(device()), 1)
    renderer = load_renderer(source, recipe.model.thinking)
    room = source.context_tokens(recipe.eval.context_tokens)
    runner = RolloutRunner(sampler.sample, renderer, domain, recipe.eval.max_new_tokens, context_tokens=room)
    for task in tasks[:games]:
        yield Text(printable(f"{model} plays {task.id}"), style="bold")
        yield from _turns(domain, task, split_replies(runner.play([task])[0].trajectories[0].text))


def _finished_models(workdir: Path) -> list[str]:
    return [name for name in model_names(workdir) if name != "grpo" or (workdir / GRPO / RECEIPT).exists()]


def _held_out(recipe: Recipe, domain: Domain, workdir: Path | None) -> list[Task]:
    with tempfile.TemporaryDirectory(prefix="hopperline-") as scratch:
        if workdir is None:
            Pipeline(recipe, domain, Path(scratch)).run(choose_stages(["collect", "data-prep", "benchmarks"]))
        return list(domain.read_tasks((workdir or Path(scratch)) / BENCHMARKS / f"{domain.suites[0]}.jsonl"))


def _turns(domain: Domain, task: Task, replies: Sequence[str]) -> Iterator[Text]:
    tasks = cast(EnvTaskSet[Task], domain.task_set(task))
    with closing(tasks.make_env(task)) as episode:
        if opening := episode.begin():
            yield Text(printable(opening), style="dim")
        for reply in replies:
            response = episode.step(reply)
            yield tasks.draw(printable(reply), response and printable(response), episode.score())
            if response is None:
                break
        score = episode.score()
    yield Text(printable(f"{score.reason}{'. ' if score.reason else ''}Reward {score.reward:.2f}\n"))
