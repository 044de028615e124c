"""scikit-learn's Gaussian mixtures and kernel density estimates."""

from typing import Any

import numpy as np

from entromix._mixture.adapters.recognise import Unsupported, describe, is_a
from entromix._mixture.model import Mixture


def from_sklearn(model: Any) -> Mixture | None:
    for name in ("GaussianMixture", "BayesianGaussianMixture"):
        if is_a(model, f"sklearn.mixture.{name}", "score_samples"):
            return _gaussian_mixture(model)
    if is_a(model, "sklearn.neighbors.KernelDensity", "score_samples"):
        return _kernel_density(model)
    return None


def _gaussian_mixture(model: Any) -> Mixture:
    """The law that `sample` draws from. A Bayesian model's `score_samples` is not normalised."""
    _require_fitted(model, "weights_", "means_", "covariances_")
    spread = model.covariances_
    if model.covariance_type in ("full", "tied"):
        return Mixture.gaussian(model.means_, cov=spread, weights=model.weights_)
    std = np.sqrt(np.reshape(spread, (len(model.means_), -1)), dtype=float)
    return Mixture.gaussian(model.means_, std=std, weights=model.weights_)


def _kernel_density(model: Any) -> Mixture:
    _require_fitted(model, "tree_")
    if model.kernel != "gaussian":
        raise Unsupported(
            f"is a KernelDensity with kernel={model.kernel!r}; only 'gaussian' is supported."
        )
    settings = model.metric_params or {}
    is_minkowski = model.metric in ("minkowski", "p") and settings in ({}, {"p": 2})
    if model.metric not in ("euclidean", "l2") and not is_minkowski:
        raise Unsupported(
            f"is a KernelDensity with metric={model.metric!r}, for which scikit-learn does not "
            "normalise the density. Fit it with metric='euclidean'."
        )
    weights = model.tree_.sample_weight
    return Mixture.gaussian(model.tree_.data, std=model.bandwidth_, weights=weights)


def _require_fitted(model: Any, *attributes: str) -> None:
    if not all(hasattr(model, attribute) for attribute in attributes):
        raise Unsupported(f"is a {describe(model)} that is not fitted; call its fit method first.")
