"""The rows that stages exchange. A row may have more fields than its type names, and they are kept."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

RECEIPT_FORMAT = 1
PERPLEXITY = "perplexity"
"""A suite that every domain with a corpus has. It holds documents, not tasks."""
FLOOR, RANDOM, SCRIPTED, CEILING = "empty", "random", "scripted", "reference"
"""The baselines that every model is compared with."""
GAP_MARK = "<GAP>"
FOR_VALIDATION = "for validation"
"""Why stage 06 set a task aside, if that is one by which checkpoints and models are chosen."""
RECURS = "recurs"
"""Marks a task whose answer is also on the training side, with other names and literals. It joins no pool."""


class Row(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")


class RawFile(Row):
    """A file of a source. Its bytes are in `files.tar`, unless `skipped` says why not."""

    source: str
    path: str
    license: str
    skipped: str | None = None
    detail: str = ""
    """More on why it was skipped. For a file that was kept, any doubt about its encoding."""
    encoding: str = ""
    repository: str = ""
    """Set where one source holds several repositories."""
    own: bool = True
    benchmark: bool = False


class Document(Row):
    id: str
    source: str
    path: str
    license: str
    text: str
    kind: str
    format: str
    stands_for: list[str] = Field(default_factory=list)
    """Set if the text was generated from the file: the names by which others include it. It is not trained on."""

    @classmethod
    def of(cls, file: RawFile, **fields: Any) -> Self:
        return cls(id=f"{file.source}/{file.path}", source=file.source, path=file.path, license=file.license, **fields)


class Problem(Document):
    """A document of a domain that has no corpus. It becomes exactly one task."""

    question: str
    """A digest of what it asks, by which repeats are found."""
    group: str
    """Problems that share it stay on one side of the split, and count as one origin."""
    fields: dict[str, Any]


class Dropped(Row):
    source: str
    path: str
    reason: str
    detail: str = ""


class Origin(Row):
    """Where a task came from. Tasks of one origin are not independent."""

    source: str
    path: str
    name: str

    @property
    def key(self) -> tuple[str, str, str]:
        return self.source, self.path, self.name


class Message(TypedDict):
    role: Literal["system", "developer", "user", "assistant"]
    content: str


PromptText = str | list[Message]
"""Text to continue, or a conversation to reply to."""


class Gap(NamedTuple):
    """Text with a part missing, as an editor sends it."""

    before: str
    after: str

    @property
    def marked(self) -> str:
        return f"{self.before}{GAP_MARK}{self.after}"


def as_text(prompt: PromptText | Gap) -> str:
    if isinstance(prompt, Gap):
        return prompt.marked
    return prompt if isinstance(prompt, str) else "\n".join(f"{each['role']}: {each['content']}" for each in prompt)


class Task(Row):
    id: str
    domain: str
    kind: str
    prompt: PromptText
    reference: str | None
    origin: Origin
    marks: list[str] = Field(default_factory=list)
    """The tasks of a suite that share a mark are also scored by themselves."""

    @property
    def request(self) -> PromptText | Gap:
        """What a renderer is given. A task that has a `suffix` asks for the text between its prompt and that."""
        suffix = getattr(self, "suffix", None)
        return Gap(self.prompt, suffix) if isinstance(self.prompt, str) and isinstance(suffix, str) else self.prompt

    @property
    def prompt_text(self) -> str:
        return as_text(self.request)


class Rejected(Row):
    """A task that was built and not used."""

    id: str
    reason: str
    detail: str = ""


class Surveyed(Row):
    """How much of one document can be tested."""

    source: str
    path: str
    lines: int
    held_out: bool
    testable: int | None
    """How many of its parts. None if it was not mined."""
    untestable: dict[str, int] = Field(default_factory=dict)
    """How many of its parts, for each reason."""
    missing: dict[str, int] = Field(default_factory=dict)
    """For each file that it includes and no source has, how many parts need that."""


class Completion(Row):
    id: str
    completion: str


class Demonstration(Row):
    """A model's answer to a training task, which passed. For a second try, the prompt has the first one too."""

    id: str
    prompt: list[Message]
    answer: str


def join_replies(replies: Sequence[str]) -> str:
    """Writes an episode's replies as one completion, which is a JSON list."""
    return json.dumps(list(replies), ensure_ascii=False)


def split_replies(completion: str) -> list[str]:
    """The reverse of `join_replies`. Anything but a JSON list of strings counts as one reply."""
    try:
        found = json.loads(completion)
    except (ValueError, RecursionError):
        return [completion]
    return found if isinstance(found, list) and all(isinstance(each, str) for each in found) else [completion]


class Score(Row):
    reward: float
    reason: str
    passed: bool | None = None
    idle: bool = False
    """Whether the answer does nothing."""
    answer: str
    """The part of the completion that was judged."""
    parts: dict[str, float]
    """The terms of the reward, before weighting."""
    metrics: dict[str, float]
    """What evaluation averages. A metric that does not apply to this task is absent."""


class Sampled(Row):
    completion: str
    passed: bool


class Result(Row):
    """One model on one task, or on one window of a document."""

    model: str
    suite: str
    id: str
    origin: Origin
    metrics: dict[str, float]
    """For a window, `perplexity` holds its logarithm: the mean loss of its `weight` tokens."""
    weight: int = 1
    marks: list[str] = Field(default_factory=list)
    shares_program: bool = False
    """Whether tasks from other parts of its file tend to pass or fail with it."""
    completion: str | None = None
    """The greedy completion."""
    passed: bool | None = None
    reason: str | None = None
    cut_off: bool = False
    """Whether the completion reached the limit on its length."""
    samples: list[Sampled] = Field(default_factory=list)
    """The sampled completions from which pass@k is computed."""


class Receipt(Row):
    """Written last, so it is the only sign that a stage finished. Paths are relative to the work folder."""

    format: int = RECEIPT_FORMAT
    release: str = "0.1"
    """The release that began the work folder, and whose recipes it goes on with."""
    stage: str
    settings: dict[str, Any]
    inputs: dict[str, str]
    outputs: dict[str, str] = Field(default_factory=dict)
    counts: dict[str, Any] = Field(default_factory=dict)
    versions: dict[str, str] = Field(default_factory=dict)
    seconds: float = 0.0
    gpus: int = 0
    gpu_hour_price: float = 0.0
    stamps: dict[str, tuple[int, int]] = Field(default_factory=dict)
    """Each output's size and modification time. While they hold, the file is not hashed again."""
    resumes: list[dict[str, Any]] = Field(default_factory=list)
    """Each time that training went on from a chosen checkpoint, and the settings that changed then."""


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def seeded_uniform(seed: int, *key: object) -> float:
    """A number in [0, 1) that depends on the seed and the key alone, on any machine."""
    digest = hashlib.sha256(repr((seed, *key)).encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48
