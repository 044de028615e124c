import copy
import itertools
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cases import channel_cases
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

from entromix.channel import pam, psk, qam, rate


def direct_sum(points, p, bits, sigma, step=0.1):
    """MI and GMI in bits from their definitions, on a fine grid of noise around each point."""
    x = np.reshape(points, (len(p), -1)) / sigma
    z = np.array(list(itertools.product(np.arange(-7, 7, step), repeat=x.shape[1])))
    w = np.exp(-np.sum(z**2, axis=1) / 2)
    mi = gmi = 0
    for i in range(len(p)):
        gaps = x - x[i]
        scores = z @ gaps.T - np.sum(gaps**2, axis=1) / 2 + np.log(p)
        total = logsumexp(scores, axis=1)
        agreeing = np.exp(scores - total[:, None]) @ (bits == bits[i])
        mi -= p[i] * np.average(total, weights=w)
        gmi += p[i] * (np.average(np.log(agreeing).sum(axis=1), weights=w) - np.log(p[i]))
    return mi / math.log(2), gmi / math.log(2)


def values(rates):
    return np.array([rates.mi.value, rates.gmi.value])


def turned_power(d, rng, side=(-1, 1), labels=((0,), (1,))):
    """The d-th power of a set on the line, rotated so that no product shows."""
    index = np.array(list(itertools.product(range(len(side)), repeat=d)))
    rotation = np.linalg.qr(rng.normal(size=(d, d)))[0]
    return np.array(side)[index] @ rotation, np.array(labels)[index].reshape(len(index), -1)


@pytest.mark.parametrize("tol", [{}, {"tol": 1e-10}, {"tol": 1e-3}])
@pytest.mark.parametrize("case", channel_cases)
def test_reference_cases(case, tol):
    given = {name: case[name] for name in ("sigma", "probabilities", "bits")}
    found = rate(case["points"], **given, base=math.e, **tol)
    assert (found.gmi is None) == (case["bits"] is None)
    for name in ("mi", "gmi") if found.gmi else ("mi",):
        e = getattr(found, name)
        assert e.error <= tol.get("tol", 1e-6)
        assert abs(e.value - case[name]) <= e.error + case["error"]
        assert e.lower - case["error"] <= case[name] <= e.upper + case["error"]


def test_published_binary_rates():
    # The last published digit at 10 dB is 2 too low: 25-digit quadrature gives 0.99675632799.
    expected = [0.000720987, 0.068743313, 0.197731546, 0.485944154, 0.859194084, 0.996756326]
    found = rate(pam(2), snr_db=[-30, -10, -5, 0, 5, 10], tol=1e-10)
    assert found.mi.value == pytest.approx(expected, abs=3e-9)
    assert found.gmi.value == pytest.approx(expected, abs=3e-9)


def test_qam_values():
    assert rate(qam(64), snr_db=15).mi.value == pytest.approx(4.68143, abs=5e-6)
    assert values(rate(qam(16), snr_db=5)) == pytest.approx([1.97317, 1.93157], abs=5e-6)
    shaped = rate(qam(64), snr_db=12, probabilities=np.exp(-0.03 * abs(qam(64)) ** 2))
    assert values(shaped) == pytest.approx([4.0206, 4.0122], abs=5e-5)


def test_complex_noise_is_in_both_dimensions():
    real, plane = rate(pam(2), snr_db=3), rate(psk(2), snr_db=3 - 10 * math.log10(2))
    assert plane.sigma == pytest.approx(real.sigma)
    assert plane.mi.value == pytest.approx(real.mi.value, abs=2e-6)


@given(st.integers(0, 10**6), st.integers(1, 2), st.floats(0.1, 3))
def test_irregular_points_match_the_definition(seed, d, sigma):
    rng = np.random.default_rng(seed)
    points, p = rng.normal(size=(4, d)), rng.dirichlet(np.ones(4))
    found = rate(points, sigma=sigma, probabilities=p, bits=pam(4).bits)
    expected = direct_sum(points, p, pam(4).bits, sigma, 0.2)
    assert values(found) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("fault", ["point", "probability", "labels"])
