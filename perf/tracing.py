"""Counts what a GPU would do, from the operations on hollow tensors.

An operation outside a compiled graph is one kernel, which reads its inputs and writes its outputs. Within one, it is
taken that the compiler joins all connected operations between two matrix products, so those figures are estimates.
"""

import operator
import weakref
from collections import Counter
from contextlib import ExitStack, contextmanager
from functools import partial
from unittest.mock import patch

import torch
from hollow import run_hollow, tensors_in
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._inductor.decomposition import select_decomp_table
from torch.distributed.tensor import DTensor
from torch.utils._python_dispatch import TorchDispatchMode
from trl.kernels import chunked_logprob

from hopperline.models import fusion, tree_attention

_PRODUCTS = {"mm", "addmm", "bmm", "baddbmm", "_grouped_mm"}
_FREE = {"empty", "empty_like", "empty_strided", "new_empty", "_unsafe_view", "lift_fresh", "device", "sym_size"}
_GATHERS = {"embedding", "index", "index_select", "gather"}
_WAITS = {"_local_scalar_dense", "nonzero", "masked_select", "masked_scatter", "_unique2", "equal", "is_nonzero"}


def _name(operation) -> str:
    return getattr(operation, "_opname", "")


def _is_attention(operation) -> bool:
    return "attn" in _name(operation) or "attention" in _name(operation)


def _is_free(operation) -> bool:
    return not _name(operation) or operation.is_view or _name(operation) in _FREE


def _bytes(*values) -> int:
    return sum(min(each.numel() * each.itemsize, each.untyped_storage().nbytes()) for each in tensors_in(*values))


class Tally(TorchDispatchMode):
    """`bytes` leaves out matrix products and attention. `peak_bytes` is of all tensors that it has seen."""

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()
        self.counts, self.paused = Counter(), False
        self.peak_bytes = self._held = 0
        self._sizes: dict[int, int] = {}

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        if any(each not in (torch.Tensor, torch.nn.Parameter) for each in types) or torch.compiler.is_compiling():
            return NotImplemented if DTensor in types else operation(*arguments, **options or {})
        result = run_hollow(operation, arguments, options or {})
        if self.paused:
            return result
        self.hold(result)
        masked = "index" in _name(operation) and any(each.dtype == torch.bool for each in tensors_in(arguments[1:]))
        self.counts["host_syncs"] += masked or _name(operation) in _WAITS
        if not _is_free(operation):
            self.launch(operation, _bytes(result, result if _name(operation) in _GATHERS else arguments))
        return result

    def launch(self, operation, moved: int) -> None:
        self.counts["kernels"] += 1
        if _is_attention(operation):
            self.counts["attention_backward" if "backward" in _name(operation) else "attention_forward"] += 1
        elif _name(operation) not in _PRODUCTS:
            self.counts["bytes"] += moved

    def hold(self, values) -> None:
        for each in tensors_in(values):
            self.hold_storage(each.untyped_storage())

    def hold_storage(self, storage) -> None:
        if storage.device.type == "meta":
            return
        if id(storage) not in self._sizes:
            weakref.finalize(storage, self._release, id(storage))
        self._held += storage.nbytes() - self._sizes.get(id(storage), 0)
        self._sizes[id(storage)] = storage.nbytes()
        self.peak_bytes = max(self.peak_bytes, self._held)

    def _release(self, storage: int) -> None:
        self._held -= self._sizes.pop(storage)


