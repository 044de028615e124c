"""What one noise draw around a sample says about the information, in nats.

Each integrand gives the plug-in's term, the corrected term, and then one held-out term for each
weight of a blend. The plug-in errs to one side on average, and every held-out term to the other.
"""

import math
from typing import Any

import numpy as np

from entromix._arrays import safe_log
from entromix._families import Gaussian
from entromix._integration import Draws
from entromix._kernels import Points
from entromix.smoothed._classes import ClassDensity
from entromix.smoothed._cloud import Cloud

PLUGIN, JACKKNIFE, HELD_OUT = 0, 1, slice(2, None)

_THIN_TAILS = 1.5
_HEAVY_SHARE = 0.1  # of the broad density that is Student's t
_HEAVY_FREEDOM = 2
_FAINT = 1e-3  # relative to a sample's own term, below which the kernels do not resolve a sum


def blend_weights(n: int) -> np.ndarray:
    """The shares, from about 1/n to 0.95, that a held-out density gives to its fallback."""
    return 1 / (1 + np.exp(np.linspace(math.log(n), -3, 7)))


def jackknife_term(share: np.ndarray, n: int) -> np.ndarray:
    """What the delete-one jackknife adds at a draw of which its own sample explains `share`.

    Deleting each sample in turn adds (n − 1) ln(n/(n − 1)) + Σ_j (1 − p_j) ln(1 − p_j) at a point
    with posterior p. The draw's own sample is a pick from p, so its term over p_j has the same
    mean as the sum, and no second sweep is needed.

    That removes a bias of order 1/n, but thinly sampled tails leave one that falls more slowly.
    A second term, fitted on laws with known answers, adds more where one sample dominates a draw.
    It vanishes at shares of 1, 1/2, 1/3, ..., so separate atoms get the plain jackknife.
    """
    p = np.clip(share, 1e-300, 1 - 1e-16)
    plain = (n - 1) * math.log1p(1 / (n - 1)) + (1 - p) * np.log1p(-p) / p
    return plain + _THIN_TAILS * np.maximum(2 * p - 1, 0) * np.sqrt(1 - p)


class SampleScores:
    """Terms of I(S; S + Z). The held-out ones are cross-entropies, and so bound it from above."""

    def __init__(self, cloud: Cloud) -> None:
        self.n, self.copies, self.broad = cloud.n, cloud.copies, BroadFit(cloud)

    def __call__(self, at: Draws) -> np.ndarray:
        n, copies = self.n, self.copies[at.points.owner, at.component][:, None]
        single = at.own - np.log(copies)
        log_noise = single + math.log(n)
        plugin = log_noise - at.log_law
        others = _with_twins(at.rest.log_total, single, copies) + math.log(n / (n - 1))
        held_out = log_noise - _log_blends(others, self.broad.log_density(at), n)
        corrected = plugin + jackknife_term(np.exp(single - at.log_law), n)
        return np.concatenate([[plugin, corrected], held_out])


class BroadFit:
    """A Gaussian with a heavy-tailed fringe, fitted to all samples but the one drawn around.

    Leaving a sample out changes the diagonal covariance by rank one, so a draw costs O(d).
    """

    def __init__(self, cloud: Cloud) -> None:
        self.n, self.dimension = cloud.n, cloud.dimension
        self.mean = (cloud.copies[:, None] @ cloud.loc)[:, 0] / self.n
        gap = cloud.loc - self.mean[:, None]
        self.variance = 1 + np.einsum("bk,bkd,bkd->bd", cloud.copies, gap, gap) / (self.n - 1)
        self.log_det = np.log(self.variance).sum(axis=1)

    def log_density(self, at: Draws) -> np.ndarray:
        (anchor, offset, owner), n = at.points, self.n
        x, precision = anchor - self.mean[owner], 1 / self.variance[owner]
        gap = offset + n / (n - 1) * x[..., None]
        pull, weight = x * precision, n / (n - 1) ** 2
        # The noise keeps the covariance above the identity, whatever cancels here.
        kept = np.maximum(1 - weight * np.vecdot(x, pull), 1 / (1 + weight * np.vecdot(x, x)))
        along = np.einsum("rd,rdm->rm", pull, gap)
        distance = np.einsum("rd,rdm,rdm->rm", precision, gap, gap)
        distance += weight * along**2 / kept[:, None]
        peak = Gaussian.standard_log_peak(x.shape[1]) - (self.log_det[owner] + np.log(kept)) / 2
        # The fringe must spread over all d directions, since the others cannot know which ones
        # this sample uses. Their noise is not drawn; by Jensen, its mean square errs upwards.
        nu, d, hidden = _HEAVY_FREEDOM, self.dimension, self.dimension - x.shape[1]
        height = math.lgamma((nu + d) / 2) - math.lgamma(nu / 2) - d / 2 * math.log(nu / 2)
        heavy = height + hidden / 2 - (nu + d) / 2 * np.log1p((distance + hidden) / nu)
        light = math.log1p(-_HEAVY_SHARE) - distance / 2
        return peak[:, None] + np.logaddexp(light, math.log(_HEAVY_SHARE) + heavy)


