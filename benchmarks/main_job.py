"""The plug-in entropy of 10,000 noisy points to ±0.001 nat, and their log density."""

import sys

import numpy as np
import torch
from common import plain_monte_carlo_time, point_sets, report, timed, torch_log_density

import entromix as em


def papers_estimator(points, sigma, draws):
    """Independent noise around every centre; the variance is that within a centre."""
    centres = torch.tensor(points - points.mean(0), dtype=torch.float32)
    x = centres + sigma * torch.randn(draws // len(points), *centres.shape)
    values = -torch_log_density(x.flatten(0, 1), centres, sigma).reshape(-1, len(points)).double()
    return values.mean().item(), values.var(0).mean().item()


def time_entropy(name, points, sigma, seed):
    def ours(data=points):
        return em.entropy(em.smooth(data, sigma), rng=seed)

    seconds, h = timed(ours)
    longer = em.entropy(em.smooth(points, sigma), tol=2e-4, rng=seed + 1)
    peer, mean, margin = plain_monte_carlo_time(
        lambda n: papers_estimator(points, sigma, n), 4 * len(points)
    )
    assert h.error <= 1e-3
    assert abs(h.value - longer.value) <= h.error + longer.error
    assert abs(h.value - mean) <= 2 * margin
    information = h.value - em.bounds(em.smooth(points, sigma)).conditional
    job = f"Plug-in entropy, {name} (I = {information:.1f})"
    report(job, seconds, peer, target=50, call=ours, scaled=True)


def time_log_density(name, points, sigma, seed):
    points = (points - points.mean(0)).astype(np.float32)
    x = em.smooth(points, sigma).sample(len(points), rng=seed).astype(np.float32)

    def ours():
        return em.smooth(points, sigma).log_prob(x)

    seconds, values = timed(ours, repeats=7)
    tensors = torch.tensor(x), torch.tensor(points)
    peer, expected = timed(lambda: torch_log_density(*tensors, sigma), repeats=7)
    assert np.abs(values - expected.numpy()).max() < 1e-3
    report(f"`log_prob`, {name}", seconds, peer, target=1.5 if x.shape[1] == 64 else 2, call=ours)


def main(seed):
    torch.manual_seed(seed)
    for job in (time_entropy, time_log_density):
        for name, (points, sigma) in point_sets(seed).items():
            job(name, points, sigma, seed)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
