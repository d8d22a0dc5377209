"""What the trainers of CPT, SFT and GRPO share: how a pass is computed, by the quickest path that is right."""

import time
from collections.abc import Callable
from itertools import cycle, islice
from typing import Any

import torch

from hopperline.console import log
from hopperline.models.fusion import Fusion, decoder_layers
from hopperline.train import ranks
from hopperline.train.fast_path import FastPath
from hopperline.train.flops import FlopMeter
from hopperline.train.layouts import Layout, Pass, Scored
from hopperline.train.sharding import Sharded, plain_model

Checkpointing = Callable[[str, int], int]
"""From a path and a pass's tokens, to how many layers must recompute their activations for the pass to fit."""

_PROBE_TOKENS = 24
_TIMINGS = 2  # of each path, after one pass that compiles it
_HOPELESS = 1.5  # with this many times the tokens, the plain path is not timed. It could run out of memory


class PassTrainer(Sharded):
    """Comes before a Trainer among a class's bases. A batch is a dict, with a `Pass` under "work"."""

    ref_model: Any = None
    temperature = 1.0
    longest: int
    """The longest sequence of this step, on any rank."""

    def __init__(self, slower: str, attention: str, checkpointing: Checkpointing | None = None, **options: Any) -> None:
        """Without `checkpointing`, the arguments' `gradient_checkpointing` holds for every layer."""
        super().__init__(**options)
        self.fast_path, self.meter = FastPath(attention, slower), FlopMeter(self.model, self.args.bf16)
        self._layers, self._checkpointing = decoder_layers(self.model), checkpointing
        self._models = [plain_model(self.model)]
        if self.ref_model is not None:
            self._models.append(self.accelerator.unwrap_model(self.ref_model))
        fuses = attention in ("auto", "fused")
        self._fusions = [Fusion(each, not self.is_deepspeed_enabled) for each in self._models] if fuses else []
        self._is_sharded = self.is_deepspeed_enabled or self.is_fsdp_enabled  # type: ignore[attr-defined]
        self._host_group = ranks.tcp_group() if self._is_sharded and checkpointing else None
        self.checkpointed_layers = 0
        self.trial = False
        """Whether this pass is only being timed, and must leave no trace."""
        self._real = self._computed = 0

    def pass_loss(self, model: Any, batch: dict[str, Any], layout: Layout) -> Any:
        """The weighted cross-entropy of the scored tokens."""
        work = batch["work"]
        return -(self.score(model, layout)[0] * work.for_each_token(work.weights, self.accelerator.device)).sum()

    def score(self, model: Any, layout: Layout, entropy: bool = False, trains: bool = True) -> tuple[Any, Any]:
        if self.model.training and not self.trial:
            self.meter.count(layout.positions, len(layout.targets), backward=trains)
        with self.accelerator.autocast():
            return layout.score(model, self.fast_path.tiled, entropy)

    def compute_loss(self, model: Any, inputs: dict[str, Any], *_: Any, **__: Any) -> Any:
        work = inputs["work"]
        self._check(work)
        layout = self._lay_out(work, path := self.path)
        if self.model.training:
            self._set_checkpointing(path, layout.tokens)
            if not self.trial:
                self._real, self._computed = self._real + len(layout.positions), self._computed + layout.tokens
        return self.pass_loss(model, inputs, layout)

    def training_step(self, model: Any, inputs: dict[str, Any], *arguments: Any, **options: Any) -> Any:
        self._check(inputs["work"])
        if self.fast_path.rivals and self.path != "plain":
            model.train()
            self._race(model, inputs)
        return super().training_step(model, inputs, *arguments, **options)  # type: ignore[misc]

    @property
    def path(self) -> str:
        return self.fast_path.name if self.fast_path.fits(self._models[0], self.longest) else "plain"

    def _lay_out(self, work: Pass, path: str) -> Layout:
        for fusion in self._fusions:
            fusion.on = path == "fused"
        return Layout(work, "flash" if path == "fused" else path, self.temperature, self.accelerator.device)

    def _check(self, work: Pass) -> None:
        def probe(path: str, tiled: bool) -> Any:
            """On real tokens, in sequences that part at the start, in the middle and at the end."""
            ids = list(islice(cycle(work.sequences[0].ids), _PROBE_TOKENS))
            sequences = ids, ids[: len(ids) // 2] + ids[::-1], ids[:-1] + ids[:3], ids[::-1]
            layout = self._lay_out(Pass([[Scored.whole(each)] for each in sequences], [], work.share), path)
            with self.accelerator.autocast():
                return layout.score(self.model_wrapped if self.is_deepspeed_enabled else self.model, tiled)[0]

        self.fast_path.check(self._models, probe, self.args.bf16)

    def _set_checkpointing(self, path: str, tokens: int) -> None:
        """Sharded ranks must recompute the same layers, and ZeRO-3 fetches ahead well only if those do not change."""
        count = len(self._layers) if self.args.gradient_checkpointing else 0
        if count and self._checkpointing and self.fast_path.tiled:  # the plan has no room for whole logits
            count = self._checkpointing(path, tokens)
            if self._is_sharded:
                count = max(self.checkpointed_layers, *ranks.gather(count, self._host_group))
        self.checkpointed_layers = count
        if path == "fused" and self._fusions[0].whole_layers:
            self._fusions[0].recomputed, count = count, 0
        for number, layer in enumerate(self._layers):
            layer.gradient_checkpointing = number < count

    def _race(self, model: Any, batch: dict[str, Any]) -> None:
        """Times this pass by each path, and keeps the one whose slowest rank is quickest."""
        work, rivals = batch["work"], self.fast_path.rivals
        if any(ranks.gather(len(work.rows) * work.width > _HOPELESS * len(work.tree.ids))):
            rivals = [name for name in rivals if name != "plain"]
        syncs, self.accelerator.sync_gradients, self.trial = self.accelerator.sync_gradients, False, True
        seconds, layers = {}, {}
        for name in rivals:
            self.fast_path.name, self.checkpointed_layers = name, 0
            try:
                seconds[name] = min([max(ranks.gather(self._time(model, batch))) for _ in range(1 + _TIMINGS)][1:])
            except RuntimeError as error:  # the compiler's failures, and running out of memory
                cause = str(error).strip().partition("\n")[0][:200]
                log.warning('attention "%s" failed while it was timed. Name another, to pass it over: %s', name, cause)
                if self._is_sharded or ranks.count() > 1 or (name == rivals[-1] and not seconds):
                    raise  # other ranks, or gathered weights, are left in the middle of a pass
            layers[name] = self.checkpointed_layers
        self.accelerator.sync_gradients, self.trial = syncs, False
        self.fast_path.choose(quickest := min(seconds, key=seconds.__getitem__))
        self.checkpointed_layers = layers[quickest]
        if ranks.rank() == 0:
            times = ", ".join(f"{name} {each:.3f} s" for name, each in seconds.items())
            log.info('attention "%s" is quickest here. A pass took: %s', quickest, times)

    def _time(self, model: Any, batch: dict[str, Any]) -> float:
        """The gradients are multiplied by 0, so they add nothing to the step's."""
        wait_for_device = torch.get_device_module(self.accelerator.device).synchronize
        wait_for_device()
        began = time.perf_counter()
        self.accelerator.backward(self.compute_loss(model, batch) * 0)
        wait_for_device()
        return time.perf_counter() - began

    def measure_speed(self, seconds: float) -> dict[str, Any]:
        """Throughput and MFU over all ranks, since the last call. Every rank must call it."""
        real, computed = map(sum, zip(*ranks.gather((self._real, self._computed)), strict=True))
        self._real = self._computed = 0
        return {
            "tokens_per_second": real / seconds,
            "real_tokens": real / computed,
            "flop_utilisation": self.meter.mfu(seconds),
            "attention": self.fast_path.name,
            "checkpointed_layers": self.checkpointed_layers,
        }
