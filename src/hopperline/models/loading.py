"""Loads models from a folder or the Hub."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from hopperline.errors import InputError


@dataclass(frozen=True)
class ModelSource:
    name: str
    revision: str = "main"

    def config(self) -> Any:
        with self._loading():
            return AutoConfig.from_pretrained(self.name, revision=self.revision)

    def tokenizer(self) -> Any:
        with self._loading():
            tokenizer = AutoTokenizer.from_pretrained(self.name, revision=self.revision)
        if tokenizer.eos_token_id is None:
            raise InputError(f"The tokenizer of {self.name} has no end-of-text token. Choose another model.name.")
        return tokenizer

    def weights(self, dtype: str) -> Any:
        with self._loading():
            options = {"revision": self.revision, "dtype": getattr(torch, dtype)}
            # gpt-oss's experts come in 4 bits, in which they cannot be trained.
            if getattr(self.config(), "quantization_config", {}).get("quant_method") == "mxfp4":
                options["quantization_config"] = transformers.Mxfp4Config(dequantize=True)
            return AutoModelForCausalLM.from_pretrained(self.name, **options)

    def context_tokens(self, wanted: int) -> int:
        """`wanted`, or the model's own context if that is shorter."""
        return min(wanted, getattr(self.config().get_text_config(), "max_position_embeddings", wanted))

    @contextmanager
    def _loading(self) -> Iterator[None]:
        transformers.logging.disable_progress_bar()
        try:
            yield
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"Cannot load the model {self.name}: {cause}\nmodel.name must be a folder, or a model on the Hub. A "
                "gated model needs HF_TOKEN."
            ) from None


def device() -> Any:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")
