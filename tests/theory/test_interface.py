"""Laws, results, sample sizes, extreme parameters and refusals."""

import math
from functools import partial

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from entromix import theory
from entromix.theory import Bound, Law

CUBE = Law(2, cube=True)
FALLING = [
    theory.w1,
    theory.tv,
    theory.chi2,
    theory.kl,
    theory.w2_squared,
    theory.risk,
    theory.bias,
    theory.monte_carlo_error,
    theory.input_risk,
    partial(theory.label_risk, classes=10),
    partial(theory.label_risk, classes=[1, 2, 3], method="chernoff"),
]
quick = settings(max_examples=120, derandomize=True, deadline=None, database=None)
dimensions = st.sampled_from([1, 2, 7, 100, 10_000, 10**12])
scales = st.floats(-3, 3).map(lambda x: 10**x) | st.sampled_from([1e-50, 1e50])


def test_facts_imply_one_another():
    cube = Law(9, cube=True)
    assert (cube.max_distance, cube.kappa, cube.max_variance) == (6, 3, 9)
    box = Law(2, box_sides=np.array([3, 4]))
    assert (box.max_distance, box.kappa, box.max_variance, box.in_cube) == (5, 2.5, 6.25, False)
    assert box == Law(2, box_sides=(3, 4))
    assert Law(9, diameter=2).in_cube
    assert Law(9, cube=True, subgaussian=1).kappa == 1
    assert theory.risk(Law(9, box_sides=[2] * 9), 1, 50).log == pytest.approx(
        theory.risk(cube, 1, 50).log
    )
    assert float(theory.risk(Law(9, atoms=1), 1, 50)) == 0


@pytest.mark.parametrize(("d", "sigma"), [(3, 0.7), (10_000, 0.7), (10_000, 500)])
def test_formulas_in_high_precision(d, sigma):
    law, n = Law(d, cube=True), 1000
    with mpmath.workdps(40):
        d, s, root_n = mpmath.mpf(d), mpmath.mpf(sigma), mpmath.sqrt(n)
        k, exp = d**0.5, mpmath.exp
        beta = k + s / mpmath.sqrt(2)
        a, a_sharp = (beta / s) ** (d / 2) * exp(3 * d / 16), (1 + 2 * d / s**2) ** (d / 4)
        i2 = (1 + 2 / (s * mpmath.sqrt(2 * mpmath.pi))) ** d - 1
        m = 8 * d**2 + d * (d + 2) * s**2 * (4 + s**2)
        m_any = 16 * d**2 * k**4 + 4 * d * (d + 2) * beta**2 * (k**2 + beta**2)
        v = min(d / s**2, mpmath.hypot(1, 1 + mpmath.log(1 + i2)))
        over_root_n = {
            ("w1", "subgaussian"): (2 * d) ** 0.5 * beta * a,
            ("w1", "cube"): 2 ** (d + 2) * k / min(1, s**d),
            ("w1", "sharp"): (d * (2 * d + s**2)) ** 0.5 * a_sharp,
            ("tv", "subgaussian"): a,
            ("tv", "sharp"): a_sharp / 2,
            ("w2_squared", "subgaussian"): 4 * beta**2 * (d * (d + 2)) ** 0.5 * a,
            ("risk", "cube-exponential"): m**0.5 / s**2 * exp(2 * d / s**2),
            ("risk", "subgaussian"): m_any**0.5 / s**2 * a,
            ("monte_carlo_error", "cube"): (2 * d * (2 + s**2)) ** 0.5 / s,
            ("monte_carlo_error", "moment"): (3 * (d + d * s**2) ** 0.5 + 4 * k) / s,
            ("monte_carlo_error", "control-variate"): min(d, d / s**2) ** 0.5,
        }
        expected = {key: value / root_n for key, value in over_root_n.items()}
        if sigma < 1:  # The box is then the least bound on I₂.
            expected["risk", "sharp"] = v / root_n + mpmath.log(1 + i2 / n)
            expected["risk", "cube-chi2"] = (m * i2 / n) ** 0.5 / s**2
            expected["w2_squared", "diameter"] = 2 * s**2 * (1 + exp(4 * d / s**2)) * i2 / n
        else:
            u = d / s**2
            published = theory.chi2_information(law, sigma, method="subgaussian")
            sharp = theory.chi2_information(law, sigma, method="subgaussian-sharp")
            assert published.log == pytest.approx(float(2 * d * u * (1 - 2 * u) / (1 - 4 * u)))
            assert sharp.log == pytest.approx(float(mpmath.log((1 - 4 * u) ** (-d / 2) - 1)))
        for (quantity, method), value in expected.items():
            bound = getattr(theory, quantity)(law, sigma, n, method=method)
            assert bound.log == pytest.approx(float(mpmath.log(value)), rel=1e-11), method


@quick
@given(st.sampled_from(FALLING), dimensions, scales, st.sampled_from([1, 1e3, 10**5000]))
def test_bounds_are_finite_in_logs_and_fall_with_n(bound, d, sigma, n):
    law = Law(d, cube=True)
    result = bound(law, sigma, n)
    assert math.isfinite(result.log)
    assert "nan" not in str(result)
    assert bound(law, sigma, 4 * n).log <= result.log


@quick
@given(dimensions, scales, scales, st.integers(1, 10**9))
def test_sharp_bounds_improve_on_the_published_ones(d, sigma, kappa, n):
    for bound in (theory.w1, theory.tv):
        assert bound(Law(d, subgaussian=kappa), sigma, n).name == "sharp"
    cube = Law(d, cube=True)
    sharp, published = (theory.risk(cube, sigma, n, method=name) for name in ("sharp", "cube"))
    assert sharp.log <= published.log


