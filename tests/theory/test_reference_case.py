"""S uniform on {−1, +1}, σ = 1, n = 100: each bound against its value and against the truth."""

import math

import numpy as np
import pytest
from scipy import integrate, special

from entromix import theory
from entromix.theory import Law

LAW = Law(1, cube=True)
TRUE_I2 = 0.550400


def normal(z, sigma=1):
    return np.exp(-((z / sigma) ** 2) / 2) / (sigma * math.sqrt(math.tau))


def integral(f):
    return integrate.quad_vec(f, -25, 25, points=[0], epsabs=1e-10)[0]


def density(z, p=0.5, sigma=1):
    return p * normal(z - 1, sigma) + (1 - p) * normal(z + 1, sigma)


def true_i2(sigma):
    def ratio(z):
        squares = normal(z - 1, sigma) ** 2 + normal(z + 1, sigma) ** 2
        return squares / 2 / density(z, sigma=sigma)

    return integral(ratio) - 1


def expectations(n):
    """Sum over the binomial count of +1s, integrating each smoothed sample by quadrature."""
    ones = np.arange(n + 1)
    p, mass = ones / n, special.binom(n, ones) / 2.0**n

    def cdf(z, p=0.5):
        return p * special.ndtr(z - 1) + (1 - p) * special.ndtr(z + 1)

    # W2 moves z to the point of equal rank under q.
    grid = np.linspace(-7, 7, 2801)
    moved = np.interp(cdf(grid, p[:, None]), cdf(grid), grid)
    shortfall = integral(lambda z: special.entr(density(z)) - special.entr(density(z, p)))
    values = {
        "w1": integral(lambda z: abs(cdf(z, p) - cdf(z))),
        "tv": integral(lambda z: abs(density(z, p) - density(z))) / 2,
        "chi2": integral(lambda z: (density(z, p) - density(z)) ** 2 / density(z)),
        "kl": integral(lambda z: special.rel_entr(density(z, p), density(z))),
        "w2_squared": integrate.simpson((moved - grid) ** 2 * density(grid, p[:, None]), x=grid),
        "risk": abs(shortfall),
        "bias": shortfall,
    }
    return {name: mass @ value for name, value in values.items()}


@pytest.fixture(scope="module")
def truth():
    return expectations(100)


def test_quadrature_reproduces_the_true_values(truth):
    expected = {"w1": 0.07959, "tv": 0.02717, "chi2": 0.005504, "w2_squared": 0.01096}
    expected |= dict.fromkeys(["kl", "risk", "bias"], 0.002763)
    assert truth == pytest.approx(expected, rel=5e-4)
    assert true_i2(1) == pytest.approx(TRUE_I2, abs=1e-6)
    assert true_i2(2.5) == pytest.approx(0.13935, abs=1e-5)


@pytest.mark.parametrize(
    ("quantity", "options", "expected", "status"),
    [
        ("w1", {"method": "subgaussian"}, 0.3805, "published"),
        ("w1", {"method": "cube"}, 0.8, "published"),
        ("w1", {}, 0.2280, "derived"),
        ("tv", {"method": "subgaussian"}, 0.1576, "published"),
        ("tv", {}, 0.0658, "derived"),
        ("chi2", {}, 0.0079788, "derived"),
        ("kl", {"method": "linear", "i2": TRUE_I2}, 0.005504, "published"),
        ("kl", {"method": "linear"}, 0.0079788, "derived"),
        ("kl", {"i2": TRUE_I2}, 0.005489, "derived"),
        ("bias", {"i2": TRUE_I2}, 0.005489, "derived"),
        ("w2_squared", {"i2": TRUE_I2}, 0.6120, "derived"),
        ("w2_squared", {"method": "subgaussian"}, 3.182, "derived"),
        ("risk", {"method": "cube"}, 0.8, "published"),
        ("risk", {"method": "cube-chi2"}, math.sqrt(23 * 0.0079788), "derived"),
        ("risk", {"method": "cube-exponential"}, 3.544, "derived"),
        ("risk", {"method": "subgaussian"}, 1.949, "derived"),
        ("risk", {}, 0.1079, "derived"),
    ],
)
def test_bound_has_its_value_and_lies_above_the_truth(truth, quantity, options, expected, status):
    bound = getattr(theory, quantity)(LAW, 1, 100, **options)
    assert float(bound) == pytest.approx(expected, rel=5e-4)
    assert bound.status == status
    assert float(bound) > truth[quantity]


@pytest.mark.parametrize("n", [1, 2, 10])
def test_best_bounds_hold_for_tiny_samples(n):
    for quantity, true in expectations(n).items():
        assert float(getattr(theory, quantity)(LAW, 1, n)) > true