def test_almost_a_product_is_not_treated_as_one(fault):
    c, p = qam(16), np.ones(16)
    points, bits = np.column_stack([c.real, c.imag]), c.bits.copy()
    if fault == "point":
        points[5, 0] += 0.01
    elif fault == "probability":
        p[5] = 1.05
    else:
        bits[[0, 5]] = bits[[5, 0]]
    expected = direct_sum(points, p / p.sum(), bits, 1.0, 0.25)
    assert values(rate(points, sigma=1, probabilities=p, bits=bits)) == pytest.approx(
        expected, abs=1e-6
    )


def test_products_in_many_dimensions_are_exact():
    cube = np.array(list(itertools.product([0, 1], repeat=12)), np.uint8)
    assert values(rate(cube, sigma=0.5, bits=cube)) == pytest.approx([5.83133] * 2, abs=5e-6)
    pairs = np.array(list(itertools.product(psk(8), repeat=2)))
    labels = [np.hstack(pair) for pair in itertools.product(psk(8).bits, repeat=2)]
    twice = 2 * values(rate(psk(8), snr_db=6))
    assert values(rate(pairs, snr_db=6, bits=labels)) == pytest.approx(twice, abs=3e-6)


@pytest.mark.parametrize(
    ("d", "keywords"),
    [(3, {"tol": 1e-6}), (4, {"tol": 1e-4, "method": "quadrature"}), (4, {}), (8, {"tol": 0.01})],
)
def test_rotated_cubes(d, keywords):
    points, bits = turned_power(d, np.random.default_rng(d))
    found = rate(points, bits=bits, snr_db=0, rng=0, **keywords)
    for e in (found.mi, found.gmi):
        assert abs(e.value - d * 0.485944154) <= e.error + 1e-8
        assert e.converged


@pytest.mark.parametrize(("snr_db", "per_bit"), [(0, 0.485944154), (10, 0.996756326)])
def test_sampling_errors_cover(snr_db, per_bit):
    points, bits = turned_power(5, np.random.default_rng(0))
    runs = [rate(points, bits=bits, snr_db=snr_db, tol=0.03, rng=seed) for seed in range(200)]
    assert runs[0].gmi.method == "sampling"
    for name in ("mi", "gmi"):
        estimates = [getattr(run, name) for run in runs]
        assert sum(abs(e.value - 5 * per_bit) > e.error for e in estimates) <= 4


def test_one_seed_gives_one_result_on_an_executor():
    points, bits = turned_power(5, np.random.default_rng(0))
    given = {"bits": bits, "snr_db": [0, 3], "tol": 0.01, "rng": 1}
    with ThreadPoolExecutor(2) as pool:
        assert (values(rate(points, **given, executor=pool)) == values(rate(points, **given))).all()


def test_gmi_can_be_negative():
    p, bits = np.array([0.49, 0.01, 0.01, 0.49]), np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    found = rate(pam(4), sigma=10, probabilities=p, bits=bits)
    assert found.gmi.value == pytest.approx(direct_sum(pam(4), p, bits, 10)[1], abs=1e-6)
    assert found.gmi.value < -0.7


def test_shared_points_and_shared_labels():
    bpsk = 0.485944154
    wasted_bit = rate([-1, -1, 1, 1], sigma=1, bits=[0, 1, 2, 3])
    assert values(wasted_bit) == pytest.approx([bpsk, bpsk], abs=1e-6)
    one_bit = rate([-1, 1, 99, 101], sigma=1, bits=[0, 1, 0, 1])
    assert values(one_bit) == pytest.approx([1 + bpsk, bpsk], abs=1e-6)


def test_unused_points_change_nothing():
    found = rate(np.int8([-100, 100, 7, 127]), snr_db=0, probabilities=[3, 3, 0, 0], bits=range(4))
    assert values(found) == pytest.approx([0.485944154] * 2, abs=1e-6)


@pytest.mark.parametrize(
    "labels",
    [
        [0, 1, 3, 2],
        [1, 2, 4, 3],
        [0, 1, 11, 10],
        ["00", "01", "11", "10"],
        np.uint8([[0], [1], [3], [2]]),
        np.array([[0, 0, 1, 1], [0, 1, 1, 0]], bool),
    ],
)
def test_spellings_of_labels(labels):
    assert (
        values(rate([-3, -1, 1, 3], sigma=1, bits=labels)) == values(rate(pam(4), sigma=1))
    ).all()


