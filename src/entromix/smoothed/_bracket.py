"""From a cloud to statistics that bracket the population's information, and on to an interval.

`bracket(Cloud.of(noisy), goal)` is the entry for other applications: it takes a whole batch at
once, works in nats and never warns. `Bracket.average` pools the sets.
"""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from entromix._integration import Draws, Goal
from entromix._parallel import serial_blas
from entromix.smoothed._alphabet import alphabet_information
from entromix.smoothed._cloud import Cloud
from entromix.smoothed._scores import (
    HELD_OUT,
    JACKKNIFE,
    PLUGIN,
    LabelScores,
    SampleScores,
    SplitLabelScores,
    blend_weights,
    jackknife_term,
)
from entromix.smoothed._survey import Reading, survey

_BLOCK_ROWS = 2**16
_UNSEEN = math.log(100)  # n samples miss a part of probability _UNSEEN/n once in 100 times
_ONE_SIDE = 0.996  # the confidence of each end; the margin over 0.995 pays for skew
_RARE_CLASS = 5
_WIDE_SHARE = 0.25  # of the label entropy; a bracket this wide is worth a second classifier


class Bracket(NamedTuple):
    """Statistics (B,) of the information, in nats. On average, `low` <= truth <= `high`."""

    plugin: Reading
    jackknife: Reading
    low: Reading
    high: Reading
    below: np.ndarray  # how far the truth may fall short of `low` through what no sample shows
    above: np.ndarray  # the same beyond `high`
    freedom: np.ndarray  # of the deviations
    ceiling: np.ndarray  # that the truth cannot exceed
    limit: np.ndarray  # that the plug-in cannot exceed: ln n, or the entropy of the labels

    def margin(self, reading: Reading) -> np.ndarray:
        """How far sampling and integration together may have moved `reading`."""
        from scipy.special import stdtrit

        return np.hypot(stdtrit(self.freedom, _ONE_SIDE) * reading.deviation, reading.integration)

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """A 99% confidence interval for the population's information."""
        lower = self.low.value - self.margin(self.low) - self.below
        upper = self.high.value + self.margin(self.high) + self.above
        return np.clip(lower, 0, self.ceiling), np.clip(upper, 0, self.ceiling)

    def average(self, *, sampled: bool) -> "Bracket":
        """The mean over the sets, as a batch of one. Bias stays, while random errors shrink.

        With `sampled`, the sets stand for a population of sets, whose spread counts as error too.
        """
        count = len(self.freedom)

        def mean(x: np.ndarray) -> np.ndarray:
            return x.mean(keepdims=True)

        def pool(reading: Reading) -> Reading:
            value, deviation, integration = reading
            if sampled:  # the spread of the values already holds both of their own errors
                deviation, integration = value.std(ddof=1, keepdims=True), np.zeros(1)
            return Reading(
                mean(value), *(np.sqrt(mean(x**2) / count) for x in (deviation, integration))
            )

        # What one set misses, another sees; but a whole kind of set may be missing.
        unseen = _UNSEEN * mean(self.limit) / count if sampled else 0.0
        return Bracket(
            pool(self.plugin),
            pool(self.jackknife),
            pool(self.low),
            pool(self.high),
            mean(self.below) / count + _UNSEEN * mean(self.low.value) / count * sampled,
            mean(self.above) / count + unseen,
            np.array([count - 1.0 if sampled else self.freedom.sum()]),
            self.ceiling.max(keepdims=True),
            mean(self.limit),
        )


