"""The keys of stages 01 and 02."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from hopperline.recipe.table import Fraction, Name, Positive, Table

SAMPLE_SOURCE = "hopperline:sample"


class Source(Table):
    location: Name
    name: Annotated[str, Field(pattern=r"^(\w[\w.-]*)?$")] = ""
    ref: str = ""
    license: str = ""
    required: bool = True


class Collect(Table):
    sources: Annotated[list[Source], Field(min_length=1)] = [Source(location=SAMPLE_SOURCE)]
    max_file_bytes: Positive = 5_000_000


class Data(Table):
    min_lines: Positive = 5
    duplicate_similarity: Annotated[float, Field(ge=0.4, le=1)] = 0.8
    related_similarity: Annotated[float, Field(ge=0.4, le=1)] = 0.5
    val_fraction: Fraction = 0.1
    min_held_out: Positive = 8
    private_patterns: list[Name] = []

    @model_validator(mode="after")
    def _duplicates_are_related(self) -> Self:
        if self.related_similarity > self.duplicate_similarity:
            raise ValueError(
                f"data.related_similarity can be at most data.duplicate_similarity, {self.duplicate_similarity}"
            )
        return self
