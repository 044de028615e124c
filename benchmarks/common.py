"""What the benchmarks share: timing, the report line, point sets and the peer kernel."""

import math
import time
import tracemalloc

import numpy as np

Z99 = 2.576


def timed(function, repeats=3):
    """The best time of `repeats` calls, after one that warms caches, and the last result."""
    best, result = math.inf, function()
    for _ in range(repeats):
        time.sleep(0.05)  # lets the idle threads of the previous contender stop spinning
        start = time.perf_counter()
        result = function()
        best = min(best, time.perf_counter() - start)
    return best, result


def peak_megabytes(function):
    """The most memory that a call allocates through Python and NumPy."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def report(job, ours, peer=None, *, target=None, call=None, scaled=False):
    """Print one row of the table. `scaled` marks a peer time scaled up from a short run."""
    ratio = "" if peer is None else f"{peer / ours:,.1f}×"
    if target and peer / ours < target:
        ratio += " (short)"
    cells = [
        job,
        _duration(ours),
        "" if peer is None else _duration(peer) + "*" * scaled,
        ratio,
        f"{target:g}×" if target else "",
        f"{peak_megabytes(call):.0f} MB" if call else "",
    ]
    print("| " + " | ".join(cells) + " |", flush=True)


def _duration(seconds):
    return (
        f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:,.{2 * (seconds < 100)}f} s"
    )


def plain_monte_carlo_time(draw, n, tol=1e-3):
    """The time that plain Monte Carlo needs for ±tol at 99%, scaled from `draw(n)`.

    `draw` returns the mean and the variance of one draw. Also returns the mean with its own error.
    """
    seconds, (mean, variance) = timed(lambda: draw(n), repeats=2)
    return seconds / n * variance * (Z99 / tol) ** 2, mean, Z99 * math.sqrt(variance / n)


def case_g(rng, k=100, d=10):
    """Weights, means and full covariances of a typical fitted mixture."""
    factors = rng.normal(size=(k, d, d))
    covs = factors @ factors.mT / d + 0.2 * np.eye(d)
    return rng.dirichlet(np.full(k, 5.0)), rng.normal(size=(k, d)), covs


def point_sets(seed, n=10_000):
    """Five kinds of point set, each with a σ that leaves the information well below ln n."""
    rng = np.random.default_rng(seed)

    def layer(x, width):
        return x @ rng.normal(size=(x.shape[1], width)) / math.sqrt(x.shape[1])

    centres = 2 * rng.normal(size=(20, 8))
    clusters = centres[rng.integers(20, size=n)] + 0.5 * rng.normal(size=(n, 8))
    tanh = np.tanh(1.5 * layer(np.tanh(1.5 * layer(rng.normal(size=(n, 4)), 16)), 12))
    relu = np.maximum(layer(np.maximum(layer(rng.normal(size=(n, 8)), 32), 0), 64), 0)
    return {
        "3-D cloud": (rng.normal(size=(n, 3)), 0.25),
        "8-D clusters": (clusters, 0.6),
        "12-wide tanh": (tanh, 0.35),
        "24-cube": (rng.choice([-1.0, 1.0], size=(n, 24)), 1.5),
        "64-wide ReLU": (relu, 0.7),
    }


def torch_log_density(x, centres, sigma):
    """The kernel to beat: float32 `addmm`, then a clamped log-sum-exp, in blocks of 128 rows."""
    import torch

    n, d = centres.shape
    slopes, heights = (centres / sigma**2).T, -(centres**2).sum(1) / (2 * sigma**2)
    parts = []
    for block in x.split(128):
        scores = torch.addmm(heights, block, slopes)
        top = scores.amax(1, keepdim=True)
        parts.append(scores.sub_(top).clamp_(min=-80).exp_().sum(1).log_() + top[:, 0])
    constant = math.log(n) + d / 2 * math.log(2 * math.pi * sigma**2)
    return torch.cat(parts) - (x**2).sum(1) / (2 * sigma**2) - constant
