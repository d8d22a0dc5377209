import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from distributed.sharded_steps import CASES, RUNS, greedy_answer, trained

from driving import ROOT
from shapes import RATE, group_trainer, tiny_model

pytestmark = pytest.mark.slow
GPUS = torch.cuda.device_count()


@pytest.mark.parametrize("sharding", ["zero3", "fsdp2"])
def test_sharded_fast_paths_have_the_gradients_of_the_plain_path_in_one_process(tmp_path, sharding):
    """With plain SGD, a weight's change is its gradients times the rate. Two ranks, unless there is just one GPU."""
    for architecture in ("llama", "qwen2"):
        tiny_model(architecture, tie_word_embeddings=architecture == "llama").save_pretrained(tmp_path / architecture)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = ["--master-addr=127.0.0.1", f"--master-port={port}", f"--nproc-per-node={1 if GPUS == 1 else 2}"]
    script = Path(__file__).with_name("sharded_steps.py")
    path = os.pathsep.join(filter(None, [str(ROOT / "tests"), os.environ.get("PYTHONPATH")]))
    subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *launch, script, tmp_path, sharding],
        env=os.environ | {"PYTHONPATH": path, "GLOO_SOCKET_IFNAME": "lo"},
        check=True,
        timeout=600,
    )
    for name, (build, architecture, options) in CASES.items():
        start = tiny_model(architecture, tie_word_embeddings=architecture == "llama").state_dict()
        trainer, expected = trained(build, tmp_path, tmp_path / architecture, "plain", **options)
        assert max((weight - start[key]).abs().max() for key, weight in expected.items()) > 1e-3 * RATE
        if build is group_trainer and sharding == "zero3":
            expected["answer"] = torch.tensor(greedy_answer(trainer))
        for file in ("-".join(each) for each in RUNS if each[0] == name):
            actual = torch.load(tmp_path / f"{file}.pt")
            if "bfloat16" in file:
                error, change = (distance(each, expected) for each in (actual, start))
                # ZeRO-3 starts from weights in bfloat16, and hands them back so.
                rounding = distance({key: each.bfloat16() for key, each in start.items()}, start) * (
                    sharding == "zero3"
                )
                assert error < 0.15 * change + 2**0.5 * rounding, file
            else:
                torch.testing.assert_close(actual, expected, atol=1e-4 * RATE, rtol=0, msg=f"{file}: {{}}".format)


def distance(weights, others):
    return sum(float((weights[name] - each).square().sum()) for name, each in others.items() if name != "answer") ** 0.5
