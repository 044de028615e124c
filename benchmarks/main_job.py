"""The plug-in entropy of 10,000 noisy points to ±0.001 nat, and their log density."""

import os
import sys

import numpy as np
import torch
from common import plain_monte_carlo_time, point_sets, report, timed, torch_log_density
from sklearn.neighbors import KernelDensity

import entromix as em

os.environ["PYKEOPS_VERBOSE"] = os.environ["KEOPS_VERBOSE"] = "0"
from pykeops.numpy import LazyTensor


def papers_estimator(points, sigma, draws):
    """Independent noise around every centre; the variance is that within a centre."""
    centres = torch.tensor(points - points.mean(0), dtype=torch.float32)
    x = centres + sigma * torch.randn(draws // len(points), *centres.shape)
    values = -torch_log_density(x.flatten(0, 1), centres, sigma).reshape(-1, len(points)).double()
    return values.mean().item(), values.var(0).mean().item()


def time_entropy(name, points, sigma, seed):
    def ours(data=points):
        return em.entropy(em.smooth(data, sigma), rng=seed)

    seconds, h = timed(ours, repeats=1)
    longer = em.entropy(em.smooth(points, sigma), tol=3e-4, rng=seed + 1)
    peer, mean, margin = plain_monte_carlo_time(
        lambda n: papers_estimator(points, sigma, n), 4 * len(points)
    )
    assert h.error <= 1e-3
    assert abs(h.value - longer.value) <= h.error + longer.error
    assert abs(h.value - mean) <= 2 * margin
    information = h.value - em.bounds(em.smooth(points, sigma)).conditional
    job = f"Plug-in entropy, {name} (I = {information:.1f})"
    report(job, seconds, peer, target=50, call=ours, scaled=True)
    if points.shape[1] == 8:
        seconds, h = timed(lambda: ours(torch.tensor(points, dtype=torch.float32)))
        assert abs(float(h) - longer.value) <= h.error + longer.error
        report(f"Plug-in entropy, {name}, PyTorch", seconds, peer, target=50, scaled=True)


def time_log_density(name, points, sigma, seed):
    points = (points - points.mean(0)).astype(np.float32)
    x = em.smooth(points, sigma).sample(len(points), rng=seed).astype(np.float32)

    def ours():
        return em.smooth(points, sigma).log_prob(x)

    tensors = torch.tensor(x), torch.tensor(points)
    peer, expected = timed(lambda: torch_log_density(*tensors, sigma), repeats=7)
    assert peer < min(slower_peers(x, points, sigma)), "the PyTorch kernel is not the fastest peer"
    calls = {"NumPy": ours, "PyTorch": lambda: em.smooth(tensors[1], sigma).log_prob(tensors[0])}
    for interface, call in calls.items():
        seconds, values = timed(call, repeats=7)
        assert np.abs(np.asarray(values) - expected.numpy()).max() < 1e-3
        target = 1.5 if x.shape[1] == 64 else 2
        report(f"`log_prob`, {name}, {interface}", seconds, peer, target=target, call=call)


def slower_peers(x, points, sigma, part=20):
    """The times of PyKeOps and scikit-learn, scaled up from a part of the points."""
    x = x[::part].copy()
    squares = LazyTensor(x[:, None] / sigma).sqdist(LazyTensor(points[None] / sigma))
    tree = KernelDensity(bandwidth=sigma, rtol=1e-4).fit(points)
    calls = lambda: (-squares / 2).logsumexp(axis=1), lambda: tree.score_samples(x)
    return [part * timed(call, repeats=1)[0] for call in calls]


def main(seed):
    torch.manual_seed(seed)
    for job in (time_entropy, time_log_density):
        for name, (points, sigma) in point_sets(seed).items():
            job(name, points, sigma, seed)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
