"""Settings that put any domain through the seven stages in seconds, and a sampler that follows a script."""

from hopperline.inference.sampler import Sample
from hopperline.rollout.runner import RolloutRunner

TINY = {
    "model.name": "random", "model.dtype": "float32", "benchmarks.max_tasks": 12, "rl_prompts.max_tasks": 40,
    "grpo.lora_rank": 0, "grpo.learning_rate": 1e-3, "grpo.temperature": 1, "grpo.max_steps": 3,
    "grpo.group_size": 4, "grpo.batch_size": 8, "grpo.micro_batch": 4, "grpo.max_prompt_tokens": 400,
    "grpo.warm.steps": 40, "grpo.warm.batch_size": 8, "grpo.warm.micro_batch": 8, "grpo.warm.learning_rate": 1e-2,
    "eval.forgetting_texts": 0, "eval.context_tokens": 512,
}  # fmt: skip


def scripted(domain, renderer, tasks, say, **options):
    """`say` gives the reply to a conversation so far, as text. Returns the groups, and each turn's requests."""
    turns = []

    def sample(requests):
        turns.append(requests)
        answers = [[*renderer.encode(say(renderer.decode(each.prompt))), renderer.end] for each in requests]
        return [Sample(ids, [-1.0] * len(ids)) for ids in answers]

    return RolloutRunner(sample, renderer, domain, 20, **options).play(tasks), turns
