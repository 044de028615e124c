"""Changes to a flat NumPy batch that keep I(X; component) and make it cheaper to integrate."""

from dataclasses import replace

import numpy as np

from entromix._arrays import invert_lower
from entromix._families import (
    Box,
    CorrelatedGaussian,
    Family,
    Gaussian,
    Laplace,
    LocationScale,
)
from entromix._mixture.stacked import Stacked

_WORTH_MERGING = 32  # components; below this, a search for duplicates costs more than they do
WORTH_ARRANGING = 256


def distinct(m: Stacked) -> Stacked:
    """The same distribution without its zero weights and, if it is large, its duplicates."""
    if m.masses.all() and (m.size < _WORTH_MERGING or len(m.masses) > 1):
        return m
    stacks, log_masses = [], []
    for stack, span in m.spans():
        log_mass = m.log_masses[:, span]
        kept = np.flatnonzero((m.masses[:, span] > 0).any(axis=0))
        if len(kept) and isinstance(stack, LocationScale) and len(m.masses) == 1:
            order, starts = equal_components(stack, kept)
            kept, log_mass = (
                order[starts],
                np.logaddexp.reduceat(log_mass[:, order], starts, axis=1),
            )
        else:
            log_mass = log_mass[:, kept]
        if len(kept):
            stacks.append(stack.take(kept))
            log_masses.append(log_mass)
    joined = np.hstack(log_masses)
    return Stacked(tuple(stacks), np.exp(joined), joined)