def test_chi2_is_an_identity(truth):
    assert float(theory.chi2(LAW, 1, 100, i2=true_i2(1))) == pytest.approx(truth["chi2"])


@pytest.mark.parametrize(
    ("sigma", "method", "expected", "status"),
    [
        (1, "diameter", 54.598, "published"),
        (1, "diameter-sharp", 53.598, "derived"),
        (1, "box", 0.79788, "derived"),
        (1, "atoms", 1, "derived"),
        (1, None, 0.79788, "derived"),
        (2.5, "subgaussian", 1.8302, "published"),
        (2.5, "subgaussian-sharp", 0.66667, "derived"),
    ],
)
def test_chi2_information(sigma, method, expected, status):
    bound = theory.chi2_information(Law(1, cube=True, atoms=2), sigma, method=method)
    assert float(bound) == pytest.approx(expected, rel=5e-5)
    assert bound.status == status
    assert float(bound) > true_i2(sigma)


def test_convexity_bound():
    bound = theory.convexity_bound([-1, 1], 1)
    assert float(bound) == pytest.approx(math.expm1(4) / 2)
    assert float(theory.chi2(LAW, 1, 100, i2=bound)) == pytest.approx(math.expm1(4) / 200)
    weighted = theory.convexity_bound([[0, 0], [3, 4], [1e9, 0]], 0.1, weights=[1, 3, 0])
    assert weighted.log == pytest.approx(2500 + math.log(2 * 3 / 16), abs=1e-9)
    # More atoms than one block of pairs holds.
    assert theory.convexity_bound([-1, 1] * 600, 1).log == pytest.approx(bound.log)


def test_gaussian_information_is_exact():
    # E φ_σ(z − S)² is a normal density of variance κ² + σ²/2, over 2σ√π.
    kappa, sigma = 1.5, 0.8
    narrow, wide = math.sqrt(kappa**2 + sigma**2 / 2), math.hypot(kappa, sigma)
    area = integrate.quad(lambda z: normal(z, narrow) / normal(z, wide), -50, 50)[0]
    expected = (area / (2 * sigma * math.sqrt(math.pi))) ** 3 - 1
    bound = theory.chi2_information(Law(3, gaussian_std=kappa), sigma)
    assert float(bound) == pytest.approx(expected)


@pytest.mark.parametrize("assumed", [0.5, 0.99, 3])
def test_wrong_sigma(assumed):
    def entropy(sigma):
        return integral(lambda z: special.entr(density(z, sigma=sigma)))

    bound = float(theory.sigma_error(Law(4), 1, assumed))
    assert bound == pytest.approx(4 * abs(math.log(assumed)))
    assert bound > 4 * abs(entropy(assumed) - entropy(1))


@pytest.mark.parametrize(
    ("method", "constant"),
    [(None, 1), ("cube", 6), ("moment", (3 * math.sqrt(2) + 4) ** 2), ("control-variate", 1)],
)
def test_monte_carlo_error(method, constant):
    def term(z):
        own = normal(z) if method == "control-variate" else 1
        return np.log(density(1 + z) / own)

    mean, square = integral(lambda z: normal(z) * term(z) ** np.array([1, 2]))
    bound = float(theory.monte_carlo_error(LAW, 1, 2, draws=50, method=method))
    assert bound == pytest.approx(math.sqrt(constant / 100))
    assert bound > math.sqrt((square - mean**2) / 100)


@pytest.mark.parametrize(
    ("last", "expected"), list(enumerate([0.2023, 0.7005, 1.3356, 2.2214, 3.2214], start=1))
)
def test_truncations_of_the_diverging_example(last, expected):
    atoms = np.append(0, (2 + math.sqrt(2)) ** np.arange(last))
    log_p = -(atoms**2) / 4 - math.log(math.pi) / 2
    log_p[0] = math.log1p(-np.exp(log_p[1:]).sum())

    def own_posteriors(z):
        scores = log_p - (atoms[:, None] + z - atoms) ** 2 / 2
        return normal(z) * np.trace(special.softmax(scores, axis=1))

    true = integral(own_posteriors) - 1
    assert true == pytest.approx(expected, abs=1e-4)
    assert true < float(theory.chi2_information(Law(1, atoms=last + 1), 1))


def test_diverging_example_has_no_fast_rate_but_keeps_the_slow_ones():
    law = Law(1, subgaussian=math.sqrt(2))
    for quantity in (theory.chi2, theory.kl, theory.bias):
        with pytest.raises(ValueError, match="subgaussian < sigma/2"):
            quantity(law, 1, 100)
    assert theory.w2_squared(law, 1, 100).name == theory.risk(law, 1, 100).name == "subgaussian"
