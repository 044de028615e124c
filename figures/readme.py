"""The README's picture, made by em.plot alone."""

import matplotlib.pyplot as plt
import numpy as np

import entromix as em


def shapes(separation):
    """Five components of four families, `separation` from the origin."""
    angles = np.pi / 2 + 2 * np.pi * np.arange(5) / 5
    a, b, c, d, e = separation * np.column_stack([np.cos(angles), np.sin(angles)])[:, None]
    return em.Mixture.combine(
        [
            em.Mixture.gaussian(a, std=[1.2, 0.6]),
            em.Mixture.laplace(b, scale=0.55),
            em.Mixture.uniform(c - 1.4, c + 1.4),
            em.Mixture.gaussian(d, cov=[[1, 0.7], [0.7, 1]]),
            em.Mixture.balls(e, 1.6),
        ]
    )


def figure(long):
    figure, (left, middle, right) = plt.subplots(1, 3, figsize=(11, 3.5))
    em.plot.mixture(shapes(2.4), left)
    left.get_legend().remove()
    left.set_title(f"Any mixture: h = {em.entropy(shapes(2.4), rng=0)}")

    sigmas = np.geomspace(0.02, 3, 80 if long else 40)
    points = shapes(2.4).sample(2000, rng=0)
    found = em.smoothed.sweep(points, sigmas, rng=0)
    em.plot.sweep(sigmas, found, middle, quantity="information")
    middle.get_legend().remove()
    middle.set_title("2,000 samples under noise, with a 99% interval")

    for size in 4, 16, 64:
        qam = em.channel.qam(size)
        rates = em.channel.rate(qam, snr_db=np.linspace(-5, 25, 61))
        em.plot.rate(qam, rates, right, label=f"{size}-QAM")
    right.set(title="Constellations beside capacity", ylim=(0, 7))
    return figure
