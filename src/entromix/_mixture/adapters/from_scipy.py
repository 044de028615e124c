"""SciPy's mixtures, kernel density estimates and single laws, both frozen and new-style."""

import math
from typing import Any

import numpy as np

from entromix._mixture.adapters.recognise import Unsupported, describe, is_a
from entromix._mixture.model import Mixture

_FROZEN = {"norm_gen": "Normal", "laplace_gen": "Laplace", "uniform_gen": "Uniform"}


def from_scipy(model: Any) -> Mixture | None:
    if is_a(model, "scipy.stats.gaussian_kde", "evaluate", "logpdf"):
        return Mixture.gaussian(model.dataset.T, cov=model.covariance, weights=model.weights)
    if is_a(model, "scipy.stats._multivariate.multivariate_normal_frozen", "logpdf"):
        return Mixture.gaussian(model.mean[..., None, :], cov=model.cov[..., None, :, :])
    if is_a(model, "scipy.stats.Mixture", "logpdf"):
        return Mixture.combine([_component(part) for part in model.components], model.weights)
    return _univariate(model)


def _component(law: Any) -> Mixture:
    if m := _univariate(law):
        return m
    raise Unsupported(
        f"is a SciPy Mixture with a {describe(law)} component. Only normal, Laplace and uniform "
        "ones are supported; wrap others for entromix.Mixture.custom."
    )


def _univariate(law: Any) -> Mixture | None:
    """One component; parameters that are arrays make a batch."""
    family = _family(law)
    if family is None:
        return None
    with np.errstate(invalid="ignore"):  # SciPy answers NaN for invalid parameters
        pair = law.support() if family == "Uniform" else (law.mean(), _deviation(law))
    first, second = (np.asarray(x)[..., None, None] for x in pair)
    if family == "Uniform":
        return Mixture.uniform(first, second)
    if family == "Normal":
        return Mixture.gaussian(first, std=second)
    return Mixture.laplace(first, scale=second / math.sqrt(2))


def _deviation(law: Any) -> Any:
    return law.std() if hasattr(law, "std") else law.standard_deviation()


def _family(law: Any) -> str | None:
    if is_a(law, "scipy.stats._distn_infrastructure.rv_frozen"):
        return _FROZEN.get(type(law.dist).__name__)
    if not type(law).__module__.startswith("scipy.stats."):
        return None
    # Each of the three families is closed under shifts, scalings and reflections.
    while type(law).__name__ == "ShiftedScaledDistribution":
        law = law._dist
    name = describe(law).removeprefix("Standard")
    return name if name in _FROZEN.values() else None