def equal_components(stack: LocationScale, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The components `among`, with equal ones made adjacent, and where each run starts."""
    arrays = [
        a[0].reshape(stack.size, -1) for a in stack.arrays().values() if a.shape[1] == stack.size
    ]
    key = sum(a @ np.sqrt(np.arange(2, a.shape[1] + 2) + np.pi) for a in arrays)
    order = among[np.argsort(np.asarray(key)[among], kind="stable")]
    is_new = np.r_[True, np.diff(np.asarray(key)[order]) != 0]
    suspects = np.flatnonzero(~is_new)
    for a in arrays:
        is_new[suspects] |= (a[order[suspects]] != a[order[suspects - 1]]).any(axis=1)
    return order, np.flatnonzero(is_new)


def essential(m: Stacked, negligible: float) -> tuple[Stacked, np.ndarray]:
    """The mixture in only the directions in which its components differ.

    Directions that together carry less than `negligible` nats go too. The second result bounds
    the information that is lost with them.
    """
    nothing = np.zeros(len(m.masses))
    if m.dimension == 1:
        return m, nothing
    if all(isinstance(stack, Gaussian) for stack in m.stacks):
        m = replace(m, stacks=tuple(map(_shared_if_equal, m.stacks)))
        stack = m.stacks[0]
        assert isinstance(stack, Gaussian)
        if len(m.stacks) == 1 and stack.is_shared:
            return _main_directions(m, stack, negligible)
        if any(isinstance(stack, CorrelatedGaussian) for stack in m.stacks):
            return _whitened(m), nothing
    if len(m.stacks) == 1 and type(m.stacks[0]) in (Gaussian, Laplace, Box):
        return _varying_coordinates(m), nothing
    return m, nothing


def arranged(m: Stacked) -> Stacked:
    """One large mixture with neighbours in space adjacent, which lets kernels skip whole runs."""
    if m.size < WORTH_ARRANGING or len(m.masses) > 1:
        return m
    orders = [spatial_order(stack) for stack in m.stacks]
    order = np.concatenate([o + span.start for o, (_, span) in zip(orders, m.spans(), strict=True)])
    stacks = tuple(stack.take(o) for stack, o in zip(m.stacks, orders, strict=True))
    return Stacked(stacks, m.masses[:, order], m.log_masses[:, order])


def spatial_order(stack: Family) -> np.ndarray:
    if not isinstance(stack, LocationScale):
        return np.arange(stack.size)
    from scipy.spatial import KDTree

    loc = stack.loc[0]
    widest = np.argsort(np.ptp(loc[:: max(1, len(loc) // 1000)], axis=0))[-12:]
    return KDTree(loc[:, widest], leafsize=8).indices


def _shared_if_equal(stack: Family) -> Family:
    assert isinstance(stack, Gaussian)
    if stack.is_shared or (stack.scale != stack.scale[:, :1]).any():
        return stack
    return replace(stack.map(lambda array: array[:, :1]), loc=stack.loc)


def _varying_coordinates(m: Stacked) -> Stacked:
    (stack,) = m.stacks
    assert isinstance(stack, LocationScale)
    varies = np.any([(a != a[:, :1]).any(axis=(0, 1)) for a in stack.arrays().values()], axis=0)
    if not varies.any():
        whole = np.ones((len(m.masses), 1))
        return Stacked((stack.take(np.zeros(1, np.intp)),), whole, np.log(whole))
    return m if varies.all() else replace(m, stacks=(stack.map(lambda a: a[..., varies]),))


def in_noise_units(gaps: np.ndarray, noise: Gaussian) -> np.ndarray:
    """`gaps` (B, K, d), which may be overwritten, where the shared `noise` is a unit Gaussian."""
    gain = noise.gain()[:, 0]
    return gaps @ gain.mT if noise.is_correlated else np.multiply(gaps, gain[:, None], out=gaps)


def principal_axes(loc: np.ndarray, masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`loc` (B, K, d) in uncorrelated coordinates, and their variances, from least to greatest."""
    if loc.shape[1] < loc.shape[2]:
        loc = np.asarray(np.linalg.qr(loc.mT, mode="r")).mT

    def deviations(x: np.ndarray) -> np.ndarray:
        gaps = x - masses[:, None] @ x
        return np.multiply(gaps, np.sqrt(masses)[..., None], out=gaps)

    gaps = deviations(loc)
    loc = loc @ np.linalg.eigh(gaps.mT @ gaps)[1]
    gaps = deviations(loc)  # small eigenvalues are lost in the rounding of large ones
    return loc, np.einsum("bkd,bkd->bd", gaps, gaps)


def unit_noise(loc: np.ndarray) -> Gaussian:
    return Gaussian(loc, np.ones((len(loc), 1, loc.shape[-1])))


def _main_directions(m: Stacked, stack: Gaussian, negligible: float) -> tuple[Stacked, np.ndarray]:
    """Unit noise around the centres' principal components."""
    loc = stack.loc - stack.loc[:, :1]  # exact for nearby centres, however large the offset
    loc -= m.masses[:, None] @ loc
    loc = in_noise_units(loc, stack)
    if np.abs(loc).max() > 1e5:  # a rotation would blur the gaps between near neighbours
        return m if stack.is_correlated else _varying_coordinates(m), np.zeros(len(loc))
    loc, variances = principal_axes(loc, m.masses)
    # A direction of variance v carries at most ½ ln(1 + v), whatever the others hold.
    lost = np.cumsum(np.log1p(variances) / 2, axis=1)
    dropped = min(int((lost.max(axis=0) <= negligible).sum()), loc.shape[-1] - 1)
    unit = unit_noise(loc[..., dropped:][..., ::-1])  # a net is most even in its first coordinates
    return replace(m, stacks=(unit,)), lost[:, dropped - 1] if dropped else np.zeros(len(loc))


def _whitened(m: Stacked) -> Stacked:
    """Coordinates in which a typical component is a unit Gaussian."""
    stacks = [stack.unshared() for stack in m.stacks if isinstance(stack, Gaussian)]
    eye = np.eye(m.dimension)
    factor = np.concatenate(
        [s.scale if s.is_correlated else s.scale[..., None] * eye for s in stacks], axis=1
    )
    loc = np.concatenate([stack.loc for stack in stacks], axis=1)
    # The component of median volume stands best for the shape that they have in common.
    typical = np.argsort(m.gather(lambda stack: stack.entropy()), axis=1)[:, m.size // 2]
    gain = invert_lower(factor[np.arange(len(loc)), typical])
    factor, loc = gain[:, None] @ factor, (loc - loc[:, :1]) @ gain.mT
    if np.abs(loc).max() > 1e5:
        return m
    return replace(m, stacks=(CorrelatedGaussian(loc, factor, factor @ factor.mT),))
