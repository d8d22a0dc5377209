"""Whether each stage is skipped, continued or replaced."""

from collections.abc import Sequence

from hopperline.errors import unknown
from hopperline.stages import Stage, benchmarks, collect, cpt, data_prep, evaluation, grpo, rl_prompts

STAGES = tuple(module.STAGE for module in (collect, data_prep, benchmarks, cpt, rl_prompts, grpo, evaluation))
BY_FOLDER = {stage.folder: stage for stage in STAGES}


def choose_stages(names: Sequence[str]) -> list[Stage]:
    """A stage goes by its name or its folder's. They run in the pipeline's order."""
    names = [name.rstrip("/") for name in names]
    for name in names:
        if name not in BY_FOLDER and name not in (known := [stage.name for stage in STAGES]):
            raise unknown("stage", name, known)
    return [stage for stage in STAGES if not names or stage.name in names or stage.folder in names]