class LabelScores:
    """Terms of I(label; S + Z). The held-out ones score a classifier, and bound it from below."""

    def __init__(self, cloud: Cloud, device: Any = None) -> None:
        assert cloud.classes is not None
        self.n, self.copies = cloud.n, cloud.copies[0]
        self.class_size = np.bincount(cloud.classes, self.copies)[cloud.classes]
        self.classmates = ClassDensity(cloud.loc[0], self.copies / self.n, cloud.classes, device)

    def __call__(self, at: Draws) -> np.ndarray:
        n, copies, size = self.n, self.copies[at.component, None], self.class_size[at.component]
        single, log_prior = at.own - np.log(copies), np.log(size / n)[:, None]
        rest = self.classmates.log_sum(at.points, at.component, at.own)
        log_class = np.minimum(np.logaddexp(rest, at.own), at.log_law)
        plugin = log_class - at.log_law - log_prior
        corrected = (
            plugin
            + jackknife_term(np.exp(single - at.log_law), n)
            - jackknife_term(np.exp(single - log_class), n)
            + jackknife_term(1 / size[:, None], n)
        )
        return np.concatenate([[plugin, corrected], self.held_out(at, rest, log_prior)])

    def held_out(self, at: Draws, rest: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
        """ln(posterior / prior) of the true class, by the vote of all the other samples."""
        copies = self.copies[at.component, None]
        single, faint = at.own - np.log(copies), at.own + math.log(_FAINT)
        votes = np.logaddexp(_with_twins(rest, single, copies) - log_prior, faint)
        total = np.logaddexp(_with_twins(at.rest.log_total, single, copies), faint)
        gain = np.minimum(votes - total, -log_prior)
        return _log_blends(gain, np.zeros(1), self.n)


class SplitLabelScores(LabelScores):
    """The same, but each half of the sample is classified by the other half.

    Leaving one sample out loses neighbours that are faint beside its own term. Here that term is
    absent, so classes are told apart even where the noise mixes no two samples.
    """

    def __init__(self, cloud: Cloud, rng: np.random.Generator, device: Any = None) -> None:
        super().__init__(cloud, device)
        assert cloud.classes is not None
        first = rng.multivariate_hypergeometric(self.copies.astype(np.int64), self.n // 2)
        self.halves = [
            (
                1 - copies / self.copies,
                ClassDensity(cloud.loc[0], copies, cloud.classes, device),
                ClassDensity(cloud.loc[0], copies, np.zeros_like(cloud.classes), device),
            )
            for copies in (first.astype(float), self.copies - first)
        ]

    def held_out(self, at: Draws, rest: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
        result = np.zeros((len(blend_weights(self.n)), *rest.shape))
        for outside, classmates, everyone in self.halves:
            rows = np.flatnonzero(outside[at.component])
            points, own = Points(*(x[rows] for x in at.points)), at.component[rows]
            vote = classmates.log_sum(points, own) - everyone.log_sum(points, own)
            gain = np.minimum(vote, 0) - log_prior[rows]
            result[:, rows] += outside[own, None] * _log_blends(gain, np.zeros(1), self.n)
        return result


def _with_twins(log_rest: np.ndarray, single: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """The log sum over all samples but one, from that over the other rows."""
    return np.logaddexp(log_rest, single + safe_log(copies - 1)) if copies.max() > 1 else log_rest


def _log_blends(first: np.ndarray, fallback: np.ndarray, n: int) -> np.ndarray:
    """ln((1 − w) exp(first) + w exp(fallback)) for each blend weight w, along a new first axis."""
    top, w = np.maximum(first, fallback), blend_weights(n)[:, None, None]
    return top + np.log((1 - w) * np.exp(first - top) + w * np.exp(fallback - top))
