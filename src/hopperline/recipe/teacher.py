"""The keys of the teacher."""

from typing import Annotated, Self

from pydantic import model_validator

from hopperline.recipe.evaluation import check_endpoint
from hopperline.recipe.table import OPERATIONAL, Amount, Count, Positive, Table


class TeacherSettings(Table):
    url: Annotated[str, OPERATIONAL] = ""
    model: str = ""
    key_variable: Annotated[str, OPERATIONAL] = ""
    paragraphs: Count = 1000
    answers: Count = 2000
    temperature: Amount = 0.6
    max_new_tokens: Positive = 8192
    max_tokens: Annotated[Count, OPERATIONAL] = 0
    concurrency: Annotated[Positive, OPERATIONAL] = 16
    cache: Annotated[str, OPERATIONAL] = ""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.url and not self.model:
            raise ValueError("teacher.url needs teacher.model, the name under which that endpoint serves it")
        check_endpoint("teacher.", self.url, self.key_variable)
        return self
