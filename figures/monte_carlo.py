"""The smoothing paper's figure 4: the error of integrating a smoothed sample's entropy."""

import laws
import matplotlib.pyplot as plt
import numpy as np

import entromix as em

PLAIN_DRAWS = np.array([1, 2, 5, 10, 20, 50, 100])
DEFAULT_DRAWS = np.array([2, 8, 32])  # whole mirrored nets, so that none is rounded up


def errors(d, sigma, n, repeats):
    """RMS errors for each number of draws per centre: of the paper's method, and of the default."""
    rng = np.random.default_rng(0)
    centres = laws.corner_samples(n, d, rng, truncated=True)
    m = em.smooth(centres, sigma)
    reference = em.entropy(m, draws=1024, rng=rng).value

    def rms(estimates):
        return np.sqrt(np.mean(np.subtract(estimates, reference) ** 2))

    def one_draw_each(count):
        noisy = centres + sigma * rng.standard_normal((count, n, d))
        return -m.log_prob(noisy.astype(np.float32)).mean(axis=1, dtype=float)

    # Written out, since method="mc" also keeps its answer within the proven bounds.
    pool = np.concatenate([one_draw_each(PLAIN_DRAWS[-1]) for _ in range(repeats)])
    plain = [rms(pool.reshape(-1, draws).mean(axis=1)) for draws in PLAIN_DRAWS]
    default = [
        rms([em.entropy(m, draws=draws, rng=rng).value for _ in range(repeats)])
        for draws in DEFAULT_DRAWS
    ]
    return np.array(plain), np.array(default)


def figure(long):
    n, repeats = 10_000 if long else 1000, 20
    figure, axes = plt.subplots(1, 3, figsize=(10.5, 3.9), sharey=True)
    for ax, d in zip(axes, (5, 10, 15), strict=True):
        law = em.theory.Law(d, cube=True)
        bound = [float(em.theory.monte_carlo_error(law, 0.1, n, draws=m)) for m in PLAIN_DRAWS]
        ax.loglog(PLAIN_DRAWS, bound, ":", color="0.3", label="bound √(d/nm)")
        for sigma, style in (0.01, "o-"), (0.1, "s--"):
            plain, default = errors(d, sigma, n, repeats)
            ax.loglog(PLAIN_DRAWS, plain, style, color="C0", label=f"Monte Carlo, σ = {sigma}")
            ax.loglog(DEFAULT_DRAWS, default, style, color="black", label=f"default, σ = {sigma}")
            slope, level = np.polyfit(np.log(PLAIN_DRAWS), np.log(plain), 1)
            scaled = np.mean(plain**2 * n * PLAIN_DRAWS / d)
            gain = np.exp(level) * DEFAULT_DRAWS**slope / default
            print(
                f"  d = {d:2}, σ = {sigma:<4}: slope {slope:.2f}, n·m·MSE/d = {scaled:.2f};"
                f" the default errs {gain.min():.3g} to {gain.max():.3g} times less"
            )
        ax.set(title=f"d = {d}", xlabel="draws per centre m")
    axes[0].set_ylabel("RMS error (nats)")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.suptitle(f"Integrating the entropy of n = {n:,} smoothed samples")
    return figure
