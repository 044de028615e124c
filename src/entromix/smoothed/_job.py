"""One request: checked samples under one or more noise levels, and the estimates that follow."""

import math
import sys
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from entromix._arrays import Array, is_foreign, is_readable, like, to_numpy
from entromix._checks import as_floats, choice, require_positive
from entromix._estimate import Estimate
from entromix._families import Gaussian
from entromix._integration import Goal
from entromix._measures.entropy import Information
from entromix._measures.options import Keywords, Options, shaped, warn
from entromix._mixture import parameters
from entromix._mixture.stacked import Stacked
from entromix._parallel import run_tasks, serial_blas
from entromix._progress import Progress
from entromix.smoothed._alphabet import alphabet_information
from entromix.smoothed._bracket import Bracket, bracket, joined
from entromix.smoothed._classes import class_codes
from entromix.smoothed._cloud import Cloud
from entromix.smoothed._verdict import judge

ESTIMATORS = ("jackknife", "plugin")


@dataclass(frozen=True)
class Job:
    """Results are flat, with the noise levels outermost, until `template` gives them a shape."""

    clouds: list[Cloud]  # one for the whole batch, or with labels one for each set
    levels: np.ndarray  # (L,) multiples of the noise that the clouds are measured in
    noise_entropy: np.ndarray  # (L · B,)
    template: Array

    @classmethod
    def of(cls, samples: Any, sigma: Any, cov: Any, labels: Any = None) -> "Job":
        noise = gaussian_noise(samples, sigma, cov)
        entropy = noise.entropy()
        stack = noise.map(to_numpy).map(lambda a: a.reshape(-1, *a.shape[entropy.ndim - 1 :]))
        masses = np.full(stack.shape[:2], 1 / stack.size)
        noisy = Stacked((stack,), masses, np.log(masses))
        with serial_blas():
            if labels is None:
                clouds = [Cloud.of(noisy)]
            else:
                codes = class_codes(labels, tuple(entropy.shape))
                clouds = [Cloud.of(noisy.entries(np.s_[i : i + 1]), c) for i, c in enumerate(codes)]
        return cls(clouds, np.ones(1), stack.entropy()[:, 0], entropy[..., :1])

    @classmethod
    def over(cls, samples: Any, sigmas: Any, cov: Any, labels: Any = None) -> "Job":
        """The job for several noise levels, which share one merge, rotation and ordering."""
        refuse_gradient(sigmas=sigmas)
        levels = to_numpy(as_floats(sigmas=sigmas)[0])
        if levels.ndim != 1 or not levels.size:
            raise ValueError(f"sigmas must be a list of numbers, but has shape {levels.shape}.")
        require_positive("sigmas", levels)
        least = float(levels.min())
        if cov is None:
            job = cls.of(samples, least, None, labels)
        else:
            job = cls.of(samples, None, as_floats(cov=cov)[0] * least**2, labels)
        levels = levels / least
        entropy = job.noise_entropy + job.clouds[0].dimension * np.log(levels)[:, None]
        template = like(np.empty((len(levels), *job.template.shape)), job.template)
        return cls(job.clouds, levels, entropy.ravel(), template)

    def estimates(
        self, quantities: list[str], estimator: str, alphabet: bool, **keywords: Unpack[Keywords]
    ) -> list[Estimate]:
        """Each of `quantities`, "entropy" or "information", from one integration."""
        choice("estimator", estimator, ESTIMATORS)
        options = Options.of(**keywords).following(self.template)
        origins = [self.noise_entropy * (name == "entropy") for name in quantities]
        if alphabet:
            return self._of_alphabet(options, origins)
        cloud, goal = self.clouds[0], options.goal
        if cloud.n < 2:
            raise ValueError(
                "samples has one row, which says nothing about a population. Pass one sample in "
                "each row, or say that the rows are the whole alphabet."
            )
        goal = replace(goal, tol=goal.tol * ("tol" in keywords))
        # Half of a tolerance is left for the errors that only more samples can reduce.
        found = joined(self._map(bracket, replace(goal, tol=goal.tol / 2, rtol=goal.rtol / 2)))
        value = getattr(found, estimator).value
        value = np.clip(value, 0, found.limit if _is_capped(cloud, estimator) else math.inf)
        lower, upper = found.interval()
        lower, upper = np.minimum(lower, value), np.maximum(upper, value)
        error = np.maximum(value - lower, upper - value)
        converged, note = judge(found, cloud, value + origins[-1], error, goal, options.unit)
        if note:
            warn(note)
        return [
            Estimate(  # type: ignore[call-arg]
                *(
                    self._shaped(x / options.unit.nats)
                    for x in (value + h, error, lower + h, upper + h)
                ),
                options.unit.name,
                estimator,
                self._shaped(converged),
                note,
            )
            for h in origins
        ]

    def _of_alphabet(self, options: Options, origins: list[np.ndarray]) -> list[Estimate]:
        parts: list[Information] = self._map(alphabet_information, options.goal)
        value, error, lower, upper = np.hstack([part[:4] for part in parts])
        method = " and ".join(sorted({part.method for part in parts}))
        return [
            options.estimate(value + h, error, (lower + h, upper + h), method, self.template)
            for h in origins
        ]

    def _map(self, function: Any, goal: Goal) -> list[Any]:
        """`function` of each cloud at each level. All levels use the same random numbers."""
        seeds = np.random.default_rng(goal.rng).integers(2**63, size=len(self.clouds))
        tasks = [(i, level, int(seed)) for level in self.levels for i, seed in enumerate(seeds)]
        with goal.progress as progress:
            if goal.executor is None or len(tasks) == 1:
                return [_run((function, self.clouds, goal), task) for task in tasks]
            alone = replace(goal, rng=None, executor=None, progress=Progress(False))
            progress.expect(len(tasks))
            results = []
            for result in run_tasks(_run, (function, self.clouds, alone), tasks, goal.executor):
                results.append(result)
                progress.advance(1)
            return results

    def _shaped(self, values: np.ndarray) -> Array:
        return shaped(values, self.template)


