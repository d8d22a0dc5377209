"""Lets accelerate set up FSDP2 on CPU ranks. torch can shard there, and accelerate only lacks the CPU in one list."""

import os

import torch.distributed
from accelerate.state import AcceleratorState, PartialState
from accelerate.utils import DistributedType


def allow_fsdp2_on_cpus():
    begin, barrier = AcceleratorState.__init__, torch.distributed.barrier

    def __init__(self, *arguments, fsdp_plugin=None, **options):
        begin(self, *arguments, fsdp_plugin=fsdp_plugin, **options)
        if fsdp_plugin is not None:
            self.distributed_type, self.fsdp_plugin = DistributedType.FSDP, fsdp_plugin
            PartialState._shared_state["distributed_type"] = DistributedType.FSDP
            if self._mixed_precision != "no":
                fsdp_plugin.set_mixed_precision(self._mixed_precision)
            if hasattr(fsdp_plugin.cpu_offload, "pin_memory"):
                fsdp_plugin.cpu_offload.pin_memory = False

    AcceleratorState.__init__ = __init__
    torch.distributed.barrier = lambda *arguments, device_ids=None, **options: barrier(*arguments, **options)
    os.environ["ACCELERATE_USE_CPU"] = "true"
