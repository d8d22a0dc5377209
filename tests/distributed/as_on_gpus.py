"""The command line, with workers on CPUs that are allowed what GPUs are: FSDP2, and ZeRO-3 in bfloat16."""

import sys
from functools import partial

from hopperline.cli import main
from hopperline.launchers.interface import InProcess
from hopperline.launchers.on_ray import OnRay
from hopperline.recipe import Recipe


def with_allowances(work):
    import torch
    import transformers

    from cpu_fsdp import allow_fsdp2_on_cpus

    job = work.args[0]
    if job.settings.sharding == "fsdp2":
        allow_fsdp2_on_cpus()
    if job.name == "grpo" and job.recipe.grpo.sampler == "colocated" and job.start.has_recurrent_layers():
        from trl.generation import vllm_generation

        # As `server_spec` does for a CPU. TRL has no argument for them.
        vllm_generation.LLM = partial(vllm_generation.LLM, enable_chunked_prefill=False, enable_prefix_caching=False)
    transformers.training_args.is_torch_bf16_gpu_available = lambda: True
    torch.compiler.set_stance(force_backend="aot_eager")
    return work()


def allow(launcher):
    run = launcher.run

    def run_with_allowances(self, work, *arguments):
        is_training = getattr(work, "func", work).__name__ == "train"
        return run(self, partial(with_allowances, work) if is_training else work, *arguments)

    launcher.run = run_with_allowances


if __name__ == "__main__":
    allow(OnRay)
    allow(InProcess)
    Recipe._sharding_faults = lambda _: iter(())
    main(sys.argv[1:])
