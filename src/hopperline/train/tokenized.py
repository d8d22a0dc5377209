"""CPT's corpus as blocks of tokens in the work folder's cache: made once, with no GPU, and mapped by every worker."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import datasets
import pyarrow as pa

from hopperline import __version__
from hopperline.console import log
from hopperline.domains.interface import Domain
from hopperline.models.files import base_digest
from hopperline.models.loading import ModelSource
from hopperline.recipe import Recipe
from hopperline.records import digest
from hopperline.renderers import load_renderer
from hopperline.train.packing import Packed, pack
from hopperline.workdir.files import atomic_file, sha256
from hopperline.workdir.journal import Journal
from hopperline.workdir.layout import CACHE, DATA_PREP, read_documents

_INDEX = "index.jsonl"


@dataclass(frozen=True)
class CorpusSize:
    tokens: int
    """In blocks of `cpt.block_tokens`. A small corpus is then packed again into shorter ones."""
    packed_tokens: int
    fim_documents: int


@dataclass(frozen=True)
class TokenizedCorpus:
    recipe: Recipe
    base: ModelSource
    workdir: Path
    tables: dict[str, str]
    """The table of stage 02 for each side, `train` and `val`."""

    @classmethod
    def of_run(cls, recipe: Recipe, domain: Domain, workdir: Path) -> Self:
        tables = {side: domain.text_table(side) for side in ("train", "val")}
        return cls(recipe, ModelSource.of_run(recipe, workdir, "base"), workdir, tables)

    @property
    def _folder(self) -> Path:
        return self.workdir / CACHE / "tokens"

    def blocks(self, side: str) -> Any:
        return datasets.Dataset.from_file(str(self._folder / f"{side}.arrow"))

    def find(self) -> CorpusSize | None:
        """None unless the blocks are whole, and were made from these documents, with this tokenizer and recipe."""
        index = Journal(self._folder / _INDEX).rows
        saved = index.get(self._key()) if index else None  # the key reads the whole corpus
        return CorpusSize(**saved["size"]) if saved and saved["files"] == self._checksums() else None

    def build(self) -> CorpusSize:
        """The caller holds stage 04's lock."""
        wanted, renderer = self.recipe.cpt, load_renderer(self.base, self.recipe.model.thinking)
        apart = self.base.has_recurrent_layers()
        log.info("cpt: tokenising the corpus")

        def pack_side(side: str, block_tokens: int, fim_share: float) -> Packed:
            documents = read_documents(self.workdir, self.tables[side])
            return pack(documents, renderer, block_tokens, fim_share, self.recipe.seed, apart)

        packed = pack_side("train", wanted.block_tokens, wanted.fim_share)
        block_tokens = wanted.scaled_to(tokens := packed.tokens).block_tokens
        if block_tokens < wanted.block_tokens:
            packed = pack_side("train", block_tokens, wanted.fim_share)
        self._write("train", packed)
        self._write("val", pack_side("val", block_tokens, 0))
        size = CorpusSize(tokens, packed.tokens, packed.fim_documents)
        Journal(self._folder / _INDEX).add({self._key(): {"size": vars(size), "files": self._checksums()}})
        return size

    def _write(self, side: str, packed: Packed) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        table = packed.blocks.data.table
        with atomic_file(self._folder / f"{side}.arrow") as file, pa.ipc.new_stream(file, table.schema) as stream:
            stream.write_table(table)

    def _checksums(self) -> dict[str, str]:
        return {path.name: sha256(path) for path in self._folder.glob("*.arrow")}

    def _key(self) -> str:
        recipe, renderer = self.recipe, load_renderer(self.base, self.recipe.model.thinking)
        documents = [sha256(self.workdir / DATA_PREP / f"{table}.jsonl") for table in self.tables.values()]
        tokenizer = [renderer.vocabulary, renderer.start, renderer.end, base_digest(recipe)]
        return digest(__version__, documents, tokenizer, recipe.settings("seed", "model", "cpt"))
