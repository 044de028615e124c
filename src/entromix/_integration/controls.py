"""Control variates: functions of a draw whose mean is known to be 0."""

from typing import NamedTuple

import numpy as np

from entromix import _pairs
from entromix._arrays import logsumexp, weighted_sum
from entromix._families import Box, Family, LocationScale
from entromix._kernels import Sums
from entromix._mixture.stacked import Stacked

_MOST_BOXES = 512


class Known(NamedTuple):
    """What closed forms tell about each component. Arrays are (B, K) unless marked."""

    score: np.ndarray  # the mean of its own ln(weight · density)
    excess: np.ndarray  # `score` less its average over the components
    between: np.ndarray  # (2, B, K): controls that vary between components only
    curvature: np.ndarray  # (B, d): a Gaussian fit's log density falls by Σ curvature · x²
    fall: np.ndarray  # the mean of that fall around the component's mean
    damping: np.ndarray  # keeps the fall of order 1 for a rare, wide component
    crowding: np.ndarray | None  # (2, B, K): ln of the mixture's mean density there, and greatest

    @classmethod
    def of(cls, law: Stacked) -> "Known":
        def centred(x: np.ndarray) -> np.ndarray:
            return x - weighted_sum(law.masses, x)[..., None]

        entropy = law.gather(lambda stack: stack.entropy())
        score = np.where(law.masses > 0, law.log_masses - entropy, 0.0)
        curvature = np.zeros((len(score), law.dimension))
        fall = distance = widest = np.zeros_like(score)
        if all(isinstance(stack, LocationScale) for stack in law.stacks):
            curvature, distance, fall, widest = _gaussian_fit(law)
        # An outlier that no draw hits must not hold much of a control's mean.
        between = centred(np.clip(centred(np.stack([score, distance + fall])), -8, 8))
        damping = 1 / np.maximum(widest, 1)
        return cls(score, centred(score), between, curvature, fall, damping, _crowding(law))

    def controls(
        self, at: tuple[np.ndarray, np.ndarray], own: np.ndarray, whole: Sums, squares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Row means of the posterior mean score, centred, (R,) and of all controls, (C, R).

        `at` gives each row's mixture and component, and `squares` (R, d) its mean squares about
        that component's mean.
        """
        own_mean = own.mean(axis=-1)
        controls = [
            own_mean - self.score[at],
            # Given x, the label follows the posterior, so on average these two scores agree.
            whole.mean_score.mean(axis=-1) - own_mean,
        ]
        if self.crowding is None:
            controls.append(
                (np.vecdot(squares, self.curvature[at[0]]) - self.fall[at]) * self.damping[at]
            )
        else:
            mean, greatest = self.crowding[:, *at]
            density = np.exp(whole.log_total - greatest[:, None]).mean(axis=-1)
            controls.append(density - np.exp(mean - greatest))
        return controls[0] + controls[1] + self.excess[at], np.stack(
            [*controls, *self.between[:, *at]]
        )


def _gaussian_fit(law: Stacked) -> tuple[np.ndarray, ...]:
    """The curvature, and each component's distance, fall and greatest relative variance."""
    means = law.gather(lambda stack: _moments(stack)[0], axis=1)
    weights = law.masses[:, None]
    with np.errstate(all="ignore"):  # squares of extreme scales; those mixtures go without
        variances = law.gather(lambda stack: _moments(stack)[1], axis=1)
        squares = means - weights @ means
        squares *= squares
        curvature = 0.5 / (weights @ squares + weights @ variances)
        parts = np.vecdot(squares, curvature), np.vecdot(variances, curvature)
        fit = curvature[:, 0], *parts, 2 * (variances * curvature).max(axis=-1)
    return fit if all(np.isfinite(x).all() for x in fit) else tuple(map(np.zeros_like, fit))


def _moments(stack: Family) -> tuple[np.ndarray, np.ndarray]:
    """Means and the variances of the coordinates, both (B, K, d)."""
    moments = stack.moments()
    assert moments is not None
    mean, variance = moments
    diagonal = np.diagonal(variance, axis1=-2, axis2=-1) if variance.ndim == 4 else variance
    return mean, np.broadcast_to(diagonal, mean.shape)


def _crowding(law: Stacked) -> np.ndarray | None:
    """For boxes the density is bounded, and follows its own logarithm closely."""
    if law.size > _MOST_BOXES or not all(isinstance(stack, Box) for stack in law.stacks):
        return None
    log_weights = law.log_masses[:, None]
    overlaps = _pairs.log_matrix(_pairs.overlap, law.stacks, law.stacks)
    heights = log_weights - law.gather(lambda stack: stack.entropy())[:, None]
    greatest = logsumexp(np.where(overlaps > -np.inf, heights, -np.inf))
    return np.stack([logsumexp(overlaps + log_weights), np.where(law.masses > 0, greatest, 0.0)])