class _FusedGraph(torch.fx.Interpreter):
    def __init__(self, tallies: list[Tally], module, _) -> None:
        super().__init__(module)
        self._tallies, self._boxed_call = tallies, True
        depth, self._source, self._kernel = {}, {}, {}
        for node in module.graph.nodes:
            whole = _name(node.target) in _PRODUCTS or _is_attention(node.target)
            inputs = node.all_input_nodes
            depth[node] = whole + max((depth[each] for each in inputs), default=0)
            is_view = node.op == "call_function" and inputs and _is_free(node.target)
            self._source[node] = self._source[inputs[0]] if is_view and node.target != operator.getitem else node
            if node.op == "call_function" and not whole and not _is_free(node.target):
                sources = [self._source[each] for each in inputs if depth[each] == depth[node]]
                joined = {node}.union(*(self._kernel.get(each, ()) for each in sources))
                self._kernel |= dict.fromkeys(joined, frozenset(joined))
        # The tensors that reach memory, for each fused kernel: what it reads, and what others read of its results.
        self._moves = {kernel: set() for kernel in self._kernel.values()}
        for node in module.graph.nodes:
            for source in (self._source[each] for each in node.all_input_nodes if self._source[node] is node):
                for kernel in {self._kernel.get(source)} ^ {self._kernel.get(node)}:
                    self._moves.get(kernel, set()).add(source)
        self._stored = set().union(*self._moves.values())

    def __call__(self, arguments: list):
        tally = self._tallies[-1]
        tally.paused = True
        inputs = (node for node in self.graph.nodes if node.op == "placeholder")
        self._sizes = dict(zip(inputs, map(_bytes, arguments), strict=True))
        outputs = self.boxed_run(arguments)
        tally.paused = False
        for moved in self._moves.values():
            tally.launch(None, sum(self._sizes[each] for each in moved))
        return outputs

    def run_node(self, node):
        result, tally = super().run_node(node), self._tallies[-1]
        self._sizes[node] = _bytes(result)
        if node.op == "call_function" and _name(node.target) and not _is_free(node.target):
            if node not in self._kernel:
                tally.launch(node.target, 0)
            if node not in self._kernel or node in self._stored:
                tally.hold(result)
        return result


_TALLIES: list[Tally] = []
_BACKEND = aot_autograd(
    fw_compiler=partial(_FusedGraph, _TALLIES),
    partition_fn=partial(min_cut_rematerialization_partition, compiler="inductor"),
    decompositions=select_decomp_table(),
)


@contextmanager
def as_on_a_gpu():
    """Yields a `Tally`. Where a GPU has one kernel of its own, that stands in for the many operations of a CPU."""
    _TALLIES[:] = [tally := Tally()]

    def one_kernel(times_over: int):
        return lambda tile, *_, **__: tally.launch(None, times_over * _bytes(tile))

    def resize(storage, size: int, resize=torch.UntypedStorage.resize_):
        """FSDP2 frees a gathered weight so. Made larger, the storage has nothing to copy."""
        resize(resize(storage, 0), size)
        tally.hold_storage(storage)

    with ExitStack() as stack:
        stack.enter_context(patch.object(torch.UntypedStorage, "resize_", resize))
        for name, times_over in {"_forward_tile": 1, "_backward_tile": 2, "_addmm_fp32": 0}.items():
            stack.enter_context(patch.object(chunked_logprob, name, one_kernel(times_over)))
        stack.enter_context(patch.object(torch, "tensor", partial(_made_from_numbers, torch.tensor)))
        stack.enter_context(patch.object(fusion, "rms_norm", _fused_norm))
        stack.enter_context(patch.dict(tree_attention._SPAN_TOKENS, cpu=tree_attention._SPAN_TOKENS["cuda"]))
        stack.enter_context(patch.object(tree_attention, "_FLOAT32_DEVICES", set()))
        stack.enter_context(torch.compiler.set_stance(force_backend=_BACKEND))
        with tally:
            yield tally


def _made_from_numbers(make, *arguments, **options):
    """A copy straight to the device waits for it."""
    _TALLIES[-1].counts["host_syncs"] += "device" in options and not torch.compiler.is_compiling()
    return make(*arguments, **options)


@torch.compile(dynamic=False)
def _fused_norm(*arguments):
    return torch.nn.functional.rms_norm(*arguments)
