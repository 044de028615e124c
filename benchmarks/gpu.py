"""Log densities of 131,072 points under as many centres on a GPU, against the fastest peer."""

import math
import os
import sys
from importlib.util import find_spec

import torch
from common import report, timed

import entromix as em

BLOCK_PAIRS = 2**28  # a gigabyte of scores


def by_product(x, centres):
    """ln Σ exp(−|x − centre|²/2), like every peer."""
    scores = torch.addmm(centres.square().sum(1) / -2, x, centres.T)
    return scores.logsumexp(1) - x.square().sum(1) / 2


def by_differences(x, centres):
    return ((x[:, None] - centres).square().sum(2) / -2).logsumexp(1)


def by_keops(x, centres):
    from pykeops.torch import LazyTensor

    return (LazyTensor(x[:, None]).sqdist(LazyTensor(centres[None])) * -0.5).logsumexp(1)[:, 0]


def blocked(function):
    def run(x, centres):
        return torch.cat([function(part, centres) for part in x.split(BLOCK_PAIRS // len(centres))])

    return run


def peers():
    found = {
        "blocked PyTorch": blocked(by_product),
        "torch.compile of the product": blocked(torch.compile(by_product, dynamic=False)),
        "torch.compile of differences": blocked(torch.compile(by_differences, dynamic=False)),
    }
    if find_spec("pykeops"):
        return found | {"PyKeOps": by_keops}
    print("gpu: PyKeOps is not installed, so the strongest peer is missing.", file=sys.stderr)
    return found


def compare(seed, d, sigma, contenders, n=131_072, device="cuda", checked=256):
    torch.manual_seed(seed)
    centres = torch.randn(n, d, device=device)
    x = centres[torch.randperm(n)] + sigma * torch.randn_like(centres)
    m, constant = em.smooth(centres, sigma), math.log(n) + d / 2 * math.log(2 * math.pi * sigma**2)
    rows = (x[:checked].double() / sigma).split(16)
    truth = torch.cat([by_differences(part, centres.double() / sigma) for part in rows]) - constant

    def measure(function):
        # Reading the values waits for the device.
        seconds, values = timed(lambda: function()[:checked].cpu(), repeats=5)
        return seconds, float((values - truth.cpu()).abs().max())

    seconds, error = measure(lambda: m.log_prob(x))
    assert error <= 1e-3, error
    results = {
        name: measure(lambda peer=peer: peer(x / sigma, centres / sigma) - constant)
        for name, peer in contenders.items()
    }
    best = min(results, key=results.get)
    job = f"{n:,}² pairs, d = {d}, σ = {sigma:g}, to {error:.0e}; {best}, to {results[best][1]:.0e}"
    report(job, seconds, results[best][0], target=2)


def main(seed):
    if not (torch.cuda.is_available() and find_spec("triton")):
        print("gpu: this needs a CUDA GPU and Triton, so nothing was measured.", file=sys.stderr)
        return
    os.environ["ENTROMIX_TRITON"] = "1"
    contenders = peers()
    for d, sigma in (2, 0.1), (10, 0.5), (32, 1.0):
        compare(seed, d, sigma, contenders)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
