"""Scoring distinct answers to mined tasks, beside a pool of workers that is kept running and calls `cobc -x` for each.

cobc has no server mode. In `reward` each test is a launch, and in `reward_pool` an answer's tests share one.
"""

import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from race import Race

from hopperline.data.parallel import cores
from hopperline.domains.cobol.execution import host
from hopperline.domains.cobol.execution.judge import ParagraphTask
from hopperline.domains.cobol.execution.rewriting import rewrite
from hopperline.domains.cobol.syntax.tokens import tokenise
from hopperline.domains.registry import load_domain, resolve
from hopperline.pipeline import choose_stages
from hopperline.pipeline.runner import Pipeline
from hopperline.recipe import Recipe
from hopperline.sandbox import Outcome
from hopperline.workdir.files import read_rows

TASKS, ANSWERS = 6, 8


class Unconfined:
    """Stands where the sandbox would, so that the baseline pays for none."""

    def run(self, command, folder, seconds, **_):
        done = subprocess.run(["./harness"], cwd=folder, capture_output=True, text=True, timeout=seconds)
        return Outcome(done.returncode, done.stderr)


def mined_tasks(folder):
    settings = ["benchmarks.suites=complete", "mining.max_programs=4", "mining.max_answer_chars=4000"]
    recipe, domain = resolve("smoke", [*settings, "mining.max_prompt_chars=9000", f"benchmarks.max_tasks={TASKS}"])
    Pipeline(recipe, domain, folder).run(choose_stages(["collect", "data-prep", "benchmarks"]))
    return list(read_rows(folder / "03-benchmarks/complete.jsonl", ParagraphTask))


def answers_to(task):
    """All compile. Half of them are right."""
    margin = " " * 11
    return [
        f"{margin}IF {n} = {n - n % 2} MOVE {n} TO RETURN-CODE END-IF\n{task.reference}" for n in range(1, ANSWERS + 1)
    ]


def plainly(task, answer, host_object, one_launch):
    """Whether it passes."""
    harness = task.harness
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source = harness.source([rewrite(tokenise(answer, task.format), harness.surroundings).code])
        (folder / "harness.cob").write_text(source, encoding="latin-1")
        command = ["cobc", "-x", *harness.flags, "-o", "harness", host_object, "harness.cob"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        inputs = list(map(harness.packer(), task.tests))
        built = host.Host(folder, Unconfined())
        launches = [inputs] if one_launch else [[each] for each in inputs]
        each = (run for some in launches for run in harness.run(built, some, detail=host.Detail.WITH_FIELDS)[0])
        return all([run.behaviour == test.behaviour for run, test in zip(each, task.tests, strict=True)])  # noqa: C419


@contextmanager
def reward(one_launch=False, at_least=5):
    with (
        tempfile.TemporaryDirectory() as name,
        ThreadPoolExecutor(cores()) as pool,
    ):
        attempts = [(task, answer) for task in mined_tasks(Path(name) / "work") for answer in answers_to(task)]
        host_object = f"{name}/host.o"
        source = Path(host.__file__).with_name("host.c").read_text().replace('dlopen("./harness.so"', "dlopen(NULL")
        subprocess.run(
            ["cc", "-O2", "-c", "-xc", f"-DTURNS={host.TURNS}", "-o", host_object, "-"],
            input=source,
            text=True,
            check=True,
        )
        verdicts = []

        def ours():
            verdicts.append([score.passed for score in load_domain(Recipe()).score_all(*zip(*attempts, strict=True))])

        def baseline():
            verdicts.append(list(pool.map(lambda pair: plainly(*pair, host_object, one_launch), attempts)))

        yield Race(ours, baseline, at_least, rounds=3, warm_up=True)
        assert all(each == verdicts[0] for each in verdicts), "the two sides gave different verdicts"


reward_pool = partial(reward, one_launch=True, at_least=None)
