"""Work for the launcher that no recipe can ask for. It prints one JSON value."""

import json
import os
import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from hopperline.console import start_logging
from hopperline.domains.registry import load_domain
from hopperline.errors import AlarmError, HopperlineError
from hopperline.inference.vllm_spec import ServerSpec
from hopperline.launchers.interface import run_with_restarts
from hopperline.launchers.local_ray import local_ray
from hopperline.launchers.on_ray import OnRay
from hopperline.models.loading import ModelSource
from hopperline.recipe.loading import load_recipe


def train_with_an_alarm_on_rank_one(workdir):
    from hopperline.train import cpt, ranks
    from hopperline.train.alarms import Alarm
    from hopperline.train.job import Job
    from hopperline.train.tokenized import TokenizedCorpus

    cpt.not_finite = lambda _: Alarm(
        lambda row: ranks.rank() == 1 and row["step"] == 13, 1, "rank 1 objects", "Mend it"
    )
    recipe = load_recipe("smoke-distributed")
    job = Job("cpt", recipe, recipe.cpt, ModelSource(str(workdir / "04-cpt/base")), workdir / "drill")
    corpus = TokenizedCorpus.of_run(recipe, load_domain(recipe), workdir)
    try:
        cpt.train(job, corpus, ranks.on_first(corpus.build))
    except AlarmError as alarm:
        return ranks.gather(str(alarm))


def alarm(workdir, lifetime):
    (workdir / "drill").mkdir()
    launcher = OnRay(load_recipe("smoke").cluster, lifetime, workdir)
    return launcher.run(partial(train_with_an_alarm_on_rank_one, workdir), 2)


def never_load(out):
    from hopperline.train import ranks
    from hopperline.train.fit import training_process
    from hopperline.train.job import Job

    recipe = load_recipe("smoke-distributed", ["cluster.wait_minutes=0.1", "cluster.stall_minutes=0.2"])
    with training_process(Job("cpt", recipe, recipe.cpt, ModelSource(""), out)):
        if ranks.rank() == 1:
            time.sleep(600)
        ranks.gather("loaded")


def stalled_start(workdir, lifetime):
    launcher = OnRay(load_recipe("smoke").cluster, lifetime, workdir)
    try:
        run_with_restarts(partial(launcher.run, partial(never_load, workdir), 2), 0, workdir)
    except HopperlineError as error:
        return str(error)


def placement(workdir, lifetime):
    """Ray is told of 4 GPUs that do not exist. It deals them out all the same."""
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    os.environ["RAY_ADDRESS"] = lifetime.enter_context(local_ray(gpus=4)).address
    launcher = OnRay(load_recipe("cobol-32b", ["cluster.wait_minutes=0.3"]).cluster, lifetime, workdir)
    spec = ServerSpec("idle", [sys.executable, "-c", "import time; time.sleep(600)"], {}, gpus=2)
    with launcher.serve(spec), launcher.serve(replace(spec, gpus=1)):
        try:
            launcher.run(print, 2)
        except HopperlineError as error:
            return str(error)


def where_it_runs():
    import ray

    return os.getpid(), ray.get_runtime_context().get_assigned_resources()


def off_the_head(workdir, lifetime):
    os.environ["RAY_ADDRESS"] = lifetime.enter_context(local_ray(gpus=1)).address
    pid, resources = OnRay(load_recipe("cobol-32b").cluster, lifetime, workdir).start(where_it_runs)()
    return {"in the driver": pid == os.getpid(), "holds": sorted(resources)}


if __name__ == "__main__":
    start_logging()
    with ExitStack() as lifetime:
        drills = {drill.__name__: drill for drill in (alarm, stalled_start, placement, off_the_head)}
        result = drills[sys.argv[1]](Path(sys.argv[2]), lifetime)
    print(json.dumps(result))