def bracket(cloud: Cloud, goal: Goal) -> Bracket:
    """Bracket I(S; S + Z) for each set, or I(label; S + Z) if the cloud has classes.

    The goal is that of the integration alone. If both its tolerances are 0, it follows from the
    statistical error.
    """
    step = max(1, _BLOCK_ROWS // cloud.loc.shape[1])
    goal = replace(goal, rng=np.random.default_rng(goal.rng))
    with serial_blas():
        if cloud.classes is not None:
            scores = LabelScores(cloud, goal.device)
            return _of_labels(cloud, cloud.classes, _readings(cloud, scores, goal), goal)
        blocks = (cloud.sets(slice(i, i + step)) for i in range(0, len(cloud.loc), step))
        return joined([_of_samples(x, _readings(x, SampleScores(x), goal)) for x in blocks])


def both_brackets(cloud: Cloud, goal: Goal) -> list[Bracket]:
    """I(S; S + Z) and I(label; S + Z) from one sweep, whose size `goal.draws` fixes."""
    assert cloud.classes is not None
    goal = replace(goal, rng=np.random.default_rng(goal.rng))
    with serial_blas():
        scores = SampleScores(cloud), LabelScores(cloud, goal.device)
        found = survey(cloud, partial(_stacked, scores), goal)
        half = len(found.value) // 2
        samples, labels = found.take(np.s_[:half]), found.take(np.s_[half:])
        return [_of_samples(cloud, samples), _of_labels(cloud, cloud.classes, labels, goal)]


def _stacked(scores: tuple[SampleScores, LabelScores], at: Draws) -> np.ndarray:
    return np.concatenate([score(at) for score in scores])


def joined(parts: list[Bracket]) -> Bracket:
    """One batch from several."""
    fields = (np.concatenate(field, axis=-1) for field in zip(*parts, strict=True))
    return Bracket(*(Reading(*x) if x.ndim > 1 else x for x in fields))  # type: ignore[arg-type]


def _of_samples(cloud: Cloud, found: Reading) -> Bracket:
    n, (plugin, jackknife, held_out) = cloud.n, map(found.take, (PLUGIN, JACKKNIFE, HELD_OUT))
    high = held_out.take((_tightest(held_out, 1), np.arange(len(cloud.loc))))
    high = high._replace(value=high.value + 1 / n)  # the price of having picked the blend
    return with_allowances(n, plugin, jackknife, high)


def with_allowances(n: int, plugin: Reading, jackknife: Reading, high: Reading) -> Bracket:
    """The bracket of I(S; S + Z) for sets of n samples, with room for what they cannot show."""
    ones = np.ones(len(plugin.value))
    return Bracket(
        plugin,
        jackknife,
        low=plugin,
        high=high,
        below=ones * 2 / n,
        # No sample can rule out a rare part. It is allowed the information of n² atoms.
        above=ones * _UNSEEN * (1 + 2 * math.log(n)) / n,
        freedom=ones * (n - 1),
        ceiling=ones * np.inf,
        limit=ones * math.log(n),
    )


def _of_labels(cloud: Cloud, classes: np.ndarray, found: Reading, goal: Goal) -> Bracket:
    n, sizes = cloud.n, np.bincount(classes, cloud.copies[0])
    plugin, jackknife, held_out = map(found.take, (PLUGIN, JACKKNIFE, HELD_OUT))
    limit = sizes @ np.log(n / sizes) / n
    if plugin.value - held_out.value.max() > _WIDE_SHARE * limit > 0:
        scores = SplitLabelScores(cloud, goal.rng, goal.device)
        split = survey(cloud, scores, _by_sample(goal)).take(HELD_OUT)
        held_out = Reading(*np.concatenate([held_out, split], axis=1))
    (best,) = _tightest(held_out, -1)
    fallback = np.resize(blend_weights(n), len(held_out.value))[best]
    # The plug-in's H(label | S + Z) is low on average, but so is its H(label). Twice the
    # jackknife's correction covers that, if a class seen once may stand for n unseen ones.
    shortfall = sizes @ (2 * jackknife_term(1 / sizes, n) + math.log(n) * (sizes == 1)) / n
    is_complete = len(sizes) > 1 and sizes.min() >= _RARE_CLASS
    return Bracket(
        plugin,
        jackknife,
        low=held_out.take(best),
        high=plugin._replace(value=plugin.value + shortfall),
        below=np.array([(1 - _UNSEEN * math.log(fallback)) / n]),
        above=np.array([_UNSEEN * math.log(n) / n]),
        freedom=np.array([n - 1.0]),
        ceiling=np.array([math.log(len(sizes)) if is_complete else np.inf]),
        limit=np.array([limit]),
    )


def _readings(cloud: Cloud, scores: SampleScores | LabelScores, goal: Goal) -> Reading:
    if goal.method in ("quadrature", "approx"):
        # These rules know nothing of single samples, so they give the plug-in's value only.
        exact = alphabet_information(cloud, replace(goal, tol=goal.tol or 1e-3 * (not goal.rtol)))
        found = survey(cloud, scores, _by_sample(goal))
        found.value[JACKKNIFE] += exact.value - found.value[PLUGIN]
        found.integration[JACKKNIFE] += exact.error
        found.value[PLUGIN], found.integration[PLUGIN] = exact.value, exact.error
    else:
        found = survey(cloud, scores, goal)
    return found


def _by_sample(goal: Goal) -> Goal:
    return replace(goal, tol=0.0, rtol=0.0, method="auto")


def _tightest(blends: Reading, side: int) -> np.ndarray:
    """Which blend gives each set its best bound, from above (1) or below (−1)."""
    return np.argmin(side * blends.value + np.hypot(2.6 * blends.deviation, blends.integration), 0)
