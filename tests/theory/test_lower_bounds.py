import math

import numpy as np
import pytest
from scipy import integrate, special

from entromix import theory


def test_k_star_by_dimension():
    assert [theory.k_star(d, 0.1, 0.01) for d in (1, 11, 12, 17530)] == [3, 3, 2, 2]
    with pytest.raises(ValueError, match=r"epsilon must lie strictly between 0\.010"):
        theory.k_star(17531, 0.1, 0.01)


@pytest.mark.parametrize(("n", "expected", "true"), [(1, 1.0316, 1.0970), (2, 0.3385, 0.6354)])
def test_bias_bound_lies_below_the_bias_of_its_witness(n, expected, true):
    def entropy(centres):
        def density(z):
            return np.exp(-50 * (z - np.array(centres)) ** 2).mean() / (0.1 * math.sqrt(math.tau))

        return integrate.quad(lambda z: special.entr(density(z)), -2, 2, points=centres)[0]

    cells = [-2 / 3, 0, 2 / 3]
    samples = [[a] for a in cells] if n == 1 else [[a, b] for a in cells for b in cells]
    bias = entropy(cells) - np.mean([entropy(sample) for sample in samples])
    bound = theory.worst_bias(1, 0.1, n, epsilon=0.01)
    assert bias == pytest.approx(true, abs=1e-4)
    assert float(bound) == pytest.approx(expected, abs=1e-4)
    assert bound.details == {"k_star": 3, "epsilon": 0.01}
    assert float(theory.worst_bias(1, 0.1, n, method="fano")) >= float(bound)
    assert float(bound) < bias < float(theory.bias(theory.Law(1, atoms=3), 0.1, n))


@pytest.mark.parametrize("d", [1, 12, 10_000])
@pytest.mark.parametrize("sigma", [0.001, 0.03, 0.11])
def test_optimised_epsilon_beats_every_other_and_can_be_reproduced(d, sigma):
    epsilon = np.geomspace(1e-12, 0.999, 20_000)
    k = np.floor(-1 / (sigma * special.ndtri(-np.expm1(np.log1p(-epsilon) / d) / 2)))
    fano = d * (1 - epsilon) * np.log(k) - special.entr(epsilon) - special.entr(1 - epsilon)
    best = theory.capacity(d, sigma, method="fano")
    assert fano.max() <= float(best) <= fano.max() * 1.001
    assert theory.capacity(d, sigma, epsilon=best.details["epsilon"]) == best


@pytest.mark.parametrize(
    ("sigma", "expected"),
    [(1e-3, math.log(2)), (0.5, 0.632720), (1, 0.336831), (2, 0.111421), (1e9, 5e-19)],
)
def test_bpsk_information(sigma, expected):
    bound = theory.capacity(32, sigma, method="bpsk")
    assert float(bound) / 32 == pytest.approx(expected, rel=5e-6, abs=0)


@pytest.mark.parametrize("sigma", np.geomspace(1e-6, 1e4, 21))
@pytest.mark.parametrize("d", [1, 10_000])
def test_capacity_is_below_that_of_the_power_constraint(d, sigma):
    assert 0 < float(theory.capacity(d, sigma)) <= d / 2 * math.log1p(sigma**-2) * (1 + 1e-9)


def test_default_takes_the_greater_bound():
    assert theory.capacity(10, 0.01).name == "fano"
    assert theory.capacity(10, 1).name == "bpsk"
    assert theory.capacity(10_000, 1, method="fano").vacuous


def test_necessary_samples_is_the_published_threshold():
    threshold = 3 ** (10 * 0.99) * math.exp(-0.1) * 0.01**0.01 * 0.99**0.99
    size = theory.necessary_samples(10, 0.1, 0.1, epsilon=0.01)
    assert (int(size), size.status, size.side) == (math.ceil(threshold), "published", "lower")
    before, at = (theory.worst_bias(10, 0.1, n, epsilon=0.01) for n in (int(size) - 1, size))
    assert float(before) > 0.1 >= float(at)


def test_saturation():
    assert int(theory.saturation_samples(math.log(1000), 0)) == 1000
    assert theory.saturation_samples(0.1, 0.5).vacuous
    assert float(theory.saturation_bias(math.log(1000), 10)) == pytest.approx(math.log(100))
    nothing = theory.saturation_bias(1, 100)
    assert (float(nothing), nothing.vacuous) == (0, True)


def test_astronomical_necessary_size():
    size = theory.necessary_samples(10_000, 1, 0.1)
    assert size.log == pytest.approx(3368.31 - 0.1, abs=0.01)
    assert size.text.endswith("e+1462")
    assert not size.vacuous
    with pytest.raises(OverflowError, match="log10"):
        int(size)
