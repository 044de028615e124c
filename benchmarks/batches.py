"""Many small mixtures at once: ensembles to a tolerance, and policies with their gradients."""

import sys

import numpy as np
import torch
from common import report, timed
from scipy import stats
from torch import distributions

import entromix as em


def time_ensembles(seed, n=100_000, members=5, looped=100):
    rng = np.random.default_rng(seed)
    means, stds = rng.normal(size=(n, members)), rng.uniform(0.3, 1.5, size=(n, members))

    def ours():
        return em.entropy(em.Mixture.gaussian(means, std=stds, univariate=True), tol=1e-4)

    def loop():
        rows = (
            zip(mean, std, strict=True) for mean, std in zip(means, stds[:looped], strict=False)
        )
        mixtures = (stats.Mixture([stats.Normal(mu=m, sigma=s) for m, s in row]) for row in rows)
        return [mixture.entropy() for mixture in mixtures]

    seconds, h = timed(ours)
    peer, expected = timed(loop, repeats=2)
    assert h.error.max() <= 1e-4
    assert np.abs(h.value[:looped] - expected).max() < 1e-4
    job = f"{n:,} ensembles of {members}, to 1e-4"
    report(job, seconds, peer * n / looped, target=300, call=ours, scaled=True)


def our_entropy(loc, scale, logits, draws):
    return em.entropy(em.Mixture.gaussian(loc, std=scale, logits=logits), draws=draws).value


def stratified_entropy(loc, scale, logits, draws):
    """Reparameterised draws from every component, through the mixture's `log_prob`."""
    label = distributions.Categorical(logits=logits, validate_args=False)
    normal = distributions.Normal(loc, scale, validate_args=False)
    components = distributions.Independent(normal, 1, validate_args=False)
    policy = distributions.MixtureSameFamily(label, components, validate_args=False)
    x = components.rsample((draws,)).movedim(2, 1)  # (draws, K, batch, d)
    return -(label.probs.T * policy.log_prob(x).mean(0)).sum(0)


def forward_and_backward(estimator, parameters, draws):
    """Each policy's entropy and its gradient, side by side."""
    value = estimator(*parameters, draws)
    gradients = torch.autograd.grad(value.sum(), parameters)
    return value.detach(), torch.cat([gradient.flatten(1) for gradient in gradients], dim=1)


def time_policies(seed, spread, n=4096, k=5, d=8, draws=16, checked=64):
    """The peer's errors fall as 1/√draws, which gives its time at our RMS error."""
    torch.manual_seed(seed)
    loc, scale = spread * torch.randn(n, k, d), (0.3 * torch.randn(n, k, d)).exp()
    parameters = [x.requires_grad_() for x in (loc, scale, torch.randn(n, k))]
    some = [x[:checked].detach().requires_grad_() for x in parameters]
    runs = [forward_and_backward(stratified_entropy, some, 256) for _ in range(64)]
    truth = [torch.stack(parts).mean(0) for parts in zip(*runs, strict=True)]

    def measure(estimator):
        seconds, found = timed(lambda: forward_and_backward(estimator, parameters, draws))
        errors = [(x[:checked] - t).square().mean() for x, t in zip(found, truth, strict=True)]
        return seconds, errors

    (seconds, our_errors), (peer, its_errors) = measure(our_entropy), measure(stratified_entropy)
    for what, ours, its in zip(("value", "gradient"), our_errors, its_errors, strict=True):
        job = f"{n:,} policies, means spread by {spread:g}σ, {what} to {ours.sqrt():.2g} RMS"
        report(job, seconds, peer * float(its / ours), target=2, scaled=True)


def main(seed):
    time_ensembles(seed)
    for spread in (0.3, 1.0):
        time_policies(seed, spread)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
