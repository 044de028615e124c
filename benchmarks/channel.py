"""MI and GMI of constellations, against a Gauss–Hermite sum and OptiCommPy."""

import itertools
import sys

import numpy as np
from common import report, timed

import entromix as em

TOL = 1e-6
SNR_DB = 15


def gauss_hermite(points, bits, snr_db, order):
    """The usual sum over sent points, nodes and candidate points, for equal probabilities."""
    size, d = points.shape
    x = points / np.sqrt(np.mean(points**2) / 10 ** (snr_db / 10))
    roots, weights = np.polynomial.hermite_e.hermegauss(order)
    z = np.array(list(itertools.product(roots, repeat=d)))
    w = np.prod(list(itertools.product(weights / weights.sum(), repeat=d)), axis=1)
    mi = gmi = np.log2(size)
    for sent, word in zip(x, bits, strict=True):  # one point at a time stays in cache
        gaps = x - sent
        ratios = np.exp(z @ gaps.T - np.sum(gaps**2, axis=1) / 2)
        total = ratios.sum(axis=1)
        mi -= w @ np.log2(total) / size
        gmi -= w @ np.log2(total[:, None] / (ratios @ (bits == word))).sum(axis=1) / size
    return np.array([mi, gmi])


def ours(points, bits, snr_db, **keywords):
    rates = em.channel.rate(points, bits=bits, snr_db=snr_db, **keywords)
    return np.array([rates.mi.value, rates.gmi.value])


def irregular(size, d, rng):
    """Gray QAM or PAM⁴ with every point moved at random, as geometric shaping leaves it."""
    side = em.channel.pam(round(size ** (1 / d)))
    index = np.array(list(itertools.product(range(len(side)), repeat=d)))
    points = np.asarray(side)[index] + rng.normal(scale=0.4, size=(size, d))
    return points, side.bits[index].reshape(size, -1)


def against_gauss_hermite(name, points, bits):
    """The peer gets the lowest order that is within the tolerance, as is the next."""
    truth = gauss_hermite(points, bits, SNR_DB, 150)

    def is_accurate(order):
        return np.abs(gauss_hermite(points, bits, SNR_DB, order) - truth).max() <= TOL

    order = next(n for n in range(4, 150, 2) if is_accurate(n) and is_accurate(n + 2))
    seconds, values = timed(lambda: ours(points, bits, SNR_DB, tol=TOL), repeats=15)
    assert np.abs(values - truth).max() <= TOL
    peer, _ = timed(lambda: gauss_hermite(points, bits, SNR_DB, order), repeats=7)
    report(f"MI and GMI, {name}, against Gauss–Hermite of order {order}", seconds, peer, target=10)


def against_opticommpy(qam):
    from optic.comm.metrics import theoryGMI, theoryMI

    def theirs():
        return theoryMI(64, "qam", SNR_DB, symmetry=False), theoryGMI(64, "qam", SNR_DB)

    seconds, values = timed(lambda: ours(qam, qam.bits, SNR_DB, tol=TOL), repeats=15)
    peer, expected = timed(theirs, repeats=1)
    assert np.abs(values - expected).max() < 2e-3
    report("MI and GMI, 64-QAM, against OptiCommPy", seconds, peer, target=200)


def time_sweep(name, points, bits, snr_db, seed):
    def sweep():
        return em.channel.rate(points, bits=bits, snr_db=snr_db, rng=seed)

    seconds, rates = timed(sweep, repeats=1)
    assert rates.mi.converged.all()
    assert rates.gmi.converged.all()
    assert (np.diff(rates.gmi.value) > 0).all()
    report(f"{len(snr_db)} SNRs, {name}", seconds)


def main(seed):
    rng, qam = np.random.default_rng(seed), em.channel.qam(64)
    against_gauss_hermite("irregular 64 points", *irregular(64, 2, rng))
    against_gauss_hermite("64-QAM", np.column_stack([qam.real, qam.imag]), qam.bits)
    against_opticommpy(qam)
    levels = np.linspace(0, 20, 41)
    time_sweep("irregular 1,024 points, to 1e-6 bit", *irregular(1024, 2, rng), levels + 10, seed)
    time_sweep("irregular 256 points in 4-D, to 1e-3 bit", *irregular(256, 4, rng), levels, seed)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
