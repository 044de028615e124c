"""From the means of independent rows to a value with an honest error."""

from typing import NamedTuple

import numpy as np

from entromix._integration.strata import Rows

# Errors are quoted at 99.5%. The margin over the promised 99% pays for skew and for stopping.
_CONFIDENCE = 0.995
# An event that n draws all miss can still have probability 3/n.
_UNSEEN_EVENTS = 3.0


class Tally(NamedTuple):
    """Estimates for A mixtures. Every field is (Q, A)."""

    value: np.ndarray
    variance: np.ndarray
    freedom: np.ndarray  # degrees of freedom of `variance`
    guard: np.ndarray  # the part of the error that draws cannot show: events that all of them miss
    draws: np.ndarray

    def of(self, mixtures: np.ndarray) -> "Tally":
        """The estimates of some of the mixtures."""
        return Tally(*(field[:, mixtures] for field in self))

    def spread(self) -> np.ndarray:
        """The part of the error that the draws show."""
        from scipy.special import stdtrit

        return stdtrit(self.freedom, (1 + _CONFIDENCE) / 2) * np.sqrt(self.variance)

    def merge(self, other: "Tally") -> "Tally":
        """Average two independent rounds.

        A small round may have a low variance by luck, so weight only ever moves from the
        proportional split towards the larger round.
        """
        by_size = self.draws / (self.draws + other.draws)
        total = self.variance + other.variance
        by_variance = np.divide(other.variance, total, out=by_size.copy(), where=total > 0)
        a = np.where(
            by_size > 0.5, np.maximum(by_size, by_variance), np.minimum(by_size, by_variance)
        )
        mine, theirs = a**2 * self.variance, (1 - a) ** 2 * other.variance
        return Tally(
            a * self.value + (1 - a) * other.value,
            mine + theirs,
            _freedom(mine + theirs, mine**2 / self.freedom + theirs**2 / other.freedom),
            np.maximum(a * self.guard, (1 - a) * other.guard),
            self.draws + other.draws,
        )


def tally(
    rows: Rows, values: np.ndarray, controls: np.ndarray, mirror: int, surprise: float
) -> tuple[Tally, np.ndarray]:
    """Regress `values` (Q, R) on `controls` (C, R) within strata.

    `mirror` is 2 if each draw came with its reflection, and `surprise` is the size of a rare event.
    Also returns the variance (Q, R) that each row adds to its mixture's estimate.
    """
    mixtures = _Runs(rows.entry)
    strata = _Runs(rows.stratum)
    if strata.counts.min() == 1:
        strata = mixtures  # without replicates, differences between strata count as noise too
    spare = np.maximum(strata.counts - 1, 1)
    both = np.concatenate([values, controls])
    mean = mixtures.sum(rows.weight * both)
    centre = strata.sum(rows.weight * both) / strata.sum(rows.weight)
    scale = rows.weight * strata.repeat(np.sqrt(strata.counts / spare))
    deviations = (both - strata.repeat(centre)) * scale
    q, c = len(values), len(controls)
    value, residual = mean[:q], deviations[:q]
    replicates = mixtures.sum(strata.repeat((strata.counts - 1) / strata.counts))
    heaviest = np.maximum.reduceat(rows.weight / (mirror * rows.length), mixtures.starts)
    guard = _UNSEEN_EVENTS * surprise * heaviest
    fitted = np.zeros_like(value)
    if c:
        slopes, fitted = _fit(mixtures, residual, deviations[q:], replicates, guard)
        guard = guard * np.maximum(
            np.abs(slopes).max(axis=1) / 2, 1
        )  # controls have rare events too
        value = value - np.einsum("qca,ca->qa", slopes, mean[q:])
        residual = residual - np.einsum("qcr,cr->qr", mixtures.repeat(slopes), deviations[q:])
    parts = residual**2
    variance = mixtures.sum(parts)
    # Welch–Satterthwaite, less what the regression used up.
    noise = mixtures.sum(parts * strata.repeat(strata.sum(parts) / spare))
    freedom = _freedom(variance, noise)
    inflation = (freedom + fitted) / np.maximum(freedom - fitted, 1)
    counts = (np.broadcast_to(x, value.shape) for x in (guard, mixtures.sum(rows.length)))
    variance = np.where(replicates > 0, variance * inflation, np.inf)
    return Tally(value, variance, np.maximum(freedom - fitted, 1), *counts), parts


def _fit(
    mixtures: "_Runs", y: np.ndarray, x: np.ndarray, replicates: np.ndarray, guard: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Ridge slopes (Q, C, A), and the effective number (Q, A) of them.

    The controls are in nats, so slopes of order 1 are plausible. The ridge says so. It keeps a
    control that barely varies from being amplified, and a few rare events from being fitted away.
    """
    xx, xy = (np.stack([mixtures.sum(a * b) for a in x]).T for b in (x, y))  # (A, ·, C)
    eigenvalues, vectors = np.linalg.eigh(xx)
    eigenvalues, projections = np.maximum(eigenvalues, 0)[:, None], xy @ vectors
    total = mixtures.sum(y * y).T[..., None]
    floor = 1e-10 * (eigenvalues[..., -1:] + total) + 1e-300
    unexplained = total - np.sum(projections**2 / (eigenvalues + floor), axis=-1, keepdims=True)
    ridge = floor + np.maximum(unexplained, 0) / np.maximum(replicates, 1)[:, None, None]
    ridge += guard[:, None, None] ** 2
    slopes = projections / (eigenvalues + ridge) @ vectors.mT
    fitted = np.sum(eigenvalues / (eigenvalues + ridge), axis=-1).T
    enough = replicates >= 3 * len(x)  # a fit to fewer would hide the error
    return slopes.transpose(1, 2, 0) * enough, fitted * enough


def _freedom(variance: np.ndarray, noise: np.ndarray) -> np.ndarray:
    return np.maximum(np.divide(variance**2, noise, out=np.ones_like(noise), where=noise > 0), 1)


class _Runs:
    """Runs of equal labels along the last axis."""

    def __init__(self, labels: np.ndarray) -> None:
        self.starts = np.flatnonzero(np.diff(labels, prepend=-1))
        self.counts = np.diff(self.starts, append=len(labels))

    def sum(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts, axis=-1)

    def repeat(self, values: np.ndarray) -> np.ndarray:
        return np.repeat(values, self.counts, axis=-1)
