"""The keys of stage 07."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from hopperline.recipe.table import OPERATIONAL, Count, Fraction, Name, Positive, Rate, Table

_TAKEN = ("base", "cpt", "warm", "grpo", "empty", "random", "reference")


class OtherModel(Table):
    """A model that joins the comparison."""

    name: Name
    model: Name
    revision: Name = "main"
    url: str = ""
    chat: bool = False
    key_variable: str = ""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        """No message here repeats `url` or `key_variable`, since either may hold a key by mistake."""
        if self.name in _TAKEN or not re.fullmatch(r"\w[\w.-]{0,39}", self.name):
            raise ValueError(
                f"eval.models: the name {self.name!r} must be up to 40 letters, digits, dots or dashes, and none of "
                + ", ".join(_TAKEN)
            )
        where = f"eval.models, {self.name}:"
        if not self.url and (self.chat or self.key_variable):
            raise ValueError(f"{where} chat and key_variable are for an endpoint. Add its url")
        check_endpoint(f"{where} ", self.url, self.key_variable)
        return self


def check_endpoint(where: str, url: str, key_variable: str) -> None:
    if url and not _is_plain_url(url):
        raise ValueError(
            f"{where}url must be like https://host/v1, with no password or query. A key goes in the environment "
            "variable that key_variable names"
        )
    if key_variable and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", key_variable):
        raise ValueError(f"{where}key_variable is the name of an environment variable, in capitals, not the key")


def _is_plain_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return (
            parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and not set(url) & {*"@?# "}
        )
    except ValueError:
        return False


class Eval(Table):
    context_tokens: Annotated[int, Field(ge=16)] = 4096
    max_new_tokens: Positive = 512
    reasoning_tokens: Annotated[Count, OPERATIONAL] = 8192
    perplexity_windows: Count = 0
    forgetting_texts: Count = 12
    middle_tasks: Count = 50
    cpt_tasks: bool = True
    warm_tasks: bool = True
    samples: Count = 0
    temperature: Rate = 0.8
    models: list[OtherModel] = []
    batch_size: Positive = 8
    sampler: Literal["transformers", "server"] = "transformers"
    tensor_parallel: Positive = 1
    vllm_memory: Annotated[Fraction, OPERATIONAL] = 0.85

    @model_validator(mode="after")
    def _sampler_fits(self) -> Self:
        if self.sampler == "transformers" and self.tensor_parallel > 1:
            raise ValueError('eval.tensor_parallel needs vLLM. Set eval.sampler to "server"')
        if len({other.name for other in self.models}) < len(self.models):
            raise ValueError("two of eval.models have the same name. Rename one")
        return self
