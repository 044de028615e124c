import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import entromix as em

pytestmark = pytest.mark.filterwarnings("ignore::entromix.ConvergenceWarning")

BPSK = 0.336831  # at unit noise


def two_classes(rng, shape, d, shift):
    """Under noise of 0.8, the classes are unit Gaussians at ±shift."""
    labels = rng.integers(2, size=shape)
    samples = 0.6 * rng.normal(size=(*shape, d))
    samples[..., 0] += shift * (2 * labels - 1)
    return samples, labels


@pytest.mark.parametrize(("shift", "truth"), [(0, 0), (1, BPSK)])
def test_the_interval_covers_and_is_never_negative(shift, truth):
    samples, labels = two_classes(np.random.default_rng(0), (40, 200), 3, shift)
    e = em.smoothed.information(samples, 0.8, labels=labels, draws=8, rng=0)
    assert np.sum((truth < e.lower) | (truth > e.upper)) <= 1
    assert e.lower.min() >= 0
    assert e.error.min() > 0
    assert abs(e.value.mean() - truth) < 0.02


def test_every_spelling_of_labels_gives_one_result():
    samples, labels = two_classes(np.random.default_rng(0), (100,), 2, 1)
    words = np.array(["cat", "dog"])[labels]
    spellings = [7.0 * labels - 3, labels > 0, labels[None], np.eye(2)[labels], words.tolist()]
    spellings += [pd.Series(words), pd.Categorical(words), pd.get_dummies(words)]
    expected = em.smoothed.information(samples, 1, labels=labels, draws=4, rng=0).value
    for given_labels in spellings:
        e = em.smoothed.information(samples, 1, labels=given_labels, draws=4, rng=0)
        assert e.value == expected


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(0, 5)), min_size=2, max_size=25))
def test_the_value_lies_between_zero_and_the_label_entropy(pairs):
    samples, labels = np.transpose(pairs)
    e = em.smoothed.information(samples, 0.2, labels=labels, draws=8, rng=0)
    assert 0 <= e.lower <= e.value <= e.upper < math.inf
    assert e.value <= stats.entropy(np.bincount(labels)) + 1e-12


def test_separate_classes_are_found_where_the_noise_mixes_no_samples():
    samples, labels = two_classes(np.random.default_rng(0), (400,), 60, 6)
    e = em.smoothed.information(samples, 0.05, labels=labels, rng=0)
    assert 0.55 < e.lower < math.log(2) == e.upper
    assert e.converged
    e = em.smoothed.information(samples[::-1], 0.05, labels=labels, rng=0)
    assert (e.lower, e.converged) == (0, False)


def test_many_rare_classes():
    p, rng = 1 / np.arange(1, 201), np.random.default_rng(0)
    labels = rng.choice(200, 400, p=p / p.sum())
    e = em.smoothed.information(labels, 0.01, labels=labels, rng=0)
    assert e.lower < stats.entropy(p) < e.upper


@pytest.mark.parametrize("estimator", ["alphabet", "plugin"])
def test_one_bit_of_a_cube(estimator):
    cube = 2 * ((np.arange(32)[:, None] >> np.arange(5)) & 1) - 1
    how = {"alphabet": True} if estimator == "alphabet" else {"estimator": estimator}
    e = em.smoothed.information(cube, 1, labels=cube[:, 2], tol=5e-3, rng=0, **how)
    assert e.value == pytest.approx(BPSK, abs=5e-3)


@pytest.mark.parametrize(
    "labels",
    [[0, 1], [0, 0.5, 1], [0, np.nan, 1], ["a", None, "b"], [0, None, 1], np.full((3, 2), 0.5)],
)
def test_bad_labels(labels):
    with pytest.raises(ValueError, match="labels"):
        em.smoothed.information([1, 2, 3], 1, labels=labels)
