"""An information plane of 4,096 inputs × 5 noisy layers × 10 epochs, and a wide layer's memory."""

import copy
import math
import sys
import time
import warnings
from itertools import pairwise

import numpy as np
import torch
from common import Z99, peak_megabytes, report, torch_log_density

import entromix as em

INPUTS, PASSES, REPEATED, SIGMA = 4096, 256, 256, 0.2
WIDTHS = (12, 10, 7, 5, 4, 3)
TERM_TOL = 0.01 / math.sqrt(2)  # for each of the two entropies in a difference


def once(function):
    start, result = time.perf_counter(), function()
    return time.perf_counter() - start, result


def snapshots(x, y, epochs):
    model = torch.nn.Sequential()
    for before, width in pairwise(WIDTHS):
        model.extend([torch.nn.Linear(before, width), torch.nn.Tanh(), em.nn.Noise(SIGMA)])
    model.append(torch.nn.Linear(WIDTHS[-1], 2))
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(epochs):
        for batch in torch.randperm(len(x)).split(256):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model(x[batch]), y[batch]).backward()
            optimiser.step()
        yield copy.deepcopy(model)


def papers_entropy(sets):
    """The mean entropy of `sets` by plain Monte Carlo, and the time that TERM_TOL would take."""
    start, values = time.perf_counter(), []
    for centres in sets:
        centres = centres - centres.mean(0)
        points = centres + SIGMA * torch.randn(2, *centres.shape)
        values.append(-torch_log_density(points.flatten(0, 1), centres, SIGMA).reshape(2, -1))
    seconds, values = time.perf_counter() - start, torch.cat(values, dim=1).double()
    draws = values.var(0).mean().item() * (Z99 / TERM_TOL) ** 2
    return values.mean().item(), seconds * max(draws / values.numel(), 1 / 2)


@torch.no_grad()
def papers_plane(model, x, y):
    """(I(X;T), I(Y;T)) for each layer, and the time, with the integration scaled up."""
    once, many, plane, seconds = x, x[:REPEATED, None].expand(-1, PASSES, -1), [], 0.0
    for first in range(0, len(model) - 1, 3):
        start, layer = time.perf_counter(), model[max(first - 1, 0) : first + 2]
        once, many = layer(once), layer(many)
        seconds += time.perf_counter() - start
        noise = once.shape[1] / 2 * math.log(2 * math.pi * math.e * SIGMA**2), 0.0
        (whole, given_x, given_y), times = zip(
            papers_entropy([once]),
            papers_entropy(many) if first else noise,
            papers_entropy([once[y == label] for label in y.unique()]),
            strict=True,
        )
        plane.append((whole - given_x, whole - given_y))
        seconds += sum(times)
    return plane, seconds


def best_papers_plane(model, x, y):
    """With one thread or all, whichever is faster: small blocks can lose by threads."""
    runs = []
    for threads in sorted({1, torch.get_num_threads()}):
        torch.set_num_threads(threads)
        runs.append(papers_plane(model, x, y))
    return min(runs, key=lambda run: run[1])


def time_plane(seed, epochs=10):
    x = torch.randn(INPUTS, WIDTHS[0])
    y = (x[:, 0] * x[:, 1] + x[:, 2:].sum(1) / 3 > 0).long()
    models = list(snapshots(x, y, epochs))
    # Each integral goes to half of `tol`.
    options = {"passes": PASSES, "repeated": REPEATED, "tol": 2 * TERM_TOL, "rng": seed}

    def ours(models=models):
        return [em.nn.information_plane(m, x, y, estimator="plugin", **options) for m in models]

    ours(models[:1])  # warms the caches
    seconds, planes = once(ours)
    # The peer runs on every third epoch, and its mean time stands for all of them.
    expected, times = zip(*(best_papers_plane(model, x, y) for model in models[::3]), strict=True)
    found = [[(layer.input.value, layer.label.value) for layer in p.values()] for p in planes]
    # The peer's short run and its other noisy passes leave it about this far from the plug-in.
    assert np.abs(np.subtract(found[::3], expected)).max() < 0.2
    job = f"Information plane, {INPUTS:,} inputs × 5 layers × {epochs} epochs, ±0.01 nat"
    peer = np.mean(times) * epochs
    report(job, seconds, peer, target=10, call=lambda: ours(models[-1:]), scaled=True)


def time_wide_layer(seed):
    model = torch.nn.Sequential(em.nn.Noise(0.1), torch.nn.Linear(4, 512), torch.nn.ReLU())
    x = torch.randn(10_000, 4)
    em.nn.add_noise(model, 1.0)

    def ours():
        return em.nn.information_plane(model, x, x[:, 0] > 0, layers=["2"], rng=seed)

    seconds, megabytes = once(lambda: peak_megabytes(ours))
    assert megabytes < 1000
    report("Information plane, 10,000 × 512 activations", seconds, call=ours)


def main(seed):
    torch.manual_seed(seed)
    with warnings.catch_warnings():
        # The sample's error exceeds the tolerance, which here sets the integration's alone.
        warnings.simplefilter("ignore", em.ConvergenceWarning)
        time_plane(seed)
        time_wide_layer(seed)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
