"""The mixture paper's figures 1 to 5: entropy as the components move apart."""

from functools import partial
from typing import NamedTuple

import laws
import matplotlib.pyplot as plt
import numpy as np

import entromix as em

PANELS = {
    "G": "Gaussian",
    "L": "Laplace",
    "U": "uniform",
    "GL": "Gaussian + Laplace",
    "GU": "Gaussian + uniform",
    "LU": "Laplace + uniform",
}
SEPARATION = "separation S (standard deviations)"


class Sweep(NamedTuple):
    """Entropies in nats at each separation."""

    separation: np.ndarray
    entropy: np.ndarray
    monte_carlo: np.ndarray
    closed_form: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    floor: np.ndarray
    ceiling: np.ndarray

    @property
    def share(self):
        """I(X;C) / ln K."""
        return (self.entropy - self.floor) / (self.ceiling - self.floor)

    @property
    def miss(self):
        return self.closed_form - self.entropy

    def reaches(self, share):
        return np.interp(share, np.maximum.accumulate(self.share), self.separation, right=np.inf)


def sweep(mixture_at, separations, samples=20_000):
    rows = []
    for separation in separations:
        m = mixture_at(separation)
        b = em.bounds(m)
        monte_carlo = -m.log_prob(m.sample(samples, rng=1)).mean()  # the same noise at every S
        found = em.entropy(m, rng=1).value, monte_carlo, b.approximation, b.lower, b.upper
        rows.append((separation, *found, b.conditional, b.conditional + b.label))
    return Sweep(*np.transpose(rows))


def families(long, d, k, reach):
    builders = {title: partial(laws.spread, name, d, k) for name, title in PANELS.items()}
    return draw(builders, reach, long, f"K = {k} components in d = {d} dimensions")


def correlations(long, d, k, reach):
    rhos = 0, 0.2, 0.4, 0.6, 0.8, 0.9
    builders = {f"ρ = {rho}": partial(laws.correlated, rho, d, k) for rho in rhos}
    return draw(builders, reach, long, f"K = {k} correlated Gaussians in d = {d} dimensions")


def draw(builders, reach, long, heading):
    figure = plt.figure(figsize=(12.5, 5.4))
    left, right = figure.subfigures(1, 2, width_ratios=(1.9, 1), wspace=0.03)
    panels = left.subplots(2, 3, sharex=True)
    shares, misses = right.subplots(2, sharex=True)
    for ax, (title, mixture_at) in zip(panels.flat, builders.items(), strict=True):
        s = sweep(mixture_at, np.linspace(0, reach, 161 if long else 41))
        draw_panel(ax, s, title)
        shares.plot(s.separation, s.share, label=title, linewidth=1.2)
        misses.plot(s.separation, s.miss, linewidth=1.2)
        print(
            f"  {title:19} closed form off by {max(s.miss, key=abs):+.2f},"
            f" Monte Carlo by {max(s.monte_carlo - s.entropy, key=abs):+.3f};"
            f" I(0) = {s.entropy[0] - s.floor[0]:z.2f};"
            f" 50% at S = {s.reaches(0.5):.1f}, 90% at {s.reaches(0.9):.1f}"
        )
    for ax in panels[-1]:
        ax.set_xlabel(SEPARATION)
    for ax in panels[:, 0]:
        ax.set_ylabel("entropy (nats)")
    shares.set(title="The six transitions", ylabel="I(X;C) / ln K")
    shares.legend(fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
    misses.axhline(0, color="0.3", linewidth=0.6)
    misses.set(title="Error of the closed form", xlabel=SEPARATION, ylabel="error (nats)")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.suptitle(heading)
    return figure


def draw_panel(ax, s, title):
    x, sandwich = s.separation, {"color": "0.45", "linestyle": ":", "linewidth": 1}
    ax.plot(x, s.entropy, color="black", linewidth=1.3, label="em.entropy", zorder=3)
    ax.plot(x, s.monte_carlo, "o", color="C0", markersize=2.5, label="Monte Carlo, 20,000 samples")
    ax.plot(x, s.closed_form, "--", color="C3", linewidth=1.2, label="the paper's closed form")
    ax.fill_between(x, s.lower, s.upper, color="0.9", linewidth=0, label="em.bounds")
    ax.plot(x, s.floor, label="h(X|C) and h(X|C) + ln K", **sandwich)
    ax.plot(x, s.ceiling, **sandwich)
    ax.set_title(title)
