"""Counting a PyTorch model's FLOPs on a CPU."""

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry


class FlopCounter(TorchDispatchMode):
    """With PyTorch's own formulas. Its `FlopCounterMode` misses LSTMs, and hooks into the modules of every thread."""

    flops = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        operation = func.overloadpacket
        if operation in flop_registry:
            self.flops += flop_registry[operation](*args, **(kwargs or {}), out_val=result)
        elif operation is torch.ops.aten.mkldnn_rnn_layer:
            inputs, from_input, from_state = args[:3]
            self.flops += 2 * inputs.shape[:2].numel() * (from_input.numel() + from_state.numel())
        return result
