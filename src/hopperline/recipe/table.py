"""What every table of a recipe is built from."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

Positive = Annotated[int, Field(gt=0)]
Count = Annotated[int, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(gt=0, lt=1)]
Amount = Annotated[float, Field(ge=0)]
Name = Annotated[str, Field(min_length=1)]

OPERATIONAL = "operational"
"""Marks a key that cannot change a stage's output, so that changing it does not run the stage again."""


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


def flatten(table: Table, prefix: str = "") -> Iterator[tuple[str, Any, bool]]:
    """Each dotted key, its value, and whether it is operational."""
    values = table.model_dump(mode="json")
    for name, field in type(table).model_fields.items():
        if isinstance(inner := getattr(table, name), Table):
            yield from flatten(inner, f"{prefix}{name}.")
        else:
            yield prefix + name, values[name], OPERATIONAL in field.metadata
