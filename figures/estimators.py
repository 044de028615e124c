"""Five estimators of h(S + Z), run on the same samples and drawn against the sample size."""

from typing import NamedTuple

import numpy as np

import entromix as em

STYLES = {
    "jackknife": {"color": "black", "marker": "o", "label": "jackknife (our default)"},
    "plug-in": {"color": "C0", "marker": "s", "label": "plug-in (the paper's)"},
    "kNN": {"color": "C1", "marker": "^", "label": "kNN (Kozachenko–Leonenko)"},
    "weighted kNN": {"color": "C4", "marker": "v", "label": "weighted kNN, k = 30"},
    "KDE": {"color": "C2", "marker": "D", "label": "leave-one-out KDE"},
}
BASELINES = "kNN", "weighted kNN", "KDE"


class Trial(NamedTuple):
    """For each estimator and sample size, its errors in nats over the repeats."""

    sizes: list[int]
    errors: dict[str, list[np.ndarray]]
    truth: float
    covered: list[bool]  # whether each of the default's intervals held the truth

    def bias(self, name):
        return np.array([runs.mean() for runs in self.errors[name]])

    def rms(self, name):
        return np.array([np.sqrt(np.mean(runs**2)) for runs in self.errors[name]])


def schedule(long):
    """The number of repeats at each sample size."""
    if long:
        return dict.fromkeys([100, 300, 1000, 3000, 10_000, 30_000, 100_000], 10)
    return {100: 10, 300: 10, 1000: 10, 3000: 5, 10_000: 3}


def baseline(name, noisy, earlier):
    """Within one sample size, the KDE keeps the bandwidth that it chose on the first repeat."""
    if name == "KDE":
        bandwidth = float(earlier.method.rpartition("bandwidth ")[2]) if earlier else None
        return em.baselines.kde(noisy, bandwidth=bandwidth)
    return em.baselines.knn(noisy) if name == "kNN" else em.baselines.weighted_knn(noisy, k=30)


def compare(sampler, sigma, truth, repeats, baselines=BASELINES):
    """Run the estimators on `sampler(n, rng)`. The baselines see one noise draw on each sample."""
    rng = np.random.default_rng(0)
    errors, covered = {name: [] for name in ("jackknife", "plug-in", *baselines)}, []
    for n, count in repeats.items():
        runs, others = [], {}
        for _ in range(count):
            samples = sampler(n, rng)
            noisy = samples + sigma * rng.standard_normal(samples.shape)
            default = em.smoothed.entropy(samples, sigma, rng=rng)
            plug_in = em.entropy(em.smooth(samples, sigma), tol=0.3 / np.sqrt(n), rng=rng)
            others = {name: baseline(name, noisy, others.get(name)) for name in baselines}
            found = default, plug_in, *others.values()
            runs.append([float(estimate) - truth for estimate in found])
            covered.append(bool(default.lower <= truth <= default.upper))
        for name, column in zip(errors, np.transpose(runs), strict=True):
            errors[name].append(column)
    return Trial(list(repeats), errors, truth, covered)


def draw_means(ax, trial, quantity="entropy", reference="truth"):
    """The mean estimates. The weighted estimator may leave the frame, or it would flatten them."""
    ax.axhline(trial.truth, color="C3", linestyle="--", linewidth=1, label=reference)
    for name in trial.errors:
        ax.plot(trial.sizes, trial.truth + trial.bias(name), linewidth=1.2, **STYLES[name])
    steady = [trial.bias(name) for name in trial.errors if name != "weighted kNN"]
    low, high = min(np.min(steady), 0), max(np.max(steady), 0)
    ax.set_ylim(trial.truth + low - (high - low) / 10, trial.truth + high + (high - low) / 10)
    ax.set(xscale="log", xlabel="sample size n", ylabel=f"mean {quantity} (nats)")


def draw_errors(ax, trial):
    for name in trial.errors:
        ax.loglog(trial.sizes, trial.rms(name), linewidth=1.2, **STYLES[name])
    ax.set(xlabel="sample size n", ylabel="RMS error (nats)")
    ax.yaxis.set_major_formatter("{x:g}")


def report(title, trial):
    print(f"  {title}: truth {trial.truth:.4f}; RMS error (mean error) at n = {trial.sizes}")
    for name in trial.errors:
        pairs = zip(trial.rms(name), trial.bias(name), strict=True)
        print(f"    {name:13}" + "".join(f"{rms:9.3g} ({bias:+9.3g})" for rms, bias in pairs))
    print(f"    {sum(trial.covered)} of {len(trial.covered)} intervals hold the truth")
