"""Fit a mixture posterior by maximising the evidence lower bound, E ln p(y, θ) + h(q).

The data measure θ₀·θ₁, so the posterior has two curved modes that one Gaussian cannot cover.
"""

import torch
from torch.distributions import MultivariateNormal, Normal

import entromix as em


def log_joint(theta):
    prior = Normal(0, 1.5).log_prob(theta).sum(-1)
    return prior + Normal(theta.prod(-1), 0.5).log_prob(torch.tensor(2.0))


def fit(k, steps=600):
    """The bound that k Gaussians with full covariances reach."""
    torch.manual_seed(0)
    loc = torch.linspace(-1.5, 2, k)[:, None] + 0.3 * torch.randn(k, 2)
    raw, logits = -torch.eye(2).repeat(k, 1, 1), torch.zeros(k)
    optimiser = torch.optim.Adam([x.requires_grad_() for x in (loc, raw, logits)], lr=0.03)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)

    def bound(draws):
        factor = raw.tril(-1) + raw.diagonal(0, -2, -1).exp().diag_embed()
        q = em.Mixture.gaussian(loc, cov=factor @ factor.mT, logits=logits)
        theta = MultivariateNormal(loc, scale_tril=factor).rsample((draws,))
        return q.weights @ log_joint(theta).mean(0) + em.entropy(q, draws=draws).value

    for _ in range(steps):
        optimiser.zero_grad()
        (-bound(64)).backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        return bound(100_000)


if __name__ == "__main__":
    axis = torch.arange(-8, 8, 0.02)
    evidence = (log_joint(torch.cartesian_prod(axis, axis)).exp().sum() * 0.02**2).log()
    print(f"log evidence, on a grid: {evidence:.3f}")
    for k in (1, 2, 6):
        print(f"lower bound with K = {k}:  {fit(k):.3f}")
