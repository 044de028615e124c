import math

import numpy as np
import pytest

import entromix as em
from entromix.channel import Code, rate, reed_muller

BPSK_AT_0_DB = 0.485944154


@pytest.mark.parametrize(("r", "m"), [(0, 0), (0, 3), (1, 3), (2, 4), (1, 5)])
def test_reed_muller_parameters(r, m):
    words = reed_muller(r, m).words()
    assert words.shape == (2 ** sum(math.comb(m, i) for i in range(r + 1)), 2**m)
    assert (words[0] == -1).all()
    assert (words[1:] > 0).sum(axis=1).min() == 2 ** (m - r)


def test_the_extended_hamming_code():
    found = rate(reed_muller(1, 3), sigma=1, rng=0)
    assert abs(found.mi.value - 3.273) <= 0.002 + found.mi.error <= 0.003
    assert found.gmi is None
    assert found.snr_db == 0


def test_symmetry_agrees_with_the_whole_codebook():
    code = Code(np.random.default_rng(0).integers(2, size=(5, 11)))
    one, every = (rate(x, sigma=1.3, tol=0.01, rng=0).mi for x in (code, code.words()))
    assert abs(one.value - every.value) <= one.error + every.error


def test_errors_cover_for_a_code_of_repetitions():
    code = Code(np.kron(np.eye(3), np.ones(4)))
    runs = [rate(code, sigma=2, tol=0.02, rng=seed).mi for seed in range(200)]
    assert sum(abs(e.value - 3 * BPSK_AT_0_DB) > e.error for e in runs) <= 4


def test_dependent_rows_and_unused_symbols():
    code = Code([[1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 0]])
    assert code.rank == 2
    assert rate(code, sigma=1).mi.value == pytest.approx(2 * BPSK_AT_0_DB, abs=1e-5)


@pytest.mark.parametrize("words", [None, 2000])
def test_the_whole_32_cube_is_never_listed(words):
    mi = rate(reed_muller(5, 5), sigma=2, base=math.e, words=words, rng=0).mi
    assert mi.lower <= 3.565487 <= mi.upper
    assert abs(mi.value - 3.565487) <= mi.error < (0.2 if words else 1e-4)
    with pytest.raises(ValueError, match="too many to list"):
        reed_muller(5, 5).words()


def test_a_large_code_is_sampled():
    code = Code(np.kron(np.eye(24), np.ones(2)))
    mi = rate(code, snr_db=-10 - 10 * math.log10(2), tol=0.2, rng=0).mi
    assert mi.method == "sampled words"
    assert mi.lower <= 24 * 0.068743313 <= mi.upper
    assert mi.converged


def test_a_saturated_sample_says_so():
    code = Code(np.kron(np.eye(40), np.ones(4)))
    with pytest.warns(em.ConvergenceWarning, match="raise words="):
        mi = rate(code, sigma=2, rng=0).mi
    assert mi.lower <= 40 * BPSK_AT_0_DB <= mi.upper


def test_bad_codes():
    with pytest.raises(ValueError, match="0 or 1"):
        Code([[1, -1]])
    with pytest.raises(ValueError, match="r <= m"):
        reed_muller(4, 3)
    with pytest.raises(ValueError, match="takes no probabilities"):
        rate(reed_muller(0, 1), sigma=1, probabilities=[1, 2])
