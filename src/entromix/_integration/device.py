"""The costly part of sampling a NumPy mixture, done on a PyTorch device: draws and sums over pairs.

The plan, the integrand and the error stay on the host, so they are the same on every device.
"""

from typing import Any

import numpy as np

from entromix._arrays import Array, invert_lower, like, to_numpy
from entromix._families import LocationScale
from entromix._integration import nets
from entromix._integration.problem import Expectation
from entromix._kernels import Density, Points, Profile, Sums, Terms
from entromix._random import device_bits, device_key

_TASK_CYCLES = 2e10  # of a processor: enough to fill a GPU, and still short there
_TASK_ELEMENTS = 2**22
_SINGLE = 2.0**-24  # the rounding of a float32


def checked_device(device: Any) -> Any:
    """The `torch.device` that the keyword names."""
    try:
        import torch
    except ImportError:
        raise ValueError(f"device={device!r} needs PyTorch; run pip install torch.") from None
    try:
        probe = torch.zeros(1, dtype=torch.float64, device=torch.device(device))
        probe.item()
    except Exception as error:  # each back end has its own kind
        raise ValueError(
            f"device={device!r} is not a device with float64 that PyTorch can use here; name "
            "another, such as 'cuda:0' or 'cpu', or leave it out."
        ) from error
    return probe.device


def task_points(problem: Expectation) -> float:
    """How many draws to send through a device at once."""
    return min(_TASK_CYCLES / problem.cost, _TASK_ELEMENTS / problem.law.dimension)


def draw_on_device(
    own: LocationScale, length: int, plain: bool, rng: np.random.Generator, device: Any
) -> tuple[np.ndarray, np.ndarray]:
    """A row of standard draws (R, d, m) for each component, and the same draws stretched."""
    import torch

    template = torch.empty(0, dtype=torch.float64, device=device)
    shape = own.size, own.noise_dimension, length if plain else 1, 1
    bits = device_bits(device_key(rng, template), 0, shape, template)
    z = nets.tensor_noise(bits, 1 if plain else length, own.noise, template).flatten(2)
    own = own.map(lambda array: like(array, template))
    u = own.standard_draws(z if plain else torch.cat([z, -z], dim=-1))
    return to_numpy(u), to_numpy(own.stretch(u))


def moved(density: Density, device: Any) -> Density:
    """`density` with its sums on `device`, unless some terms can be evaluated in NumPy only."""
    is_movable = all(isinstance(terms.profile, Profile) for terms in density.stacks)
    return _DeviceDensity(density, device) if is_movable else density


class _DeviceDensity(Density):
    """Takes and returns NumPy arrays. It works in float32 where the accuracy allows."""

    def __init__(self, host: Density, device: Any) -> None:
        import torch

        # Float32 gains far more here than on the host, so it may use more of a tight tolerance.
        accuracy = max(host.accuracy, min(4 * host.accuracy, 1e-4))
        centre = host.stacks[0].loc.mean(axis=1)
        loss = max(_single_rounding(terms, centre) for terms in host.stacks)
        is_single = loss <= accuracy / 2
        # Float64 needs no centring, which could move the edge of a set by a last digit.
        self.centre, loss = (centre, loss) if is_single else (np.zeros_like(centre), 0.0)
        self.template = torch.empty(
            0, dtype=torch.float32 if is_single else torch.float64, device=device
        )
        stacks = [self._terms(terms) for terms in host.stacks]
        super().__init__(stacks, accuracy=accuracy - loss, compiled=False)
        self.rounding += loss

    def log_total(self, points: Points) -> np.ndarray:
        return to_numpy(super().log_total(self._points(points)))

    def sums(
        self, points: Points, *, skip: np.ndarray | None = None, floor: Array | None = None
    ) -> Sums:
        return Sums(*map(to_numpy, super().sums(self._points(points), skip=skip)))

    def posteriors(self, points: Points, log_total: Array) -> np.ndarray:
        return to_numpy(super().posteriors(self._points(points), self._sent(log_total)))

    def _sent(self, array: np.ndarray) -> Array:
        return like(array, self.template)

    def _terms(self, terms: Terms) -> Terms:
        arrays = terms.log_height, terms.loc - self.centre[:, None], terms.gain
        return Terms(terms.profile, *map(self._sent, arrays))

    def _points(self, points: Points) -> Points:
        anchor = points.anchor - self.centre[points.owner % len(self.centre)]
        return Points(self._sent(anchor), self._sent(points.offset), points.owner)


def _single_rounding(terms: Terms, centre: np.ndarray) -> float:
    """What a logarithm loses if these terms are held in float32, as offsets from `centre`."""
    assert isinstance(terms.profile, Profile)
    gain, d = np.abs(terms.gain), terms.loc.shape[-1]
    steepest = gain.max(axis=-1) if terms.is_correlated else gain
    if terms.profile.is_flat or steepest.min() < 1e-15 or steepest.max() > 1e15:
        return np.inf
    reach = np.abs(terms.loc - centre[:, None])
    if terms.is_correlated:  # a draw's coordinates cancel too, along a thin direction
        reach = reach + np.linalg.norm(invert_lower(terms.gain), axis=-1)
        reach = (gain @ reach[..., None])[..., 0]
    else:
        reach = gain * reach
    height = np.abs(terms.log_height).max(where=terms.log_height > -np.inf, initial=0.0)
    return _SINGLE * float(4 * np.linalg.norm(reach, axis=-1).max() + 4 * height + 8 * d)
