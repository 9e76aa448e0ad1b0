"""A user's PyTorch model, on a GPU if there is one."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from feedback_plugins.codecs.neural.external.model import PREFIX, Layout, Model, Side, claim, halves
from feedback_plugins.codecs.neural.external.state_dicts import matching_tensors
from feedback_plugins.codecs.neural.learner import Step
from feedback_plugins.contract import Weights
from feedback_plugins.errors import InputError

try:
    import torch
except ModuleNotFoundError:
    raise InputError('a TorchCodec needs PyTorch: in the csilink folder, run pip install ".[torch]"') from None

_random_lock = threading.RLock()  # PyTorch has one random stream for all threads


class TorchModel(Model):
    def __init__(self, build: Callable[[], Any], layout: Layout, seed: int, threads: int) -> None:
        super().__init__(layout)
        self.seed, self.threads, self.device = seed, threads, _device()
        with _seeded(seed, 0), _threads(1):
            built = build()
            encoder, decoder = halves(built, torch.nn.Module, "nn.Module")
            self.halves = {"encoder": encoder, "decoder": decoder}
            self.whole = built if isinstance(built, torch.nn.Module) else torch.nn.ModuleDict(self.halves)
            claim(self.whole.parameters())
            self.whole.float().to(self.device).eval()
            self.verify()
        self.parameter_count = sum(parameter.numel() for parameter in self.whole.parameters())

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.tensor(array, device=self.device)  # a copy, since a layer may work in place

    def run(self, side: Side, inputs: np.ndarray) -> Any:
        if self.whole.training:
            self.whole.eval()
        with torch.no_grad(), _threads(1):
            outputs = self.halves[side](self._tensor(inputs))
        return outputs.numpy(force=True) if isinstance(outputs, torch.Tensor) else outputs

    @cached_property
    def _optimizer(self) -> torch.optim.Adam:
        """With its state made at once, so that a checkpoint always has the same arrays."""
        trained = [parameter for parameter in self.whole.parameters() if parameter.requires_grad]
        if not trained:
            raise InputError("the model has no parameter to train")
        optimizer = torch.optim.Adam(trained, fused=all(parameter.is_floating_point() for parameter in trained))
        for parameter in trained:
            moments = {name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")}
            optimizer.state[parameter] = moments | {"step": torch.zeros((), device=self.device)}
        return optimizer

    def learn(self, step: Step) -> np.ndarray:
        if not self.whole.training:
            self.whole.train()
        with _seeded(self.seed, step.number), _threads(self.threads), torch.enable_grad():
            codewords = self.halves["encoder"](self._tensor(self.layout.inputs(step.values)))
            if step.offsets:
                offsets = step.offsets(codewords.numpy(force=True).reshape(len(codewords), 1, -1))
                # Quantisation errors grow with the entry. A gradient that did not know would inflate it without end.
                spread = (codewords.var(dim=0, correction=0) + 1e-12).sqrt()
                codewords = codewords + self._tensor(offsets).reshape(codewords.shape) * (spread / spread.detach())
            errors = self.squared_errors(torch, self.halves["decoder"](codewords), self._tensor(step.target))
            self._optimizer.zero_grad()
            (errors * self._tensor(step.weights)).mean().backward()
            self._optimizer.param_groups[0]["lr"] = step.rate
            self._optimizer.step()
        return errors.numpy(force=True)

    def _tensors(self) -> dict[str, torch.Tensor]:
        return {PREFIX + name: tensor for name, tensor in self.whole.state_dict().items()}

    def _state_tensors(self) -> dict[str, torch.Tensor]:
        tensors = {f"state/{name}": tensor for name, tensor in self._tensors().items()}
        for name, parameter in self.whole.named_parameters():
            moments = self._optimizer.state.get(parameter, {})
            tensors |= {f"state/adam/{name}/{kind}": tensor for kind, tensor in moments.items()}
        return tensors

    def export(self) -> Weights:
        return {name: tensor.numpy(force=True).copy() for name, tensor in self._tensors().items()}

    def assign(self, arrays: Weights) -> None:
        _copy(arrays, self._tensors())

    def state(self) -> Weights:
        return {name: tensor.numpy(force=True) for name, tensor in self._state_tensors().items()}

    def set_state(self, arrays: Weights) -> None:
        _copy(arrays, self._state_tensors())

    def read(self, path: Path, side: Side | None) -> None:
        modules = {name: half for name, half in self.halves.items() if side in (None, name)}
        if side and not isinstance(modules[side], torch.nn.Module):
            raise InputError("weights_decoder needs an encoder and a decoder that are nn.Modules, not methods")
        choices = [] if side else [{"model": self.whole.state_dict()}]
        if all(isinstance(module, torch.nn.Module) for module in modules.values()):
            choices.append({name: module.state_dict() for name, module in modules.items()})
        for tensors, arrays in matching_tensors(path, choices):
            _copy(arrays, tensors)

    def flops(self, side: Side, inputs: np.ndarray) -> float:
        from feedback_plugins.codecs.neural.external.torch_flops import FlopCounter

        # With gradients on, PyTorch's transformer layers keep off their fused path, in which nothing can be counted.
        with torch.enable_grad(), _threads(1), FlopCounter() as counter:
            self.whole.to("cpu")
            self.halves[side](torch.tensor(inputs, requires_grad=True).clone())
        self.whole.to(self.device)
        return counter.flops


def _copy(arrays: Weights, tensors: dict[str, torch.Tensor]) -> None:
    for name, array in arrays.items():
        tensors[name].copy_(torch.tensor(np.array(array)))


@cache
def _device() -> torch.device:
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    if device.type == "cuda":
        # cuDNN would choose its kernels by their speed, and round products to ten bits.
        torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark = True, False
        torch.backends.cudnn.allow_tf32 = False
    return device


@contextmanager
def _seeded(seed: int, step: int) -> Iterator[None]:
    """First weights and dropout follow from the seed and the step alone, and the caller's own stream is put back."""
    device = _device()
    on_device = [] if device.type == "cpu" else [torch.accelerator.current_device_index()]
    with _random_lock, torch.random.fork_rng(on_device, device_type=device.type if on_device else "cuda"):
        number = int(np.random.SeedSequence([seed, step]).generate_state(1)[0])
        torch.default_generator.manual_seed(number)
        if on_device:
            torch.get_device_module(device).manual_seed(number)
        yield


@contextmanager
def _threads(count: int) -> Iterator[None]:
    """A study is parallel by task, and sums must not depend on the machine's cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
