"""Rank inputs by how much an ensemble disagrees on them: the ones to label next."""

import numpy as np

import entromix as em

rng = np.random.default_rng(0)
# No data between −1 and 1, and more noise on the right.
x = np.concatenate([rng.uniform(-3, -1, 100), rng.uniform(1, 3, 100)])
y = np.sin(2 * x) + rng.normal(scale=np.where(x > 0, 0.4, 0.1))
candidates = np.linspace(-3, 3, 10_001)


def member():
    """Predictive means and deviations of a polynomial fitted to a bootstrap sample."""
    chosen = rng.integers(len(x), size=len(x))
    curve = np.polynomial.Polynomial.fit(x[chosen], y[chosen], deg=9)
    residuals, is_right = y[chosen] - curve(x[chosen]), x[chosen] > 0
    noise = np.where(candidates > 0, residuals[is_right].std(), residuals[~is_right].std())
    return curve(candidates), noise


means, stds = np.stack([member() for _ in range(5)], axis=-1)  # each (N, members)
u = em.uncertainty(em.Mixture.gaussian(means, std=stds, univariate=True))
print(u)
for name, part in [("disagreement", u.epistemic), ("noise", u.aleatoric)]:
    top = candidates[np.argsort(part.value)[-500:]]
    print(f"The 500 inputs with most {name} have their median at x = {np.median(top):.2f}.")
