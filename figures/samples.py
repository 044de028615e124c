"""The smoothing paper's figures 2, 3 and 6: estimators on laws whose entropy is known."""

from functools import partial
from itertools import product

import estimators
import laws
import matplotlib.pyplot as plt
import numpy as np

import entromix as em

NOISE_LEVELS = np.append(0.1, 2 ** (np.arange(-9, 7) / 3))


def corner_trial(d, sigma, repeats, *, truncated):
    def sampler(n, rng):
        return laws.corner_samples(n, d, rng, truncated=truncated)

    truth = laws.corner_entropy(d, sigma, truncated=truncated)
    return estimators.compare(sampler, sigma, truth, repeats)


def code_trial(m, sigma, repeats):
    """I(S; S + Z) for RM(m, m), which is all of {−1, 1}^d, with d = 2^m."""
    code = em.channel.reed_muller(m, m)
    information = laws.cube_information(code.length, sigma)
    truth = information + laws.noise_entropy(code.length, sigma)
    trial = estimators.compare(
        lambda n, rng: code.sample(n, rng=rng), sigma, truth, repeats, ("kNN", "KDE")
    )
    return trial._replace(truth=information)


def corners(long, dimensions, truncated):
    cases = list(product(dimensions, (0.1, 0.2)))
    figure, axes = plt.subplots(2, len(cases), figsize=(5.5 + 1.5 * len(cases), 5.8), sharex=True)
    for (top, bottom), (d, sigma) in zip(axes.T, cases, strict=True):
        trial = corner_trial(d, sigma, estimators.schedule(long), truncated=truncated)
        title = f"d = {d}, σ = {sigma}"
        estimators.report(title, trial)
        estimators.draw_means(top, trial)
        estimators.draw_errors(bottom, trial)
        top.set(title=title, xlabel="")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.suptitle(f"The {'' if truncated else 'un'}truncated corner law")
    return figure


def draw_noise_sweep(ax):
    code, sigmas = em.channel.reed_muller(4, 4), NOISE_LEVELS
    truth = [laws.cube_information(16, sigma) for sigma in sigmas]
    ax.plot(sigmas, truth, "--", color="C3", linewidth=1)
    for n in 100, 1000, 10_000:
        sweep = partial(em.smoothed.sweep, code.sample(n, rng=n), sigmas, rng=0)
        plug_in, default = sweep(estimator="plugin").value, sweep().value
        ax.plot(sigmas, plug_in, color="C0", linewidth=1.2)
        ax.plot(sigmas, default, color="black", linewidth=1.2)
        ax.text(sigmas[0], (plug_in[0] + default[0]) / 2, f"n = {n:,}", va="center", size="small")
        for name, found in ("plug-in", plug_in), ("jackknife", default):
            misses = np.interp([0.1, 0.5, 1, 2], sigmas, found - truth).round(2)
            print(f"  RM(4, 4), n = {n}, {name}: errors {misses} at σ = 0.1, 0.5, 1, 2")
    ax.set(xscale="log", title="RM(4, 4): d = 16", ylabel="I(S; S + Z) (nats)")
    ax.set_xlabel("noise σ (symbols are ±1)")
    ax.set_xticks([0.1, 0.2, 0.5, 1, 2, 4], ["0.1", "0.2", "0.5", "1", "2", "4"])


def codes(long):
    figure, (left, middle, right) = plt.subplots(1, 3, figsize=(11.5, 4))
    draw_noise_sweep(left)
    trial, title = code_trial(5, 2, estimators.schedule(long)), "RM(5, 5): d = 32, σ = 2"
    estimators.report(title, trial)
    estimators.draw_means(middle, trial, "I(S; S + Z)")
    estimators.draw_errors(right, trial)
    middle.set_title(title)
    right.set_title("Its errors")
    figure.legend(*middle.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.suptitle("Reed–Muller codes under Gaussian noise")
    return figure
