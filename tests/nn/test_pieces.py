"""The short cuts behind the planes, against quadrature and probability."""

import math

import numpy as np
import pytest
from scipy.special import logsumexp, ndtr

from entromix._measures.options import Options
from entromix.nn._margins import with_joint_margin
from entromix.smoothed._pieces import Piece, evaluate

GOAL = Options.of().goal


def plugin_information(points):
    """I(S; S + Z) for points on a line and unit noise, by the trapezoid rule."""
    grid = np.arange(points.min() - 8, points.max() + 8, 0.25)
    log_density = logsumexp(-((grid[:, None] - points) ** 2) / 2, axis=1, b=1 / len(points))
    return -0.25 * np.exp(log_density) @ log_density / math.sqrt(2 * math.pi) - 1 / 2


@pytest.mark.parametrize("law", ["normal", "exponential", "standard_cauchy"])
@pytest.mark.parametrize("tol", [0.2, 0.05])
def test_a_batch_of_sets_meets_its_tolerance_without_bias(law, tol):
    rng = np.random.default_rng(0)
    sets = getattr(rng, law)(size=(64, 128)).clip(-20, 20) * rng.uniform(0.2, 3, size=(64, 1))
    found = evaluate([Piece(sets[..., None], 1.0, tol)] * 4, GOAL, rng)
    misses = np.array([x.plugin.value for x in found]) - list(map(plugin_information, sets))
    assert np.sqrt(np.mean(misses**2)) < 1.25 * tol / 2.576
    assert abs(misses.mean()) < 1.25 * tol / math.sqrt(misses.size)


@pytest.mark.parametrize("decimals", [0, 12])  # with repeated rows, and without
@pytest.mark.parametrize("tol", [0.05, 0.012, 0.002])
def test_a_labelled_set_gives_both_terms_to_its_tolerance(decimals, tol):
    rng = np.random.default_rng(0)
    classes = np.arange(600) % 2
    points = (2 * classes + 3 * rng.normal(size=600)).round(decimals)
    whole = plugin_information(points)
    label = whole - np.mean([plugin_information(points[classes == c]) for c in (0, 1)])
    piece = Piece(points[:, None], 1.0, tol, classes, estimator="plugin")
    for found, truth in zip(evaluate([piece], GOAL, rng), (whole, label), strict=True):
        assert abs(found.plugin.value[0] - truth) <= found.plugin.integration[0] <= tol


@pytest.mark.parametrize("spread", [0.01, 0.3, 3])
def test_the_joint_margin_covers_an_unseen_part_of_any_size(spread):
    rng = np.random.default_rng(0)
    (found,) = evaluate([Piece(spread * rng.normal(size=(1000, 2)), 1.0, 0.0)], GOAL, rng)
    room = with_joint_margin(found).interval()[1] - found.high.value
    share = np.linspace(0, 3, 301)  # of the allowance, which a sample misses once in 100 times
    failure = 100.0**-share * ndtr((share * found.above - room) / found.high.deviation)
    assert failure.max() <= 0.01
    assert room < found.interval()[1] - found.high.value
