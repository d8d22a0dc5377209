"""The keys of stage 07."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hopperline.recipe.table import OPERATIONAL, Count, Fraction, Positive, Table


class Eval(Table):
    context_tokens: Annotated[int, Field(ge=16)] = 4096
    max_new_tokens: Positive = 512
    perplexity_windows: Count = 0
    batch_size: Positive = 8
    sampler: Literal["transformers", "server"] = "transformers"
    tensor_parallel: Positive = 1
    vllm_memory: Annotated[Fraction, OPERATIONAL] = 0.85

    @model_validator(mode="after")
    def _sampler_fits(self) -> Self:
        if self.sampler == "transformers" and self.tensor_parallel > 1:
            raise ValueError('eval.tensor_parallel needs vLLM. Set eval.sampler to "server"')
        return self
