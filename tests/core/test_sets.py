"""Balls, polytopes, and users' own sets and families."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import special, stats
from truths import line_entropy

import entromix as em

M = em.Mixture


def two_set_entropy(first, second, both):
    """The entropy of an even mixture of two sets, from their volumes and that of their overlap."""
    heights = np.array([1 / first, 1 / second, 1 / first + 1 / second]) / 2
    return special.entr(heights) @ [first - both, second - both, both]


def turned_cube(d, low):
    rotation = stats.ortho_group.rvs(d, random_state=1)
    return np.vstack([rotation, -rotation]), np.r_[low + np.ones(d), -low * np.ones(d)]


@pytest.mark.parametrize(("gap", "angle"), [(0.3, 0), (1.0, 0.7), (1.999, np.pi / 2), (1.99, 1.2)])
def test_discs_to_nine_digits(gap, angle):
    lens = 2 * np.arccos(gap / 2) - gap / 2 * np.sqrt(4 - gap**2)
    h = em.entropy(M.balls([[0, 0], [gap * np.cos(angle), gap * np.sin(angle)]], 1), tol=1e-9)
    assert abs(h.value - two_set_entropy(np.pi, np.pi, lens)) <= h.error <= 1e-9


def test_disc_and_box_to_nine_digits():
    cap = np.arccos(0.999) - 0.999 * np.sqrt(1 - 0.999**2)
    h = em.entropy(
        M.combine([M.balls([[0, 0]], 1), M.uniform([[-3, 0.999]], [[2, 1.999]])]), tol=1e-9
    )
    assert abs(h.value - two_set_entropy(np.pi, 5, cap)) <= h.error <= 1e-9


def test_balls_in_space():
    h = em.entropy(M.balls([[0, 0, 0], [1, 0, 0]], 1), rng=0)
    assert (
        abs(h.value - two_set_entropy(4 * np.pi / 3, 4 * np.pi / 3, 5 * np.pi / 12))
        <= h.error
        <= 1e-3
    )


@pytest.mark.parametrize(("d", "shift", "tol"), [(2, 0.4, 1e-9), (2, 0.99, 1e-9), (4, 0.2, 3e-3)])
def test_turned_cubes(d, shift, tol):
    h = em.entropy(
        M.polytopes(*zip(turned_cube(d, 0), turned_cube(d, shift), strict=True)), tol=tol, rng=0
    )
    assert abs(h.value - two_set_entropy(1, 1, (1 - shift) ** d)) <= h.error <= tol


@pytest.mark.parametrize(("side", "offset"), [(1e-9, 0), (1e6, 0), (1, 1e6)])
def test_simplex_volume_at_any_scale(side, offset):
    A = np.vstack([-np.eye(3), np.ones(3)])
    m = M.polytopes([A], [np.r_[0, 0, 0, side] + A @ np.full(3, offset)])
    assert em.entropy(m).value == pytest.approx(np.log(side**3 / 6), abs=1e-8)


@dataclass
class Ring:
    inner: float
    outer: float

    def contains(self, x):
        return (self.inner <= np.hypot(*x.T)) & (np.hypot(*x.T) <= self.outer)

    def sample(self, n, rng):
        z = np.sqrt(rng.uniform(self.inner**2, self.outer**2, n)) * np.exp(
            2j * np.pi * rng.random(n)
        )
        return np.column_stack([z.real, z.imag])

    def volume(self):
        return np.pi * (self.outer**2 - self.inner**2)


@dataclass
class Logistic:
    centre: float

    def log_prob(self, x):
        return -2 * np.logaddexp((x[:, 0] - self.centre) / 2, (self.centre - x[:, 0]) / 2)

    def sample(self, n, rng):
        return rng.logistic(self.centre, size=(n, 1))

    def entropy(self):
        return 2.0


def test_own_set_beside_a_ball():
    h = em.entropy(M.combine([M.sets([Ring(1, 3)]), M.balls([[0, 0]], 2)]), tol=3e-3, rng=0)
    truth = two_set_entropy(8 * np.pi, 4 * np.pi, 3 * np.pi)
    assert abs(h.value - truth) <= h.error <= 3e-3
    assert h.lower <= truth <= h.upper


def test_own_family_gets_the_sandwich_and_a_value():
    m = M.combine([M.custom([Logistic(0), Logistic(4)]), M.gaussian([1], std=1)], [2, 1])
    truth = line_entropy([stats.logistic(0), stats.logistic(4), stats.norm(1)], [1, 1, 1])
    h, conditional = em.entropy(m, rng=0), (4 + stats.norm.entropy()) / 3
    assert abs(h.value - truth) <= h.error <= 1e-3
    assert conditional - 1e-12 <= h.lower <= truth <= h.upper <= conditional + np.log(3) + 1e-12
    assert m.sample(20_000, rng=0).mean() == pytest.approx(5 / 3, abs=0.06)
    with pytest.raises(ValueError, match="no file format"):
        m.to_dict()
