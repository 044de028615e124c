"""How fast a smoothed sample approaches its smoothed population, in five distances."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np

import entromix as em

ATOMS, SIGMA = np.linspace(-1, 1, 8), 1.0
LAW = em.theory.Law(1, cube=True)


class Distance(NamedTuple):
    axis: str
    measure: Callable
    power: int
    bound: Callable
    published: dict | None  # the bound's keywords for the paper's constants, if it gives any


PUBLISHED_I2 = em.theory.chi2_information(LAW, SIGMA, method="diameter")
DISTANCES = {
    "W₁": Distance("units of S", em.wasserstein, 1, em.theory.w1, {"method": "subgaussian"}),
    "TV": Distance("probability", em.tv, 1, em.theory.tv, {"method": "subgaussian"}),
    "KL": Distance("nats", em.kl, 1, em.theory.kl, {"method": "linear", "i2": PUBLISHED_I2}),
    "χ²": Distance("no unit", em.chi2, 1, em.theory.chi2, {"i2": PUBLISHED_I2}),
    "W₂²": Distance("units of S²", partial(em.wasserstein, order=2), 2, em.theory.w2_squared, None),
}


def measure(name, sizes, repeats):
    """The distance from the smoothed sample to the smoothed population, (sizes, repeats)."""
    distance, population = DISTANCES[name], em.smooth(ATOMS, SIGMA)
    rng = np.random.default_rng(0)

    def once(n):
        counts = rng.multinomial(n, population.weights)
        sample = em.smooth(ATOMS, SIGMA, weights=counts)
        return distance.measure(sample, population, tol=0, rtol=0.01, rng=0).value ** distance.power

    return np.array([[once(n) for _ in range(repeats)] for n in sizes])


def figure(long):
    sizes = 10 ** np.arange(1, 7 if long else 6)
    repeats = 1000 if long else 150
    figure, axes = plt.subplots(1, 5, figsize=(12, 3.6))
    for ax, (name, distance) in zip(axes, DISTANCES.items(), strict=True):
        runs = measure(name, sizes, repeats)
        mean, error = runs.mean(axis=1), 2.58 * runs.std(axis=1, ddof=1) / np.sqrt(repeats)
        ax.errorbar(sizes, mean, error, fmt="o-", color="black", label="mean, with 99% interval")
        gaps = {}
        for label, keywords, style in (
            ("best bound in em.theory", {}, "C0-"),
            ("the paper's bound", distance.published, "C3--"),
        ):
            if keywords is not None:
                bound = [float(distance.bound(LAW, SIGMA, n, **keywords)) for n in sizes]
                ax.plot(sizes, bound, style, label=label)
                gaps[label] = np.median(bound / mean)
        slope = np.polyfit(np.log(sizes), np.log(mean), 1)[0]
        ax.set(xscale="log", yscale="log", title=f"{name}: slope {slope:.2f}".replace("-", "−"))
        ax.set(xlabel="sample size n", ylabel=f"{name} ({distance.axis})")
        ratios = ", ".join(f"{label} {gap:.3g}× above" for label, gap in gaps.items())
        print(f"  {name:3} slope {slope:.2f}; {ratios}")
        if name == "χ²":
            exact = em.chi2_information(ATOMS, SIGMA)
            print(f"      n × mean is {np.mean(sizes * mean):.3f}, and I₂ is {exact}")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.suptitle(
        "From a smoothed sample to its population: 8 evenly spaced points in [−1, 1], σ = 1"
    )
    return figure
