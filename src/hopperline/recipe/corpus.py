"""The keys of stages 01 and 02."""

import re
import tomllib
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import ebcdic  # noqa: F401 (it registers the code pages that Python lacks)
from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from hopperline.errors import nearest
from hopperline.recipe.table import Fraction, Name, Positive, Table

_SHIPPED = "hopperline:"
SAMPLE_SOURCE = f"{_SHIPPED}sample"
DAIRY_SOURCE = f"{_SHIPPED}dairy"
SAMPLE_SOURCES = (SAMPLE_SOURCE, DAIRY_SOURCE)
"""The sources whose content is in the package."""
SAMPLE_LICENSE = "Apache-2.0"
CATALOGUES = Path(__file__).parent.parent / "catalogues"

_URL = re.compile(r"[a-z][a-z0-9+.-]*://|[\w.-]+@[\w.-]+:")
_SECRET_PARAMETER = re.compile(r"(?i)([?&][\w.-]*(?:token|sig|key|secret|credential|passw|auth)[\w.-]*=)[^&\s'\"]*")


def is_url(location: str) -> bool:
    return _URL.match(location) is not None


def without_credentials(text: str) -> str:
    return _SECRET_PARAMETER.sub(r"\1...", re.sub(r"(?<=://)[^/\s]*@", "", text))


def _encoding(name: str) -> str:
    """Python's name for it. IBM-037, IBM037 and 37 all mean cp037."""
    page = re.fullmatch(r"(?i)(?:cp|ibm|ccsid)?[-_ ]?(\d{1,5})", name)
    known = f"cp{int(page[1]):03}" if page else name
    try:
        if known:
            b"    ".decode(known)
    except (LookupError, ValueError):
        raise ValueError(f"There is no encoding {name!r}. Name one such as cp037, cp500, cp1252 or cp932") from None
    return known


def check_pattern(key: str, text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"{key} is not a regular expression: {error}") from None
    return text


Encoding = Annotated[str, AfterValidator(_encoding)]
Globs = Annotated[list[Name], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]


class Source(Table):
    location: Name
    name: Annotated[str, Field(pattern=r"^(\w[\w.-]*)?$")] = ""
    ref: str = ""
    sha256: Annotated[str, Field(pattern=r"^([0-9a-fA-F]{64})?$")] = ""
    license: str = ""
    encoding: Encoding = ""
    text_field: str = ""
    own: bool = True
    benchmark: bool = False
    required: bool = True

    @model_validator(mode="before")
    @classmethod
    def _local_code_is_own(cls, values: Any) -> Any:
        """Settled here, so that a public source stays public when a bundle moves it into a folder."""
        if isinstance(values, dict) and isinstance(location := values.get("location"), str):
            return {"own": not is_url(location) or location.startswith("file://"), **values}
        return values


class Collect(Table):
    sources: Annotated[list[Source], Field(min_length=1)] = [Source(location=SAMPLE_SOURCE)]
    documents: Globs = []
    licenses: Literal["permissive", "all"] = "permissive"
    encoding: Encoding = ""
    max_file_bytes: Positive = 5_000_000
    max_expansion: Positive = 300

    @property
    def max_library_bytes(self) -> int:
        return 20 * self.max_file_bytes

    @field_validator("sources", mode="before")
    @classmethod
    def _with_catalogues_opened(cls, sources: Any) -> Any:
        return (
            [each for source in sources for each in _open_catalogue(source)] if isinstance(sources, list) else sources
        )


def _open_catalogue(source: Any) -> list[Any]:
    """A catalogue stands for its sources, and its other fields apply to each."""
    source = {"location": source} if isinstance(source, str) else source
    location = source.get("location") if isinstance(source, dict) else None
    if not isinstance(location, str) or not location.startswith(_SHIPPED) or location in SAMPLE_SOURCES:
        return [source]
    files = {_SHIPPED + path.stem: path for path in CATALOGUES.glob("*.toml")}
    if location not in files:
        choice = nearest(location, [*SAMPLE_SOURCES, *files])
        raise ValueError(f"Hopperline ships no source {location!r}. Did you mean {choice!r}")
    shared = {key: value for key, value in source.items() if key != "location"}
    return [entry | shared for entry in tomllib.loads(files[location].read_text())["sources"]]


class DataPrep(Table):
    min_lines: Positive = 5
    private_patterns: list[
        Annotated[Name, AfterValidator(partial(check_pattern, "An entry of data.private_patterns"))]
    ] = []
    duplicate_similarity: Annotated[float, Field(ge=0.4, le=1)] = 0.8
    related_similarity: Annotated[float, Field(ge=0.4, le=1)] = 0.5
    split_by: Literal["file", "repository"] = "file"
    val_fraction: Fraction = 0.1
    min_held_out: Positive = 8
    max_source_share: Annotated[float, Field(gt=0, le=1)] = 0.3

    @model_validator(mode="after")
    def _duplicates_are_related(self) -> Self:
        if self.related_similarity > self.duplicate_similarity:
            raise ValueError(
                f"data.related_similarity can be at most data.duplicate_similarity, {self.duplicate_similarity}"
            )
        return self
