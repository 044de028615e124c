"""Entropy and information of mixtures and noisy samples, with error bars and bounds."""

import importlib
from typing import TYPE_CHECKING, Any

from entromix._estimate import ConvergenceWarning, Estimate
from entromix._families import Component, Region
from entromix._measures.entropy import entropy, information
from entromix._mixture import Mixture, smooth

if TYPE_CHECKING:
    from entromix import theory

__version__ = "0.1.0"

_LATE = {
    **dict.fromkeys(["bounds", "Bounds"], "bounds"),
    **dict.fromkeys(["log_overlap", "confusion"], "overlaps"),
    **dict.fromkeys(["kl", "cross_entropy", "js", "tv", "chi2"], "divergences"),
    **dict.fromkeys(["uncertainty", "Uncertainty"], "uncertainty"),
    "wasserstein": "transport",
    "chi2_information": "chi2_information",
    "two_sample_test": "two_sample",
}
_SUBPACKAGES = ("baselines", "channel", "nn", "plot", "smoothed", "theory")

__all__ = [
    "Component",
    "ConvergenceWarning",
    "Estimate",
    "Mixture",
    "Region",
    "entropy",
    "information",
    "smooth",
    "theory",
]


def __getattr__(name: str) -> Any:
    """Subpackages load on first use, since some of them import heavy libraries."""
    if name in _SUBPACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _LATE:
        return getattr(importlib.import_module(f"{__name__}._measures.{_LATE[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
