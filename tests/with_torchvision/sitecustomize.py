"""vLLM's code for Qwen3.5 and 3.8 imports torchvision, even for text. With this folder on PYTHONPATH, it can.

PyPI's torchvision is built for CUDA, so its operators do not load beside a CPU's torch. Text needs none of them.
"""

import sys
from types import ModuleType

sys.path.append(f"{sys.prefix}/torchvision")
for name in ("torchvision._meta_registrations", "torchvision._autograd_registrations"):
    sys.modules[name] = ModuleType(name)
