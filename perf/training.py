"""Our trainers beside the stock ones, a step at a time. Both sides have the same model, settings and inputs."""

import random
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib.resources import files

import stock
import torch
import transformers
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from race import Race
from trl import GRPOConfig, GRPOTrainer

from hopperline.inference.sampler import Request
from hopperline.models.loading import ModelSource
from hopperline.records import Document, Score
from hopperline.renderers import make_renderer
from hopperline.rollout.trajectory import Trajectory, TrajectoryGroup
from hopperline.train.block_trainer import BlockTrainer
from hopperline.train.group_trainer import GroupTrainer
from hopperline.train.packing import pack, shuffle_blocks
from hopperline.train.pass_trainer import Checkpointing
from hopperline.train.policy import OwnPolicy

GROUP_SIZE, TEMPERATURE = 8, 0.8
PROGRAMS = files("hopperline.domains.cobol") / "sample/programs"
COBOL = "".join(path.read_text() for path in sorted(PROGRAMS.iterdir(), key=str))
_SMALL = ModelSource("HuggingFaceTB/SmolLM2-135M")


@dataclass(frozen=True)
class Setup:
    folder: str
    source: ModelSource = _SMALL
    model: Callable[[], object] = lambda: _SMALL.weights("float32")
    lora_rank: int = 0
    more: dict = field(default_factory=dict)
    """Of the trainer's arguments."""
    checkpointing: Checkpointing | None = None

    def lora(self):
        rank = self.lora_rank
        return LoraConfig(task_type="CAUSAL_LM", r=rank, target_modules="all-linear") if rank else None

    def arguments(self, side: str, micro_batch: int, passes: int) -> dict:
        return {
            "output_dir": self.folder, "use_cpu": not torch.cuda.is_available(), "bf16": False, "max_steps": 1,
            "per_device_train_batch_size": micro_batch, "gradient_accumulation_steps": passes, "learning_rate": 1e-6,
            "lr_scheduler_type": "constant", "gradient_checkpointing": False, "logging_steps": 1,
            "gradient_checkpointing_kwargs": {"use_reentrant": False}, "logging_nan_inf_filter": False,
            "save_strategy": "no", "disable_tqdm": True, "report_to": "none", "remove_unused_columns": False,
            "use_liger_kernel": "liger" in side, "torch_compile": "compile" in side,
        } | self.more  # fmt: skip


class StepTimer(transformers.TrainerCallback):
    """Calling it makes the trainer train, and gives the last step's seconds."""

    def __init__(self, trainer) -> None:
        self.trainer, self.seconds = trainer, []
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.add_callback(self)

    def __call__(self) -> float:
        self.trainer.train()
        return self.seconds[-1]

    def on_step_begin(self, *_, **__) -> None:
        self._began = self._now()

    def on_step_end(self, *_, **__) -> None:
        self.seconds.append(self._now() - self._began)

    def _now(self) -> float:
        if self.trainer.args.device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()


def reward(ids: list[int]) -> float:
    """It costs nothing, and differs within a group."""
    return sum(ids) % 101 / 101


