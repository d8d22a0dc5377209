"""Our trainers beside the stock ones, a step at a time. Both sides have the same model, settings and inputs."""

import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.resources import files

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
from hopperline.train.packing import collate, pack, shuffle_blocks
from hopperline.train.policy import OwnPolicy

GROUP_SIZE, TEMPERATURE = 8, 0.8
PROGRAMS = files("hopperline.domains.cobol") / "sample/programs"
COBOL = "".join(path.read_text() for path in sorted(PROGRAMS.iterdir(), key=str))


@dataclass(frozen=True)
class Setup:
    folder: str
    source: ModelSource = ModelSource("HuggingFaceTB/SmolLM2-135M")  # noqa: RUF009 (it is frozen)
    gpu: bool = False
    """In bfloat16 and with activation checkpointing, as the GPU recipes are."""
    lora_rank: int = 0

    def model(self):
        """As `Job.load_model` does."""
        return self.source.weights("bfloat16" if self.gpu and self.lora_rank else "float32")

    def lora(self):
        rank = self.lora_rank
        return LoraConfig(task_type="CAUSAL_LM", r=rank, target_modules="all-linear") if rank else None

    def arguments(self, micro_batch: int) -> dict:
        return {
            "output_dir": self.folder, "use_cpu": not self.gpu, "bf16": self.gpu, "max_steps": 1,
            "per_device_train_batch_size": micro_batch, "learning_rate": 1e-6, "lr_scheduler_type": "constant",
            "gradient_checkpointing": self.gpu, "gradient_checkpointing_kwargs": {"use_reentrant": False},
            "save_strategy": "no", "disable_tqdm": True, "report_to": "none", "remove_unused_columns": False,
        }  # fmt: skip


class OneStep(transformers.TrainerCallback):
    """Calling it makes the trainer take one more step, and gives that step's seconds."""

    def __init__(self, trainer) -> None:
        self.trainer = trainer
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.add_callback(self)

    def __call__(self) -> float:
        self.trainer.train()
        return self._seconds

    def on_step_begin(self, *_, **__) -> None:
        self._began = self._now()

    def on_step_end(self, *_, **__) -> None:
        self._seconds = self._now() - self._began

    def _now(self) -> float:
        if self.trainer.args.device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()


def reward(ids: list[int]) -> float:
    """It costs nothing, and differs within a group."""
    return sum(ids) % 101 / 101


def grpo_trainer(setup: Setup, side: str, prompt_tokens: int, new_tokens: int, sample: bool = True):
    """`side` is "stock", or a value of `grpo.attention`. Without `sample`, the answers are random tokens."""
    tokenizer = setup.source.tokenizer()
    ids = make_renderer(tokenizer).encode(COBOL)
    prompt = tuple(ids[:prompt_tokens])
    arguments = GRPOConfig(
        **setup.arguments(GROUP_SIZE), num_generations=GROUP_SIZE, max_completion_length=new_tokens, beta=0.05,
        temperature=TEMPERATURE, loss_type="dapo", disable_dropout=True,
        generation_kwargs={"min_new_tokens": new_tokens},
    )  # fmt: skip
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    options = {"model": setup.model(), "args": arguments, "processing_class": tokenizer, "peft_config": setup.lora()}
    if side == "stock":

        def rewards(completion_ids, **_):
            assert {len(each) for each in completion_ids} == {new_tokens}
            return list(map(reward, completion_ids))

        data = Dataset.from_dict({"prompt": [tokenizer.decode(prompt)]})
        assert len(tokenizer.encode(data[0]["prompt"])) == prompt_tokens
        return GRPOTrainer(reward_funcs=rewards, train_dataset=data, **options)
    draw = random.Random(0)

    def next_groups(step: int) -> list[TrajectoryGroup]:
        if sample:
            seeds = [draw.randrange(2**31) for _ in range(GROUP_SIZE)]
            requests = [Request(prompt, new_tokens, TEMPERATURE, seed, lambda _: False) for seed in seeds]
            trainer.model.eval()
            answers = [(each.ids, each.logprobs) for each in OwnPolicy(trainer, GROUP_SIZE).sample(requests)]
            trainer.model.train()
        else:
            answers = [(draw.choices(ids, k=new_tokens), [0.0] * new_tokens) for _ in range(GROUP_SIZE)]
        score = partial(Score, reason="", answer="", parts={}, metrics={})
        trajectories = [
            Trajectory(each, [1] * len(each), logs, "", score(reward=reward(each))) for each, logs in answers
        ]
        return [TrajectoryGroup("task", prompt, trajectories, step)]

    trainer = GroupTrainer(next_groups, attention=side, **options)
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
    """`side` is "stock", or a value of `cpt.attention`."""
    blocks = pack(documents(block_tokens), make_renderer(setup.source.tokenizer()), block_tokens, 0, seed=0).blocks
    arguments = transformers.TrainingArguments(
        **setup.arguments(micro_batch), gradient_accumulation_steps=passes, train_sampling_strategy="sequential"
    )
    model = get_peft_model(setup.model(), setup.lora()) if setup.lora_rank else setup.model()
    options = {"model": model, "args": arguments, "train_dataset": shuffle_blocks(blocks, micro_batch * passes, seed=0)}
    if side == "stock":
        return transformers.Trainer(data_collator=collate, **options)
    return BlockTrainer(block_tokens, side, **options)


@contextmanager
def _race(build, at_least: float, rounds: int, **work) -> Iterator[Race]:
    with tempfile.TemporaryDirectory() as folder:
        ours, stock = (OneStep(build(Setup(folder), side, **work)) for side in ("sdpa", "stock"))
        yield Race(ours, stock, at_least, rounds)


grpo_step = partial(_race, grpo_trainer, 3, rounds=3, prompt_tokens=512, new_tokens=48)
grpo_short = partial(_race, grpo_trainer, 0.95, rounds=5, prompt_tokens=32, new_tokens=48)
cpt = partial(_race, cpt_trainer, 0.95, rounds=5, block_tokens=512, micro_batch=2, passes=1)
