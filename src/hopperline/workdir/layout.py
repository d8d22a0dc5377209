"""What is where in a work folder, and which of its files each stage reads."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from hopperline.records import PERPLEXITY, Document
from hopperline.workdir.files import read_rows

COLLECT = "01-collect"
DATA_PREP = "02-data-prep"
BENCHMARKS = "03-benchmarks"
CPT = "04-cpt"
RL_PROMPTS = "05-rl-prompts"
GRPO = "06-grpo"
EVAL = "07-eval"
CACHE = ".cache"
"""Holds what only saves time, or a teacher's tokens, and is no stage's output. It may be deleted between runs."""

TEACHER_CACHE = "teacher.jsonl"

PROMPTS, SUMMARY, RESULTS, REPORT = "prompts.jsonl", "summary.json", "results.jsonl", "report.html"
REPORT_NO_CODE = "report-no-code.html"
DEMONSTRATIONS = "demonstrations.jsonl"
PROJECT = "project.tar"
"""For a domain that runs a project's own tests: every file of the first source."""
SET_ASIDE = "set_aside.jsonl"
METRICS, SFT_METRICS = "metrics.jsonl", "warm_metrics.jsonl"

READS: Mapping[str, Mapping[str, tuple[str, ...]]] = {
    COLLECT: {},
    DATA_PREP: {COLLECT: ("files.", PROJECT)},
    BENCHMARKS: {DATA_PREP: ("train", "val", "includes", PROJECT)},
    CPT: {DATA_PREP: ("train", "val")},
    RL_PROMPTS: {DATA_PREP: ("train", "val", "includes", PROJECT), BENCHMARKS: ("",)},
    GRPO: {CPT: ("model/",), RL_PROMPTS: (PROMPTS, DEMONSTRATIONS)},
    EVAL: {BENCHMARKS: ("",), CPT: ("model/", "base/"), GRPO: ("model/", "warm/")},
}
"""For each stage in order: the earlier stages, and how the names of the files that it reads from them start."""

MODELS = {"base": f"{CPT}/base", "cpt": f"{CPT}/model", "warm": f"{GRPO}/warm", "grpo": f"{GRPO}/model"}
"""Each is trained from the one before. `warm` is the model after SFT. `base` is stored only if it is random."""
BEST = "best"
"""In stage 07's folder, a link to one of those."""


def partial_folder(workdir: Path, folder: str) -> Path:
    """Where a stage that does not train writes until it has finished."""
    return workdir / f".{folder}.partial"


def read_documents(workdir: Path, table: str) -> Iterator[Document]:
    """`table` is `train`, `val` or `includes`, or one that `Domain.text_table` names."""
    return read_rows(workdir / DATA_PREP / f"{table}.jsonl", Document)


def suite_files(workdir: Path) -> dict[str, Path]:
    """The file of each suite of tasks that stage 03 built."""
    return {path.stem: path for path in sorted((workdir / BENCHMARKS).glob("*.jsonl")) if path.stem != PERPLEXITY}
