"""Borrows a model and PyTorch's generators, and gives them back as they were."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any

import torch


@contextmanager
def borrowed(model: torch.nn.Module) -> Iterator[None]:
    """Evaluation mode and no gradients, on copies of the buffers."""
    modes = [(module, module.training) for module in model.modules()]
    with ExitStack() as undo, torch.no_grad():
        undo.callback(_restore_modes, modes)
        for module, _ in modes:
            # Writing old values back in place would invalidate a pending backward pass.
            for name, buffer in list(module.named_buffers(recurse=False, remove_duplicate=False)):
                undo.callback(setattr, module, name, buffer)
                setattr(module, name, buffer.clone())
        model.eval()
        yield


@contextmanager
def one_thread(needed: bool) -> Iterator[None]:
    """For small operations, where PyTorch's threads can wait far longer than they work."""
    with ExitStack() as undo:
        if needed and torch.backends.openmp.is_available():  # no other pool can be resized
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield


def _restore_modes(modes: list[tuple[torch.nn.Module, bool]]) -> None:
    for module, mode in modes:
        if module.training != mode:
            module.train(mode)  # a model may do more here than set a flag
    for module, mode in modes:
        module.training = mode


class Generators:
    """The global generators of the processor and of a model's devices, and any `others`."""

    def __init__(self, model: torch.nn.Module, *others: Any) -> None:
        devices = {tensor.device for tensor in chain(model.parameters(), model.buffers())}
        devices |= {other.device for other in others if torch.is_tensor(other)}
        self._devices = [device for device in devices if device.type != "cpu"]
        self._own = [torch.default_generator]
        self._own += [other for other in others if isinstance(other, torch.Generator)]

    def state(self) -> list[torch.Tensor]:
        on_devices = [torch.get_device_module(d).get_rng_state(d) for d in self._devices]
        return [generator.get_state() for generator in self._own] + on_devices

    def restore(self, state: list[torch.Tensor]) -> None:
        for generator, saved in zip(self._own, state, strict=False):
            generator.set_state(saved)
        for device, saved in zip(self._devices, state[len(self._own) :], strict=True):
            torch.get_device_module(device).set_rng_state(saved, device)

    def seed(self, seed: int) -> None:
        devices = ["cpu"] * len(self._own) + self._devices
        seeded = (torch.Generator(d).manual_seed(seed + i) for i, d in enumerate(devices))
        self.restore([generator.get_state() for generator in seeded])

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Leave every state as it was found."""
        state = self.state()
        try:
            yield
        finally:
            self.restore(state)
