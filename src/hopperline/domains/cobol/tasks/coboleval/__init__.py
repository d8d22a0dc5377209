"""COBOLEval: HumanEval's problems, as COBOL subprograms. docs/coboleval.md compares this harness with its own."""

from pathlib import Path
from statistics import fmean

from hopperline.data.downloads import check_sha256, download
from hopperline.data.folders import SourceError
from hopperline.domains.cobol.syntax.statements import has_statement
from hopperline.domains.cobol.syntax.tokens import tokenise
from hopperline.domains.cobol.tasks.base import score_verdict
from hopperline.domains.cobol.tasks.coboleval import answers, judging, rows
from hopperline.domains.interface import Domain, Split, TaskSet
from hopperline.errors import InputError
from hopperline.records import Row, Score
from hopperline.workdir.files import read_rows
from hopperline.workdir.layout import CACHE

DOWNLOAD = "download"
_URL = (
    "https://raw.githubusercontent.com/BloopAI/COBOLEval/0bb96c3114bb2bb28e221e9d6000614781f8609d/data/CobolEval.jsonl"
)
_SHA256 = "b018d90bdc53b32c3c76b9a67462e3f572f894dd98f0f084fc779992c7d21264"


class CobolEval(TaskSet[rows.CobolEvalTask]):
    kind = rows.KIND
    row = rows.CobolEvalTask
    is_public, from_sources = True, False

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain)
        self._location = self.recipe.benchmarks.coboleval
        self.is_default_suite = bool(self._location)

    def build(self, split: Split) -> list[rows.CobolEvalTask]:
        return rows.read(_locate(self._location or DOWNLOAD, split.workdir / CACHE))

    def benchmark_file(self, cache: Path | None) -> Path | None:
        return (
            _locate(self._location, cache or Path())
            if self._location and (cache or self._location != DOWNLOAD)
            else None
        )

    def read_own_format(self, path: Path) -> list[rows.CobolEvalTask] | None:
        first = dict(next(read_rows(path, Row), Row()))
        return rows.read(path) if "task_id" in first and "id" not in first else None

    def is_complete(self, task: rows.CobolEvalTask, completion: str) -> bool:
        return answers.extract(completion).ended

    def score(self, task: rows.CobolEvalTask, completion: str) -> Score:
        answer = answers.extract(completion)
        verdict = judging.judge_program(task, answer, self.domain.sandbox)
        counted = [ok for ok, counts in verdict.results if counts]
        credit = 1.0 if verdict.passed else fmean(counted or [0]) / 2
        idle = not has_statement(tokenise(answer.text))
        return score_verdict(self, verdict, credit, float(not verdict.errors), idle, answer.text)


def _locate(location: str, cache: Path) -> Path:
    if location != DOWNLOAD:
        if not (path := Path(location).expanduser()).is_file():
            raise InputError(
                f'benchmarks.coboleval is {location}, which is not a file. Name CobolEval.jsonl, or "{DOWNLOAD}".'
            )
        return path
    try:
        cache.mkdir(parents=True, exist_ok=True)
        download(_URL, path := cache / "CobolEval.jsonl")
        check_sha256(path, _SHA256)
    except SourceError as error:
        raise InputError(
            f"Cannot download COBOLEval from {_URL}: {error}. Set benchmarks.coboleval to a copy of that "
            'file, or to "" to go without.'
        ) from None
    return path