def grpo_trainer(
    setup: Setup, side: str, prompt_tokens: int, new_tokens: int, sample: bool = True, stock_rows: int = GROUP_SIZE
):
    """`side` starts with "stock", or is a value of `grpo.attention`. Without `sample`, answers are random tokens."""
    tokenizer, draw = setup.source.tokenizer(), random.Random(0)
    ids = make_renderer(tokenizer).encode(COBOL)
    prompt, rows = tuple(ids[:prompt_tokens]), stock_rows if side.startswith("stock") else GROUP_SIZE
    arguments = GRPOConfig(
        **setup.arguments(side, rows, GROUP_SIZE // rows), num_generations=GROUP_SIZE, beta=0.05, disable_dropout=True,
        max_completion_length=new_tokens, temperature=TEMPERATURE, generation_kwargs={"min_new_tokens": new_tokens},
    )  # fmt: skip
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    options = {"model": setup.model(), "args": arguments, "processing_class": tokenizer, "peft_config": setup.lora()}

    def random_answers() -> list[list[int]]:
        return [draw.choices(ids, k=new_tokens) for _ in range(GROUP_SIZE)]

    if side.startswith("stock"):

        def rewards(completion_ids, **_):
            assert {len(each) for each in completion_ids} == {new_tokens}
            return list(map(reward, completion_ids))

        def roll_out(prompts, trainer):
            return {"prompt_ids": [list(prompt)] * GROUP_SIZE, "completion_ids": random_answers(), "logprobs": None}

        data = Dataset.from_dict({"prompt": [tokenizer.decode(prompt)] * arguments.max_steps})
        assert len(tokenizer.encode(data[0]["prompt"])) == prompt_tokens
        return GRPOTrainer(
            reward_funcs=rewards, train_dataset=data, rollout_func=None if sample else roll_out, **options
        )

    def next_groups(step: int) -> list[TrajectoryGroup]:
        if sample:
            seeds = [draw.randrange(2**31) for _ in range(GROUP_SIZE)]
            requests = [Request(prompt, new_tokens, TEMPERATURE, seed, lambda _: False) for seed in seeds]
            trainer.model.eval()
            answers = [(each.ids, each.logprobs) for each in OwnPolicy(trainer, GROUP_SIZE).sample(requests)]
            trainer.model.train()
        else:
            answers = [(each, [0.0] * new_tokens) for each in random_answers()]
        score = partial(Score, reason="", answer="", parts={}, metrics={})
        trajectories = [
            Trajectory(each, [1] * len(each), logs, "", score(reward=reward(each))) for each, logs in answers
        ]
        return [TrajectoryGroup("task", prompt, trajectories, step)]

    trainer = GroupTrainer(next_groups, attention=side, checkpointing=setup.checkpointing, **options)
    return trainer


def documents(block_tokens: int, count: int = 64) -> Iterator[Document]:
    """Their lengths spread widely around a block's, so that some share a block and some fill several."""
    draw = random.Random(0)
    for number in range(count):
        length = int(2 * block_tokens * draw.lognormvariate(0, 1))
        start = draw.randrange(len(COBOL))
        text = (COBOL[start:] + COBOL)[:length]
        yield Document(id=str(number), source="perf", path=str(number), license="", text=text, kind="", format="")


def cpt_trainer(setup: Setup, side: str, block_tokens: int, micro_batch: int, passes: int):
    """`side` starts with "stock", or is a value of `cpt.attention`."""
    tokenizer, arguments = setup.source.tokenizer(), setup.arguments(side, micro_batch, passes)
    blocks = pack(documents(block_tokens), make_renderer(tokenizer), block_tokens, 0, seed=0).blocks
    blocks = shuffle_blocks(blocks, micro_batch * passes * arguments["max_steps"], seed=0)
    arguments["train_sampling_strategy"] = "sequential"
    model = get_peft_model(setup.model(), setup.lora()) if setup.lora_rank else setup.model()
    if side.startswith("stock"):
        return stock.cpt_trainer(model, tokenizer, blocks, arguments, flash="flash" in side)
    options = {"model": model, "args": transformers.TrainingArguments(**arguments), "train_dataset": blocks}
    return BlockTrainer(block_tokens, side, checkpointing=setup.checkpointing, **options)


@contextmanager
def _race(build, at_least: float, rounds: int, **work) -> Iterator[Race]:
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = (StepTimer(build(Setup(folder), side, **work)) for side in ("sdpa", "stock"))
        yield Race(ours, theirs, at_least, rounds, warm_up=True)


grpo_step = partial(_race, grpo_trainer, 4.5, rounds=3, prompt_tokens=512, new_tokens=48)
grpo_short = partial(_race, grpo_trainer, 0.95, rounds=5, prompt_tokens=32, new_tokens=48)
cpt = partial(_race, cpt_trainer, 1, rounds=5, block_tokens=512, micro_batch=2, passes=1)
