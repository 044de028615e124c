"""The smoothing paper's figure 5: the entropy of a noisy network's last hidden layer."""

import copy
import runpy
from pathlib import Path
from types import SimpleNamespace

import estimators
import matplotlib.pyplot as plt
import numpy as np
import torch

import entromix as em

EXAMPLE = Path(__file__).parents[1] / "examples" / "spiral_network.py"
example = SimpleNamespace(**runpy.run_path(str(EXAMPLE)))


def last_layer(model):
    """A sampler of the 10-wide layer before its own noise, on new points of the spiral."""
    body = copy.deepcopy(model)[:-1]
    em.nn.remove_noise(body[-1])

    def sampler(n, rng):
        seed = int(rng.integers(2**31))
        torch.manual_seed(seed + 1)
        return body(example.spiral(n, seed)[0]).detach().double().numpy()

    return sampler


def figure(long):
    torch.set_num_threads(1)  # the layers are too small to share out
    points, arms = example.spiral()
    model = example.train(example.network(), points, arms)
    accuracy, sampler = example.accuracy(model, points, arms), last_layer(model)
    many = 1_000_000 if long else 100_000
    samples = sampler(many, np.random.default_rng(1))
    reference = em.smoothed.entropy(samples, example.SIGMA, rng=0)
    repeats = estimators.schedule(long)
    trial = estimators.compare(sampler, example.SIGMA, reference.value, repeats, ("kNN", "KDE"))
    estimators.report(f"accuracy {accuracy:.1%}; {reference} at n = {many}", trial)

    figure, (left, middle, right) = plt.subplots(1, 3, figsize=(11.5, 4))
    left.scatter(*points.T, c=arms, s=4, cmap="viridis", vmax=2.3, linewidths=0)
    left.set(title=f"Three classes; {accuracy:.1%} accuracy", aspect="equal")
    left.set(xlabel="input x₁ (no unit)", ylabel="input x₂ (no unit)")
    estimators.draw_means(middle, trial, reference=f"reference: jackknife at n = {many:,}")
    estimators.draw_errors(right, trial)
    middle.set_title(f"The 10-wide layer, σ = {example.SIGMA}")
    right.set_title("Errors against the reference")
    figure.legend(*middle.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.suptitle("A noisy tanh network of widths 8, 9 and 10")
    return figure