@pytest.mark.parametrize("points", [qam(16), psk(16)])
def test_extreme_noise(points):
    found = rate(points, snr_db=[[-300, 60], [120, 900]])
    assert values(found) == pytest.approx(np.array([[[0, 4], [4, 4]]] * 2), abs=1e-6)


@pytest.mark.parametrize("scale", [1e-200, 1e200j])
def test_scale_does_not_matter(scale):
    assert values(rate(qam(16) * scale, snr_db=5)) == pytest.approx([1.97317, 1.93157], abs=5e-6)


def test_the_closed_form_is_within_its_error():
    found = rate(qam(16), snr_db=5, method="approx")
    assert abs(found.mi.value - 1.97317) <= found.mi.error
    assert abs(found.gmi.value - 1.93157) <= found.gmi.error


@pytest.mark.parametrize("c", [pam(8), psk(16), qam(64)])
def test_nearest_neighbours_differ_in_one_bit(c):
    distance = abs(c[:, None] - c[None])
    i, j = np.nonzero(np.isclose(distance, distance[distance > 0].min()))
    assert ((c.bits[i] != c.bits[j]).sum(axis=1) == 1).all()
    assert len(np.unique(c.bits, axis=0)) == len(c)


def test_labels_follow_the_points_or_are_dropped():
    c = qam(16)
    same = [c.copy(), copy.deepcopy(c), pickle.loads(pickle.dumps(c)), 1j * c / np.sqrt(10)]
    assert all((other.bits == c.bits).all() for other in same)
    assert c[::-1].bits is None
    assert np.mean(abs(c) ** 2) == pytest.approx(10)
    assert type(c.sum()) is np.complex128


def test_tensors_come_back_as_tensors_or_are_refused():
    torch = pytest.importorskip("torch")
    points = torch.tensor(np.asarray(qam(16)))
    found = rate(points, snr_db=[5.0], bits=torch.tensor(qam(16).bits))
    assert found.gmi.value.dtype == torch.float64
    assert found.gmi.value.item() == pytest.approx(1.93157, abs=5e-6)
    assert rate(points.to(torch.complex64), snr_db=5).mi.converged
    with pytest.raises(ValueError, match="sigma tracks gradients"):
        rate(points, sigma=torch.ones((), requires_grad=True))
    with pytest.raises(ValueError, match="points tracks gradients"):
        rate(points.requires_grad_(), snr_db=5)


@pytest.mark.parametrize(
    ("points", "given", "message"),
    [
        ([-1, 1], {}, "exactly one of snr_db and sigma"),
        ([-1, 1], {"sigma": 0}, "sigma must be positive"),
        ([-1, 1], {"snr_db": math.nan}, "SNR in dB must be within"),
        ([-1, 1], {"snr_db": []}, "snr_db is empty"),
        ([0, 0], {"snr_db": 1}, "no power"),
        ([[-1, 1, 3]], {"snr_db": 1}, "one point in each row"),
        ([1j, math.inf], {"snr_db": 1}, "finite"),
        ([-1, 1], {"sigma": 1, "probabilities": [1, -1]}, "probabilities must be non-negative"),
        ([-1, 1], {"sigma": 1, "probabilities": [1, 1, 1]}, "there are 2 points"),
        ([-1, 1], {"sigma": 1, "bits": [0, 1, 2]}, "there are 2 points"),
        ([-1, 1], {"sigma": 1, "bits": [[0, 2], [1, 1]]}, "0 or 1"),
        ([-1, 1], {"sigma": 1, "bits": ["a", "b"]}, "strings of 0 and 1"),
    ],
)
def test_bad_input(points, given, message):
    with pytest.raises(ValueError, match=message):
        rate(points, **given)


@pytest.mark.parametrize(("make", "order"), [(qam, 32), (psk, 6), (pam, 1), (qam, 4**20)])
def test_bad_orders(make, order):
    with pytest.raises(ValueError, match="order must be"):
        make(order)
