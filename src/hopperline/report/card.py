"""The model card of an exported model."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tomli_w

from hopperline import __version__
from hopperline.evaluate.verdicts import evidence, sentence
from hopperline.recipe import Recipe
from hopperline.recipe.architecture import RANDOM_MODEL
from hopperline.report.provenance import TrainedSource
from hopperline.report.run import RunRecord
from hopperline.report.tables import SummaryView, TextTable

_TRAINING = {"cpt": "continued pretraining", "warm": "supervised fine-tuning (SFT)", "grpo": "GRPO"}
_USE = """```python
from transformers import pipeline

generate = pipeline("text-generation", "path/to/this/folder")
```"""


def model_card(run: RunRecord, model: str, sources: Sequence[TrainedSource]) -> str:
    """A card gets published, so it names no local path, and no list of the user's own patterns or addresses."""
    settings = run.settings
    bundled = run.counts("cpt").get("base_model")
    base = bundled or str(settings["model.name"])
    on_hub = base != RANDOM_MODEL and bool(bundled or "model.files" not in settings)
    start = "a tiny model with random weights" if base == RANDOM_MODEL else _text(base if on_hub else _last_part(base))
    lineage = list(_TRAINING)[: list(_TRAINING).index(model) + 1]
    steps = ", then ".join(_TRAINING[name] for name in lineage if name in run.steps)
    front = {"library_name": "transformers", "pipeline_tag": "text-generation"}
    front |= {"base_model": base} if on_hub else {}
    blocks = [
        "\n".join(
            ["---", *(f"{key}: {json.dumps(value)}" for key, value in front.items()), "tags: [hopperline]", "---"]
        ),
        f"# {_text(run.name)}: {model}",
        f"Hopperline {__version__} trained this model for the domain {_text(_last_part(settings['domain']))}, "
        f"starting from {start}: {steps}. Any LoRA is merged into the weights."
        + (
            " It was trained to continue text, not to chat."
            if "cpt" in run.steps and not settings.get("mining.requests")
            else ""
        ),
        _USE,
        "## Scores",
        *_scores(run, model),
        "## Sources and licences",
        "The base model's licence applies to this model too. These are the files that it was trained on. A model can "
        "repeat its training text, so share it only as you would share them.",
        _table(TextTable("", ["source", "from", "licence", "files"], list(_source_rows(sources)), text_columns=3)),
        "## Recipe",
        "The run's settings, but for local paths and the lists of sources, patterns and other models.",
        _fence(_recipe(settings | {"model.name": base}, on_hub or base == RANDOM_MODEL)),
    ]
    return "\n\n".join(blocks) + "\n"


def _scores(run: RunRecord, model: str) -> Iterator[str]:
    if run.evaluation is None:
        yield "It has not been evaluated."
        return
    findings = SummaryView(run.evaluation.summary)
    yield f"This is the model `{model}` of these tables. All the tasks were held out from training."
    for row in findings.comparisons(findings.summary["headline"]):
        if row["after"] == model:
            yield f"**{_text(sentence(row))}** {_text(evidence(row))}"
    yield from map(_table, (findings.verdict_table(), findings.score_table()))
    yield from (f"Warning: {_text(warning)}" for warning in findings.warnings())


def _source_rows(sources: Sequence[TrainedSource]) -> Iterator[list[str]]:
    for source in sources:
        origin = source.origin.get("bundled_from", source.origin)
        location = str(origin.get("location", ""))
        remote = re.match(r"[a-z][\w+]+:|\w+@", location) and not location.startswith("file:")
        pin = next((origin[key] for key in ("commit", "sha256", "revision") if origin.get(key)), None)
        where = (location.partition("?")[0] if remote else "local files") + (f" at {pin}" if pin else "")
        yield from ([source.name, where, name, str(count)] for name, count in Counter(source.licenses).most_common())


def _recipe(settings: Mapping[str, Any], with_model: bool) -> str:
    tables: dict[str, Any] = {}
    for key in Recipe().settings():
        value = settings.get(key)
        private = isinstance(value, list) and key.startswith(("collect.", "data.", "eval."))
        private |= isinstance(value, str) and (value.startswith(("/", "~")) or (key == "model.name" and not with_model))
        if value is not None and not private:
            *parents, leaf = key.split(".")
            table = tables
            for parent in parents:
                table = table.setdefault(parent, {})
            table[leaf] = value
    return tomli_w.dumps(tables)


def _last_part(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def _text(value: str) -> str:
    """Escapes Markdown, so that a name that the user chose stays plain text, in a table too."""
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(value.split()))


def _table(table: TextTable) -> str:
    rule = ["---" if number < table.text_columns else "--:" for number in range(len(table.header))]
    lines = [list(map(_text, table.header)), rule, *(list(map(_text, row)) for row in table.rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _fence(toml: str) -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", toml))])
    return f"{fence}toml\n{toml}{fence}"