@quick
@given(st.sampled_from(FALLING), st.integers(1, 12), st.floats(0.2, 5), st.floats(0.01, 3))
def test_sufficient_size_is_the_least_that_reaches_the_target(bound, d, sigma, error):
    law = Law(d, cube=True)
    size = theory.sufficient_samples(law, sigma, error, bound=bound)
    assert bound(law, sigma, size).log <= math.log(error)
    assert size.vacuous == (float(size) > 1e12)
    if size.vacuous:
        assert float(bound(law, sigma, size)) == pytest.approx(error)
    elif int(size) > 1:
        assert bound(law, sigma, int(size) - 1).log > math.log(error)


@pytest.mark.parametrize("d", [1, 10, 10_000])
@pytest.mark.parametrize("sigma", [1e-4, 0.1, 1, 10])
def test_necessary_size_is_below_the_sufficient_one(d, sigma):
    enough = theory.sufficient_samples(Law(d, cube=True), sigma, 0.01, bound=theory.bias)
    assert theory.necessary_samples(d, sigma, 0.01).log <= enough.log < math.inf


def test_astronomical_sufficient_size():
    size = theory.sufficient_samples(Law(10_000, atoms=10**5000 + 1), 1, 0.01, bound=theory.chi2)
    assert str(size) == "at most 1e+5002 (identity, derived, vacuous)"
    assert (float(size), size.details) == (math.inf, {"i2": "atoms"})


@pytest.mark.parametrize(
    ("log", "text"),
    [
        (-math.inf, "0"),
        (math.log(0.12344), "0.1234"),
        (math.log(99_999 * 10**400), "1e+405"),
        (math.log(2.5) - 400 * math.log(10), "2.5e-400"),
        (1e20 * math.log(10), "10^(1e+20)"),
    ],
)
def test_text(log, text):
    assert Bound(log, "any", "derived", vacuous=False).text == text


@pytest.mark.parametrize(
    ("bound", "trivial"),
    [
        (theory.tv, 1),
        (theory.w1, math.sqrt(8)),
        (theory.w2_squared, 8),
        (theory.kl, 2 * math.log(2)),
        (theory.risk, math.log(2)),
        (theory.input_risk, math.log(2)),
        (partial(theory.label_risk, classes=2), math.log(2) / 2),
    ],
)
def test_vacuous_means_no_better_than_without_samples(bound, trivial):
    law = Law(4, cube=True)
    n = int(theory.sufficient_samples(law, 1, trivial, bound=bound))
    assert bound(law, 1, n - 1).vacuous
    assert not bound(law, 1, n).vacuous


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Law(0), "d must be"),
        (lambda: Law(2.5), "d must be a whole number"),
        (lambda: Law(2, cube=3), "cube must be"),
        (lambda: Law(2, diameter=math.nan), "diameter must be"),
        (lambda: Law(2, box_sides=(-1, 1)), "box_sides must hold"),
        (lambda: Law(2, box_sides=[1, 2, 3]), "box_sides must be one length or 2"),
        (lambda: Law(2, atoms=0), "atoms must be"),
        (lambda: Law(2, gaussian_std=1, cube=True), "give it alone"),
        (lambda: theory.tv(2, 1, 10), "law must be a Law"),
        (lambda: theory.tv(CUBE, 0, 10), "sigma must be"),
        (lambda: theory.tv(CUBE, [1, 2], 10), "sigma must be one"),
        (lambda: theory.tv(CUBE, 1, 0), "n must be"),
        (lambda: theory.tv(CUBE, 1, math.inf), "n must be"),
        (lambda: theory.tv(CUBE, 1, 10, method="best"), "method must be one of"),
        (lambda: theory.tv(Law(2, atoms=3), 1, 10), "needs subgaussian"),
        (lambda: theory.kl(CUBE, 1, 10, i2=-1), "i2 must be"),
        (lambda: theory.w1(Law(2, diameter=3), 1, 10, method="cube"), "needs cube"),
        (lambda: theory.risk(Law(2), 1, 10), "does not meet"),
        (lambda: theory.risk(Law(2, box_sides=3), 1, 10, method="cube-chi2"), "needs cube"),
        (lambda: theory.w2_squared(Law(2), 1, 10, i2=0, method="diameter"), "bounded support"),
        (lambda: theory.chi2_information(Law(1, subgaussian=0.5), 1), "below sigma/2"),
        (lambda: theory.chi2_information(CUBE, 1, method="gaussian"), "needs gaussian_std"),
        (lambda: theory.monte_carlo_error(Law(2), 1, 10, method="moment"), "total_variance"),
        (lambda: theory.convexity_bound([0, math.nan], 1), "points must hold"),
        (lambda: theory.convexity_bound([0, 1], 1, weights=[1]), "one entry per point"),
        (lambda: theory.input_risk(Law(2, subgaussian=1), 1, 10), "needs cube"),
        (lambda: theory.label_risk(CUBE, 1, 10, classes=[0, 0]), "positive entry"),
        (lambda: theory.label_risk(CUBE, 1, 10, classes=3, method="chernoff"), "probabilities"),
        (lambda: theory.k_star(1, 0.1, 1), "strictly between"),
        (lambda: theory.capacity(1, 0.1, method="bpsk", epsilon=0.1), "method must be"),
        (lambda: theory.saturation_bias(theory.risk(CUBE, 1, 10), 10), "lower bound"),
        (lambda: theory.sufficient_samples(CUBE, 1, 0), "error must be"),
        (lambda: theory.sufficient_samples(CUBE, 1, 0.1, bound="tv"), "must be a function"),
        (
            lambda: theory.sufficient_samples(
                CUBE, 1, 0.01, bound=partial(theory.input_risk, passes=10)
            ),
            "levels off",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
