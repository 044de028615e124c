"""Populations whose smoothed information is known, for checking estimates from samples."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special, stats


class Law(NamedTuple):
    name: str
    draw: Callable  # (rng, n) -> samples
    sigma: float
    information: float


def line_information(atoms, weights, sigma):
    """I(S; S + Z) for atoms on a line, by the trapezoid rule."""
    y = np.arange(min(atoms) - 9 * sigma, max(atoms) + 9 * sigma, sigma / 4)
    density = stats.norm.pdf(y[:, None], atoms, sigma) @ (weights / np.sum(weights))
    return special.entr(density).sum() * sigma / 4 - stats.norm.entropy(scale=sigma)


def gaussian(d, sigma, ambient=0):
    def draw(rng, n):
        return np.pad(rng.normal(size=(n, d)), [(0, 0), (0, max(ambient - d, 0))])

    name = f"Gaussian, d = {d}" + f" of {ambient}" * bool(ambient)
    return Law(name, draw, sigma, d / 2 * math.log1p(sigma**-2))


def cube(d, sigma, jitter=0.0):
    """The corners of a cube; with a jitter of 0.02, the smoothing paper's corner law."""

    def draw(rng, n):
        return rng.choice([-1.0, 1.0], size=(n, d)) + jitter * rng.normal(size=(n, d))

    both = math.hypot(sigma, jitter)
    each = line_information(np.array([-1, 1]), np.ones(2), both) + math.log(both / sigma)
    return Law(f"corners, d = {d}" if jitter else f"{d}-cube", draw, sigma, d * each)


def atoms(name, weights, d=8):
    """Atoms scattered so widely that the noise never confuses them."""
    p = np.asarray(weights, float) / np.sum(weights)
    points = np.random.default_rng(len(p)).normal(size=(len(p), d))
    return Law(name, lambda rng, n: points[rng.choice(len(p), n, p=p)], 0.05, special.entr(p).sum())


def cauchy(sigma):
    """S + Z has the Voigt profile."""
    t = np.arange(-30, 30, 0.01)
    voigt = special.entr(special.voigt_profile(np.sinh(t), sigma, 1)) @ np.cosh(t) * 0.01
    truth = voigt - stats.norm.entropy(scale=sigma)
    return Law("Cauchy", lambda rng, n: rng.standard_cauchy((n, 1)), sigma, truth)


def rotated(law):
    """The same information, with dependent coordinates."""

    def draw(rng, n):
        samples = law.draw(rng, n)
        return samples @ stats.ortho_group.rvs(samples.shape[1], random_state=0)

    return law._replace(name=f"{law.name}, rotated", draw=draw)
