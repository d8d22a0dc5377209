"""The adapter to TRL's vLLM support: an engine, served or colocated, that can be given new weights."""

import os
import socket
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from safetensors.torch import save_file
from trl.generation.vllm_generation import VLLMGeneration

from hopperline.data.parallel import no_proxy_with
from hopperline.inference.sampler import Request, Sample
from hopperline.inference.vllm_server import ServerSampler
from hopperline.inference.vllm_spec import CPU_ENVIRONMENT
from hopperline.recipe import Recipe

Weights = Callable[[], Iterator[tuple[str, Any]]]


def generation_options(recipe: Recipe, context_tokens: int, url: str | None) -> dict[str, Any]:
    """The arguments of TRL's VLLMGeneration."""
    settings = recipe.grpo
    if url:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            return {"mode": "server", "server_base_url": url, "group_port": probe.getsockname()[1]}
    return {
        "mode": "colocate",
        "tensor_parallel_size": settings.tensor_parallel,
        "gpu_memory_utilization": settings.vllm_memory,
        "max_model_length": context_tokens,
        "max_num_seqs": max(settings.batch_size * settings.tensor_parallel // settings.workers, settings.group_size),
    }


class _Generation(VLLMGeneration):
    """Under ZeRO-3, TRL would gather a whole LoRA model at once. This gives it the weights one at a time."""

    def __init__(self, weights: Weights, **options: Any) -> None:
        self._iter_named_params = weights
        super().__init__(**options)
        self._pushes = 0

    def sync_weights(self) -> None:
        """TRL lists the weights once, and under LoRA later syncs have fewer than the first."""
        self._pushes += 1
        if self._pushes == 2:
            self._weight_metadata = None
        super().sync_weights()


def _reload_call(tensors: dict[str, Any], model: Any, folder: Path) -> dict[str, Any]:
    """Sends weights through a file. A CPU has no NCCL, and there vLLM repacks weights, so none can be set in place."""
    embeddings = next((weight for name, weight in tensors.items() if "embed_tokens" in name), None)
    if model.config.tie_word_embeddings and embeddings is not None:  # or the output layer would keep its old weights
        tensors["lm_head.weight"] = embeddings.clone()
    folder.mkdir(parents=True, exist_ok=True)
    save_file(tensors, folder / "model.safetensors")
    return {"method": "reload_weights", "kwargs": {"weights_path": str(folder)}}


def _bypass_proxy(url: str) -> None:
    os.environ["no_proxy"] = no_proxy_with(urlsplit(url).hostname or "")


class ServedEngine:
    """Only the first rank talks to the server. Every rank must call `push`."""

    def __init__(self, server: ServerSampler, weights: Weights, folder: Path, on_gpu: bool, **options: Any) -> None:
        self.sample, self.logprobs = server.sample, server.logprobs
        self._server, self._weights, self._folder, self._model = server, weights, folder, options["model"]
        self._first = options["accelerator"].is_main_process
        _bypass_proxy(server.url)
        self._nccl = _Generation(weights, **options) if on_gpu else None
        self._reload: dict[str, Any] | None = None

    def push(self) -> None:
        """The trainers' part of a sync. The weights may change once it returns."""
        if self._nccl:
            self._nccl.sync_weights()
        else:
            self._push_through_files()

    def _push_through_files(self) -> None:
        tensors = {name: weight for name, weight in self._weights() if self._first}
        if self._first:
            self._reload = _reload_call(tensors, self._model, self._folder)

    def adopt(self, version: int) -> None:
        """The server's part. It makes no collective call, so any thread of the first rank may wait for it."""
        if self._reload:
            self._server.call("/collective_rpc", self._reload)
        self._server.reset_prefix_cache()  # TRL asks too, and does not read the answer
        self._server.call("/update_weight_version", {"new_version": str(version)})

    def version(self) -> str:
        return self._server.call("/weight_info", method="GET")["weight_version"]


class ColocatedEngine:
    """The ranks of one tensor-parallel group must make the same calls with the same arguments."""

    def __init__(self, weights: Weights, folder: Path, on_gpu: bool, **options: Any) -> None:
        self._weights, self._folder, self._on_gpu = weights, folder, on_gpu
        os.environ.update({"VLLM_NO_USAGE_STATS": "1", **({} if on_gpu else CPU_ENVIRONMENT)})
        self._generation = _Generation(weights, **options)
        self._llm = self._generation.llm

    def push(self) -> None:
        if self._on_gpu:
            self._generation.sync_weights()
        else:
            self._llm.collective_rpc(**_reload_call(dict(self._weights()), self._generation.model, self._folder))
            self._llm.reset_prefix_cache()

    def adopt(self, version: int) -> None:
        self._llm.update_weight_version(str(version))

    def version(self) -> str:
        return self._llm.get_weight_version()

    def sample(self, requests: Sequence[Request]) -> list[Sample]:
        """Steps the engine itself, so that an answer ends when it is complete, and not only at an end token."""
        from vllm import SamplingParams
        from vllm.sampling_params import RequestOutputKind

        engine, samples = self._llm.llm_engine, [Sample([], []) for _ in requests]
        for number, each in enumerate(requests):
            options = SamplingParams(
                max_tokens=each.max_tokens, temperature=each.temperature, seed=each.seed, logprobs=0,
                output_kind=RequestOutputKind.DELTA,
            )  # fmt: skip
            engine.add_request(str(number), {"prompt_token_ids": list(each.prompt)}, options)
        while engine.has_unfinished_requests():
            for output in engine.step():
                number, new = int(output.request_id), output.outputs[0]
                samples[number].ids.extend(new.token_ids)
                samples[number].logprobs.extend(_chosen(new.token_ids, new.logprobs or []))
                if not output.finished and requests[number].finished(samples[number].ids):
                    engine.abort_request([output.request_id])
        return samples

    def logprobs(self, sequences: Sequence[Sequence[int]]) -> list[list[float]]:
        from vllm import SamplingParams

        inputs = [{"prompt_token_ids": list(each)} for each in sequences]
        outputs = self._llm.generate(inputs, SamplingParams(max_tokens=1, prompt_logprobs=0), use_tqdm=False)
        return [_chosen(output.prompt_token_ids[1:], output.prompt_logprobs[1:]) for output in outputs]


def _chosen(ids: Sequence[int], candidates: Any) -> list[float]:
    return [given[token].logprob for token, given in zip(ids, candidates, strict=True)]
