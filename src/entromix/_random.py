"""The `rng` keyword: what NumPy takes, a JAX key or a PyTorch generator."""

import sys
from collections.abc import Callable
from typing import Any

import array_api_compat as compat
import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

from entromix._arrays import Array, is_readable
from entromix._cached import cached_property


def host_seed(rng: Any, template: Array = None) -> Any:
    """`rng` in a form that `numpy.random.default_rng` takes.

    None follows `torch.manual_seed` if `template` is a PyTorch tensor.
    """
    if _is_torch_generator(rng) or (rng is None and compat.is_torch_array(template)):
        return _ForeignSeed(rng)
    if compat.is_jax_array(rng) and (rng.shape or rng.dtype.name.startswith("key")):
        return _ForeignSeed(rng)
    return int(rng) if compat.is_jax_array(rng) or compat.is_torch_array(rng) else rng


def device_key(seed: Any, template: Array) -> Any:
    """What `device_bits` takes in the library of `template`, from a `host_seed`."""
    source = seed.source if isinstance(seed, _ForeignSeed) else seed
    is_torch = compat.is_torch_array(template)
    if is_torch and (source is None or _is_torch_generator(source)):
        return source
    if not is_torch and isinstance(seed, _ForeignSeed) and compat.is_jax_array(source):
        return source
    number = int(np.random.default_rng(seed).integers(2**63 if is_torch else 2**31))
    if not is_torch:
        return sys.modules["jax"].random.key(number)
    device = "cpu" if template.is_meta else template.device
    return sys.modules["torch"].Generator(device).manual_seed(number)


def device_bits(key: Any, step: Any, shape: tuple[int, ...], template: Array) -> Array:
    """Random int32 on the device of `template`. Calls with one key must differ in `step`."""
    if compat.is_torch_array(template):
        torch, device = sys.modules["torch"], template.device if key is None else key.device
        bits = torch.randint(
            -(2**31), 2**31, shape, generator=key, dtype=torch.int32, device=device
        )
        return bits.to(template.device)
    random = sys.modules["jax"].random
    return random.bits(random.fold_in(key, step), shape, "uint32").view("int32")


class _ForeignSeed(ISpawnableSeedSequence):
    """Reads a seed from another library only if NumPy draws, so that draws on a device do not."""

    def __init__(self, source: Any) -> None:
        self.source = source

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return self._sequence.generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> Any:
        return self._sequence.spawn(n_children)

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any]]:
        return np.random.SeedSequence, (self._sequence.entropy,)

    @cached_property
    def _sequence(self) -> np.random.SeedSequence:
        if not compat.is_jax_array(self.source):
            torch, device = sys.modules["torch"], getattr(self.source, "device", "cpu")
            words = torch.randint(2**62, (2,), generator=self.source, device=device)
        elif is_readable(self.source):
            words = sys.modules["jax"].random.bits(self.source, (4,), "uint32")
        else:
            raise ValueError(
                "rng is a traced JAX key, but this call draws on the host. Call it outside jax.jit "
                "and jax.vmap, or give a measure JAX arrays and draws=."
            )
        return np.random.SeedSequence(words.tolist())


def _is_torch_generator(rng: Any) -> bool:
    return isinstance(rng, getattr(sys.modules.get("torch"), "Generator", ()))