def _run(
    shared: tuple[Any, list[Cloud], Goal], task: tuple[int, float, int]
) -> Bracket | Information:
    (function, clouds, goal), (which, level, seed) = shared, task
    return function(clouds[which].under(level), replace(goal, rng=seed))


def _is_capped(cloud: Cloud, estimator: str) -> bool:
    return cloud.classes is not None or estimator == "plugin"


def gaussian_noise(samples: Any, sigma: Any, cov: Any) -> Gaussian:
    """The checked samples (..., n, d), with the noise that all of a set share."""
    if (sigma is None) == (cov is None):
        raise ValueError("Pass exactly one of sigma and cov.")
    refuse_gradient(samples=samples, sigma=sigma, cov=cov)
    samples, sigma, cov = as_floats(samples=samples, sigma=sigma, cov=cov)
    if cov is None:
        stack = parameters.location_scale(Gaussian, False, "row", samples=samples, sigma=sigma)
    else:
        stack = parameters.correlated_gaussian(cov, False, "row", samples=samples)
    assert isinstance(stack, Gaussian)
    if not stack.is_shared:
        raise ValueError(
            f"{'sigma' if cov is None else 'cov'} differs from sample to sample, but a population "
            "has one noise. For a scale per sample, use em.information(em.smooth(samples, sigma))."
        )
    return stack


def refuse_gradient(**named: Any) -> None:
    """These estimates have no gradient, so input that expects one is refused."""
    for name, value in named.items():
        if not is_foreign(value):
            continue
        torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
        is_tracked = torch and getattr(value, "requires_grad", False) and torch.is_grad_enabled()
        if is_tracked or not is_readable(value) or (jax and isinstance(value, jax.core.Tracer)):
            raise ValueError(
                f"{name} is tracked for gradients or traced, which estimates from a sample do not "
                "support. Detach it, or differentiate em.entropy(em.smooth(samples, sigma))."
            )
