"""Loads models from a folder or the Hub. Importing this imports no torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from hopperline.errors import InputError
from hopperline.recipe import Recipe
from hopperline.recipe.architecture import RANDOM_MODEL
from hopperline.workdir.layout import MODELS


@dataclass(frozen=True)
class ModelSource:
    name: str
    revision: str = "main"

    @classmethod
    def named(cls, name: str, revision: str = "main") -> Self:
        """A folder's path is made absolute, since Ray's workers start in other folders."""
        folder = Path(name).expanduser()
        return cls(str(folder.absolute() if folder.is_dir() else folder), revision)

    @classmethod
    def of_run(cls, recipe: Recipe, workdir: Path, name: str) -> Self:
        if name == "base" and recipe.model.name != RANDOM_MODEL:
            return cls.named(recipe.model.name, recipe.model.revision)
        return cls(str(workdir / MODELS[name]))

    def config(self) -> Any:
        """Of a model that also sees or hears, only the part for text is loaded, trained and saved."""
        return self._published_config().get_text_config()

    @property
    def is_multimodal(self) -> bool:
        return (published := self._published_config()).get_text_config() is not published

    def _published_config(self) -> Any:
        with self._loading() as transformers:
            return transformers.AutoConfig.from_pretrained(self.name, revision=self.revision)

    def tokenizer(self) -> Any:
        with self._loading() as transformers:
            tokenizer = transformers.AutoTokenizer.from_pretrained(self.name, revision=self.revision)
        if tokenizer.eos_token_id is None:
            raise InputError(f"The tokenizer of {self.name} has no end-of-text token. Choose another model.name.")
        return tokenizer

    def end_tokens(self) -> list[int]:
        """A model may end a turn, a gap and a document each with a token of its own. Its tokenizer names only one."""
        with self._loading() as transformers:
            try:
                named = transformers.GenerationConfig.from_pretrained(self.name, revision=self.revision).eos_token_id
            except OSError:  # the file is optional
                return []
        return named if isinstance(named, list) else [] if named is None else [named]

    def weights(self, dtype: str) -> Any:
        with self._loading() as transformers:
            options: dict[str, Any] = {"revision": self.revision, "dtype": dtype}
            if self.is_multimodal:
                options |= {"config": self.config(), "key_mapping": {r"^model\.language_model\.": "model."}}
            if self.is_mxfp4():
                options["quantization_config"] = transformers.Mxfp4Config(dequantize=True)
            verbosity = transformers.logging.get_verbosity()
            if self.is_multimodal:  # or it lists each weight that is left out
                transformers.logging.set_verbosity_error()
            model, loaded = transformers.AutoModelForCausalLM.from_pretrained(
                self.name, output_loading_info=True, **options
            )
            transformers.logging.set_verbosity(verbosity)
        if missing := sorted(loaded["missing_keys"]):  # transformers fills them with random numbers
            raise InputError(
                f"The model {self.name} lacks {len(missing)} of its weights, such as {missing[0]}. Fetch it again, or "
                "if a stage wrote it, run that stage again with --force."
            )
        return model

    def has_recurrent_layers(self) -> bool:
        from hopperline.models.attention import recurrent_layers

        return bool(recurrent_layers(self.config()))

    def is_mxfp4(self) -> bool:
        """gpt-oss's experts come in 4 bits, in which they cannot be trained."""
        return getattr(self.config(), "quantization_config", {}).get("quant_method") == "mxfp4"

    def context_tokens(self, wanted: int) -> int:
        """`wanted`, or the model's own context if that is shorter."""
        return min(wanted, getattr(self.config(), "max_position_embeddings", wanted))

    @contextmanager
    def _loading(self) -> Iterator[Any]:
        import transformers

        transformers.logging.disable_progress_bar()
        try:
            yield transformers
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"Cannot load the model {self.name}: {cause}\nmodel.name must be a folder, or a model on the Hub. A "
                "gated model needs HF_TOKEN."
            ) from None


def device() -> Any:
    import torch

    return torch.device("cuda" if torch.cuda.is_available() else "cpu")
