"""Balls, polytopes, users' components, and correlated Gaussians beside other families."""

import math

import numpy as np
import pytest
from scipy import special, stats

import entromix as em
from entromix._measures.bounds import bounds
from entromix._measures.overlaps import log_overlap

M = em.Mixture
SQUARE = np.vstack([np.eye(2), -np.eye(2)])


class Exponential:
    def __init__(self, start):
        self.start = start

    def log_prob(self, x):
        return np.where(x[:, 0] >= self.start, self.start - x[:, 0], -np.inf)

    def sample(self, n, rng):
        return self.start + rng.exponential(size=(n, 1))

    def entropy(self):
        return 1.0


class Interval:
    def __init__(self, low, high):
        self.low, self.high = low, high

    def contains(self, x):
        return (self.low <= x[:, 0]) & (x[:, 0] <= self.high)

    def sample(self, n, rng):
        return rng.uniform(self.low, self.high, (n, 1))

    def volume(self):
        return self.high - self.low


def cross(first, second):
    return log_overlap(M.combine([first, second]))[0, 1]


@pytest.mark.parametrize("d", [1, 2, 3, 30, 400])
@pytest.mark.parametrize("gap", [0.501, 0.8, 1.5, 2.499])
def test_lenses(d, gap):
    def share(radius, height):
        half = special.betainc((d + 1) / 2, 0.5, 1 - (height / radius) ** 2) / 2
        return half if height > 0 else 1 - half

    t = (gap**2 + 1 - 1.5**2) / (2 * gap)
    log_unit = d / 2 * math.log(math.pi) - math.lgamma(d / 2 + 1)
    expected = share(1, t) / 1.5**d + share(1.5, gap - t)
    found = cross(M.balls(np.zeros((1, d)), 1), M.balls(gap * np.eye(d)[:1], 1.5))
    assert math.exp(found + log_unit) == pytest.approx(expected, rel=1e-9, abs=1e-300)


def test_nested_and_distant_balls():
    m = M.balls([[0, 0], [0.5, 0], [9, 0]], [1, 2, 1])
    assert np.exp(log_overlap(m)[0]) * math.pi == pytest.approx([1, 1 / 4, 0])
    b = bounds(m)
    assert b.kl - b.conditional == pytest.approx(math.log(3) - math.log(1 + 1 / 4) / 3)


def test_isotropic_gaussian_in_a_disc():
    found = cross(M.gaussian([[1, 1]], std=0.5), M.balls([[1, 1]], 1))
    assert found == pytest.approx(math.log((1 - math.exp(-2)) / math.pi))
    on_the_rim = cross(M.gaussian([[2, 1]], std=1e-9), M.balls([[1, 1]], 1))
    assert on_the_rim == pytest.approx(math.log(0.5 / math.pi), abs=1e-6)


def test_polytopes_that_are_boxes():
    low, high = np.array([[0, 0], [0.5, 0.2], [-1, -1]]), np.array([[1, 1], [2, 3], [4, 4]])
    polytopes = M.polytopes([SQUARE] * 2, np.hstack([high, -low])[1:])
    found = bounds(M.combine([M.uniform(low[:1], high[:1]), polytopes], [1, 2]))
    expected = bounds(M.uniform(low, high))
    assert not found.estimated
    for name in ("jensen", "chernoff", "kl", "max_entropy", "lower", "upper"):
        assert getattr(found, name) == pytest.approx(getattr(expected, name), abs=1e-8)


@pytest.mark.parametrize("rho", [0.3, -0.9, 0.9999, 1 - 1e-10])
def test_correlated_gaussian_in_a_quadrant(rho):
    gaussian = M.gaussian([[0, 0]], cov=[[1, rho], [rho, 1]])
    mass = 1 / 4 + math.asin(rho) / (2 * math.pi)
    assert cross(gaussian, M.uniform([[0, 0]], [[50, 50]])) == pytest.approx(
        math.log(mass / 2500), abs=1e-9
    )


def test_correlated_gaussian_in_an_octant_is_sampled():
    m = M.combine(
        [M.gaussian([[0, 0, 0]], cov=(np.eye(3) + 1) / 2), M.uniform([[0] * 3], [[8] * 3])]
    )
    z, own = 1 / 4 / 512, (4 * math.pi) ** -1.5 / math.sqrt(0.5)
    jensen = -(math.log((own + z) / 2) + math.log((1 / 512 + z) / 2)) / 2
    b = bounds(m)
    assert b.estimated
    assert abs(b.jensen - jensen) < 5 * b.jensen_error < 1e-4
    assert b.jensen == bounds(m).jensen


def test_a_diagonal_matrix_is_exact_even_beside_a_full_one():
    loc, other = [[0, 1, 2], [1, 1, 1]], M.laplace([[0, 0, 1]], scale=0.7)
    expected = cross(M.gaussian(loc[:1], std=[[1, 2, 3]]), other)
    diagonal = M.combine([M.gaussian(loc[:1], cov=np.diag([1, 4, 9])), other])
    assert not bounds(diagonal).estimated
    beside = M.combine([M.gaussian(loc, cov=[np.diag([1, 4, 9]), np.eye(3) + 1]), other])
    found = log_overlap(diagonal)[0, 1], log_overlap(beside)[0, 2]
    assert found == pytest.approx([expected] * 2, abs=1e-12)


@pytest.mark.parametrize("gap", [0, 1, 30])
def test_proven_bounds_hold_for_every_family_at_once(gap):
    parts = [
        M.gaussian([[0, 0]], cov=[[1, 0.8], [0.8, 1]]),
        M.laplace([[gap, 0]], scale=0.5),
        M.uniform([[-1, gap - 1]], [[1, gap + 1]]),
        M.balls([[-gap, 0]], 1.5),
        M.polytopes([SQUARE], [[2, 2 - gap, 2, 2 + gap]]),
    ]
    m = M.combine(parts)
    b, surprisal = bounds(m), -m.log_prob(m.sample(4000, rng=0))
    margin = 4 * stats.sem(surprisal)
    assert b.lower - margin < surprisal.mean() < b.upper + margin
    assert b.collision <= b.jensen < surprisal.mean() + margin
    if gap == 30:
        assert b.lower == pytest.approx(b.conditional + b.label, abs=1e-4)


def test_own_sets_match_boxes():
    b = bounds(M.sets([Interval(0, 2), Interval(1, 4)]))
    exact = bounds(M.uniform([0, 1], [2, 4]))
    assert abs(b.jensen - exact.jensen) < 5 * b.jensen_error < 0.02
    assert b.lower <= exact.lower
    assert (b.offset, b.upper, b.max_entropy) == (0, b.conditional + b.label, math.inf)


def test_own_family_gets_the_sandwich():
    m = M.custom([Exponential(0), Exponential(1)])
    b = bounds(m)
    assert (b.lower, b.chernoff, b.kl, b.upper) == pytest.approx([1, 1, *[1 + math.log(2)] * 2])
    assert abs(b.jensen + math.log((1 + math.exp(-1)) / 4)) < 5 * b.jensen_error < 0.05
    assert b.offset == pytest.approx(1 - math.log(2), abs=0.02)
    assert np.exp(log_overlap(m)[0]) == pytest.approx([0.5, math.exp(-1) / 2], abs=0.01)
