"""`hopperline assess`: what the estate offers, how good today's models are on it, and whether to train."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hopperline.commands.assess.cost import estimate_gpu_hours
from hopperline.commands.assess.ranking import name_models, rank_models
from hopperline.console import log
from hopperline.domains.interface import Domain, Split
from hopperline.errors import TooLittleCode
from hopperline.evaluate import power
from hopperline.evaluate.verdicts import PASS
from hopperline.pipeline import STAGES
from hopperline.pipeline.runner import Pipeline
from hopperline.recipe import Recipe
from hopperline.records import Dropped, Surveyed
from hopperline.report.page import write_page
from hopperline.stages import benchmarks, evaluation
from hopperline.workdir.files import read_rows, write_json
from hopperline.workdir.layout import DATA_PREP, REPORT, REPORT_NO_CODE, RL_PROMPTS
from hopperline.workdir.receipts import RECEIPT, read_receipt

ASSESSMENT = "assessment.json"
_GOOD_ENOUGH = 0.9
_FEWEST_TRAINING_TASKS = 200


def assess(recipe: Recipe, domain: Domain, workdir: Path, models: Sequence[str]) -> dict[str, Any]:
    """The four stages that need no GPU are run as `run` would, so that a later run finds them finished."""
    others = name_models(recipe, models)
    has_tasks = True
    try:
        stages = [each for each in STAGES if not each.trains and each is not evaluation.STAGE]
        Pipeline(recipe, domain, workdir).run(stages)
    except TooLittleCode as error:
        log.warning("%s", error)
        has_tasks = False
    programs = _survey(domain, workdir)
    clusters = power.held_out_clusters(domain, workdir)
    prompts = read_receipt(workdir / RL_PROMPTS / RECEIPT) if has_tasks else None
    found: dict[str, Any] = {
        "programs": [each.model_dump() for each in programs],
        "missing": dict(sum((Counter(each.missing) for each in programs), Counter[str]()).most_common()),
        "duplicates": sum(
            "duplicate" in row.reason for row in read_rows(workdir / DATA_PREP / "dropped.jsonl", Dropped)
        ),
        "training_tasks": prompts.counts["prompts"] if prompts else 0,
        "held_out_tasks": sum(map(sum, clusters)),
        "held_out_origins": sum(map(len, clusters)),
        "smallest_detectable_gain": power.smallest_detectable_gain(clusters),
        "gpu_hours": estimate_gpu_hours(recipe, domain, workdir),
        "models": rank_models(recipe, domain, workdir, others) if clusters else {},
    }
    found["advice"] = _advise(recipe, workdir, found, programs, clusters)
    write_json(workdir / ASSESSMENT, found)
    for name, with_code in ((REPORT, True), (REPORT_NO_CODE, False)):
        title = workdir.name if with_code else "Assessment"
        write_page(workdir / name, "assessment.html.jinja", title=title, with_code=with_code, found=found)
    return found


def _survey(domain: Domain, workdir: Path) -> list[Surveyed]:
    """The stages have mined both sides, so this finds their work in the cache."""
    recipe, found = domain.recipe, dict[tuple[str, str], Surveyed]()
    for split in (
        Split("train", workdir, recipe.rl_prompts, recipe.rl_prompts.kinds),
        Split("val", workdir, recipe.benchmarks, recipe.benchmarks.suites),
    ):
        found |= {(row.source, row.path): row for each in domain.task_sets.values() for row in each.survey(split)}
    return [found[key] for key in sorted(found)]


def _advise(
    recipe: Recipe, workdir: Path, found: dict[str, Any], programs: Sequence[Surveyed], clusters: power.Clusters
) -> str:
    name = next(iter(found["models"]), "")
    best = found["models"].get(name, {})
    is_enough = power.could_show_a_gain(clusters)
    if is_enough and (best.get(PASS) or 0) >= _GOOD_ENOUGH:
        return f"Don't train: {name} already passes {best[PASS]:.0%} of the held-out tasks."
    if not is_enough:
        return _ask_for_more(recipe, workdir, found, programs, clusters)
    if (tasks := found["training_tasks"]) < _FEWEST_TRAINING_TASKS:
        return f"Add code: {tasks} training tasks are too few to learn from, and {_FEWEST_TRAINING_TASKS} is the least."
    rival = f", over the {best[PASS]:.0%} that {name} passes today" if best.get(PASS) is not None else ""
    return (
        f"It is worth a run: there are {tasks:,} tasks to train on, and a gain of "
        f"{100 * found['smallest_detectable_gain']:.0f} points or more would show{rival}."
    )


def _ask_for_more(
    recipe: Recipe, workdir: Path, found: dict[str, Any], programs: Sequence[Surveyed], clusters: power.Clusters
) -> str:
    held_out, goal = power.programs_needed(clusters), f"To show {100 * power.WORTH_SHOWING:.0f} points"
    if not programs:
        return f"Add problems: no gain could be shown. {goal}, about {held_out:,} groups of them must be held out."
    uncapped = [[1] * each.testable for each in programs if each.held_out and each.testable]  # a task for each part
    if benchmarks.over_the_cap(workdir) and power.could_show_a_gain(uncapped):
        return "Raise benchmarks.max_tasks: with so few held-out tasks, no gain could be shown."
    giving = len(clusters) / sum(each.held_out for each in programs) or 0.5
    wanted, data = held_out / giving, recipe.data
    estate = math.ceil(3 * wanted if wanted <= data.min_held_out else wanted / data.val_fraction)
    lines = estate * sum(each.lines for each in programs) / len(programs)
    missing = f" Start with {len(found['missing'])} files that your programs include." if found["missing"] else ""
    return (
        f"Add code: no gain could be shown on {len(programs)} programs. {goal} would take about {estate:,} programs "
        f"like these, or {float(f'{lines:.2g}'):,.0f} lines.{missing}"
    )
