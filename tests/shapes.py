"""Tiny models of several architectures, and groups to train them on."""

import random

import torch
import transformers
from peft import LoraConfig, get_peft_model
from tokenizers import Tokenizer, models
from trl import GRPOConfig

from hopperline.records import Score
from hopperline.rollout.trajectory import Trajectory, TrajectoryGroup
from hopperline.train.block_trainer import BlockTrainer
from hopperline.train.example_trainer import ExampleTrainer, SftExample
from hopperline.train.group_trainer import GroupTrainer, ReplayLoss
from hopperline.train.sft import in_steps

VOCABULARY, RATE = 64, 0.1


def tiny_model(architecture="llama", **changes):
    """Its weights are large enough for a token's context to matter."""
    torch.manual_seed(0)
    shape = {
        "vocab_size": VOCABULARY, "hidden_size": 64, "intermediate_size": 32, "num_hidden_layers": 2,
        "num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.15,
        "bos_token_id": None, "eos_token_id": 1, "pad_token_id": None,
    }  # fmt: skip
    config = transformers.AutoConfig.for_model(architecture, **shape | changes)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def tiny_tokenizer():
    words = Tokenizer(models.WordLevel({str(n): n for n in range(VOCABULARY)}, "0"))
    return transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="1", pad_token="1")


def uneven_groups(step):
    """Answers that are equal, that start alike, that are the start of another, and that have turns out of the loss."""
    draw = random.Random(step)

    def tokens(count):
        return [draw.randrange(2, VOCABULARY) for _ in range(count)]

    def group(prompt, longest):
        answer, turns = tokens(longest), tokens(9)
        answers = [
            (answer, None),
            (answer, None),
            (answer[:3], None),
            (answer[:4] + turns, [1] * 3 + [0] * 6 + [1] * 4),
        ]
        if len(prompt) == 1:
            answers[0] = tokens(1), None
        scores = (Score(reward=draw.random(), reason="", answer="", parts={}, metrics={}) for _ in answers)
        trajectories = [
            Trajectory(ids, mask or [1] * len(ids), [0.0] * len(ids), "", score)
            for (ids, mask), score in zip(answers, scores, strict=True)
        ]
        return TrajectoryGroup("task", tuple(prompt), trajectories, step)

    first = tokens(210)
    return [group(first, 12), group(first[:20] + tokens(7), 200), group(tokens(1), 5)]


def _options(folder, model, lora, config, changes):
    settings = {
        "use_cpu": not torch.cuda.is_available(), "bf16": False, "max_steps": 2, "optim": "sgd", "learning_rate": RATE,
        "max_grad_norm": 0, "gradient_checkpointing": False, "gradient_checkpointing_kwargs": {"use_reentrant": False},
        "save_strategy": "no", "disable_tqdm": True, "remove_unused_columns": False, "dataloader_pin_memory": False,
    }  # fmt: skip
    checkpointing = changes.pop("checkpointing", None)
    arguments = config(output_dir=folder / "out", **settings | changes)
    model = transformers.AutoModelForCausalLM.from_pretrained(model)
    torch.manual_seed(0)
    adapter = LoraConfig(task_type="CAUSAL_LM", r=4, target_modules="all-linear") if lora else None
    return {"model": model, "args": arguments, "checkpointing": checkpointing}, adapter


def uneven_windows(step):
    """In the second step there is one, so one rank of two has none."""
    return [[3, 9, 27, 17, 51], [5, 25, 61], [7, 49]][: 3 - 2 * step]


def group_trainer(
    folder, model, attention, lora=False, groups=uneven_groups, corrects_sampler=False, replay=0, **changes
):
    """Three groups in passes of two, so the second pass has padding, and the third has nothing else."""
    settings = {
        "per_device_train_batch_size": 8, "gradient_accumulation_steps": 3 + bool(replay), "num_generations": 4,
        "beta": 0.5, "temperature": 0.8, "disable_dropout": True,
    }  # fmt: skip
    options, adapter = _options(folder, model, lora, GRPOConfig, settings | changes)
    options["replay"] = ReplayLoss(replay, uneven_windows) if replay else None
    return GroupTrainer(
        groups, corrects_sampler, attention, processing_class=tiny_tokenizer(), peft_config=adapter, **options
    )


def block_trainer(folder, model, attention, lora=False, **changes):
    """Two steps of four blocks, which are unevenly full."""
    draw = random.Random(0)
    lengths = [[256], [200, 30, 2], [90, 90, 40], [17]] * 2
    blocks = [{"input_ids": draw.choices(range(VOCABULARY), k=sum(each)), "seq_lengths": each} for each in lengths]
    settings = {
        "per_device_train_batch_size": 2, "gradient_accumulation_steps": 2, "train_sampling_strategy": "sequential",
        "prediction_loss_only": True, "label_names": ["labels"],
    }  # fmt: skip
    options, adapter = _options(folder, model, lora, transformers.TrainingArguments, settings | changes)
    if adapter:
        options["model"] = get_peft_model(options["model"], adapter)
    return BlockTrainer(256, attention, train_dataset=blocks, **options)


def uneven_examples():
    """Two steps of eight."""
    return [
        SftExample([*group.prompt_ids, *each.ids], [0] * len(group.prompt_ids) + each.loss_mask)
        for group in (*uneven_groups(0), uneven_groups(1)[0])
        for each in group.trajectories
    ]


def example_trainer(folder, model, attention, lora=False, **changes):
    settings = {
        "per_device_train_batch_size": 4, "gradient_accumulation_steps": 2, "train_sampling_strategy": "sequential",
    }  # fmt: skip
    options, adapter = _options(folder, model, lora, transformers.TrainingArguments, settings | changes)
    if adapter:
        options["model"] = get_peft_model(options["model"], adapter)
    return ExampleTrainer(256, attention, train_dataset=list(in_steps(uneven_examples(), 8, 4)), **options)
