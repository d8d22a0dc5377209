"""The seven stages, in order. Importing them imports no torch."""

from hopperline.stages import benchmarks, collect, cpt, data_prep, evaluation, grpo, rl_prompts

STAGES = tuple(module.STAGE for module in (collect, data_prep, benchmarks, cpt, rl_prompts, grpo, evaluation))
