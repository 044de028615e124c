"""Divergences that are infinite through supports or tails, and those that only look it."""

import math

import numpy as np
import pytest
from divergence_oracle import B, G, L, build, covers
from scipy import stats

import entromix as em
from entromix import Mixture

LOWER = [[-1, 0], [0, -1], [1, 1]], [0, 0, 1]


def triangles(gap):
    """The two halves of the unit square, with a strip missing along the diagonal."""
    upper = [[1, 0], [0, 1], [-1, -1]], [1, 1, -1 - gap]
    return Mixture.polytopes([LOWER[0], upper[0]], [LOWER[1], upper[1]])


def assert_infinite(found, reason):
    assert found.value == found.lower == found.upper == math.inf
    assert found.converged
    assert reason in found.note


def test_support_covered_in_pieces():
    found = em.kl(Mixture.uniform([0], [2]), Mixture.uniform([0, 1], [1, 2]))
    assert found.converged
    assert found.value == pytest.approx(0, abs=1e-14)
    assert found.upper < 1e-9


@pytest.mark.parametrize("measure", [em.kl, em.cross_entropy, em.chi2])
@pytest.mark.parametrize("d", [1, 3, 12])
def test_a_gap_too_small_for_any_draw(measure, d):
    whole = Mixture.uniform(np.zeros((1, d)), np.ones((1, d)))
    low, high = np.zeros((2, d)), np.ones((2, d))
    low[1, -1] = high[0, -1] = 0.5
    assert covers(measure(whole, Mixture.uniform(low, high)), 0.0, 1e-12)
    low[1, -1] = np.nextafter(0.5, 1)
    assert_infinite(measure(whole, Mixture.uniform(low, high)), "support")


def test_a_hole_that_four_boxes_leave():
    low, high = [[0, 0], [2, 0], [1, 2], [0, 1]], np.array([[2, 1], [3, 2], [3, 3], [1, 3.0]])
    whole = Mixture.uniform([[0, 0]], [[3, 3]])
    high[0, 1] = 2 - 1e-12
    assert_infinite(em.kl(whole, Mixture.uniform(low, high)), "support")
    high[0, 1] = 2
    assert em.kl(whole, Mixture.uniform(low, high)).upper < math.inf


def test_polytopes_that_tile_a_square():
    square = Mixture.uniform([[0, 0]], [[1, 1]])
    assert covers(em.kl(square, triangles(0)), 0.0, 1e-12)
    assert covers(em.kl(Mixture.polytopes([LOWER[0]], [LOWER[1]]), square), math.log(2), 1e-12)
    assert_infinite(em.kl(square, triangles(1e-7)), "support")


def test_balls_inside_and_barely_outside():
    ball, centre = Mixture.balls(np.zeros((1, 5)), 1), np.eye(5)[:1]
    assert covers(em.kl(ball, Mixture.balls(centre, 2), rng=0), 5 * math.log(2), 1e-12)
    assert_infinite(em.kl(ball, Mixture.balls(centre, 2 - 1e-6)), "support")
    assert_infinite(em.kl(ball, Mixture.uniform([[-1] * 5], [[1 - 1e-6] * 5])), "support")


def test_only_weights_of_exactly_zero_are_absent():
    box, wide = [(B, 0, 1, 1)], [(B, 0, 2, 1)]
    assert covers(em.kl(build([*box, (G, 0, 1, 0)]), build(wide)), math.log(2), 1e-12)
    assert_infinite(em.kl(build([*box, (G, 0, 1, 1e-200)]), build(wide)), "support")
    assert_infinite(em.kl(build(wide), build([*box, (G, 0, 1, 0)])), "support")
    faint = Mixture.uniform([0, 1], [1, 2], logits=[0, -2000])
    assert covers(em.kl(Mixture.uniform([0], [2]), faint), 1000 - math.log(2), 1e-9)


@pytest.mark.parametrize(
    ("p", "q"),
    [
        (build([(G, 0, 1, 1), (G, 0, 1.42, 1e-30)]), build([(G, 0, 1, 1), (G, 3, 0.5, 1)])),
        (build([(L, 0, 0.01, 1)]), build([(G, 0, 100, 1)])),
        (build([(L, 0, 2, 1)]), build([(L, 5, 1, 1), (L, -5, 1, 1)])),
        (Mixture.gaussian([0], cov=[[2]]), Mixture.gaussian([1], std=1)),
        (  # each coordinate is matched by one component, but the diagonal by none
            Mixture.gaussian([[0, 0]], std=1),
            Mixture.gaussian(np.zeros((2, 2)), std=[[1, 0.5], [0.5, 1]]),
        ),
        (
            Mixture.gaussian([[0, 0, 0]], cov=np.full((3, 3), 0.9) + 0.1 * np.eye(3)),
            Mixture.gaussian(np.eye(3)[:2], std=1),
        ),
    ],
)
def test_chi2_is_infinite_through_tails(p, q):
    assert_infinite(em.chi2(p, q), "tail")


def test_chi2_is_finite_where_components_share_the_tails():
    p = Mixture.gaussian([[0, 0]], std=1)
    q = Mixture.gaussian(np.zeros((2, 2)), std=[[2, 0.65], [0.65, 2]])
    x = np.linspace(-12, 12, 481)
    wide, narrow, own = (stats.norm.pdf(x, scale=s) for s in (2, 0.65, 1))
    ratio = np.outer(own, own) ** 2 / (np.outer(wide, narrow) + np.outer(narrow, wide)) * 2
    found = em.chi2(p, q)
    assert found.upper < math.inf
    assert covers(found, ratio.sum() * 0.05**2 - 1, 1e-8)


def test_chi2_beyond_floats_says_so():
    found = em.chi2(em.smooth([100], 1.0), em.smooth([0], 1.0))
    assert found.value == math.inf
    assert "about 10^4343" in found.note


class Cauchy:
    def log_prob(self, x):
        return stats.cauchy.logpdf(x[:, 0])

    def sample(self, n, rng):
        return rng.standard_cauchy((n, 1))

    def entropy(self):
        return math.log(4 * math.pi)


@pytest.mark.parametrize("measure", [em.kl, em.chi2])
def test_unknown_tails_are_not_vouched_for(measure):
    with pytest.warns(em.ConvergenceWarning, match="whether this is finite"):
        found = measure(Mixture.custom([Cauchy()]), em.smooth([0], 1.0), rng=0)
    assert found.upper == found.error == math.inf
    assert not found.converged


def test_custom_components_that_q_lists_too_are_decided():
    p = Mixture.custom([Cauchy()])
    q = Mixture.combine([p, Mixture.uniform([1e9], [1e9 + 1])])
    for measure, truth in ((em.kl, math.log(2)), (em.chi2, 1), (em.tv, 0.5)):
        found = measure(p, q, rng=0, tol=0.01)
        assert found.converged
        assert covers(found, truth, 1e-9)
