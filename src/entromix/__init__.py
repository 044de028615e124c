"""Entropy and information of mixtures and noisy samples, with error bars and bounds."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from entromix._estimate import ConvergenceWarning, Estimate
from entromix._families import Component, Region
from entromix._measures.bounds import Bounds, bounds
from entromix._measures.chi2_information import chi2_information
from entromix._measures.divergences import chi2, cross_entropy, js, kl, tv
from entromix._measures.entropy import entropy, information
from entromix._measures.overlaps import confusion, log_overlap
from entromix._measures.transport import wasserstein
from entromix._measures.two_sample import two_sample_test
from entromix._measures.uncertainty import Uncertainty, uncertainty
from entromix._mixture import Mixture, smooth

if TYPE_CHECKING:
    from entromix import baselines as baselines
    from entromix import channel as channel
    from entromix import nn as nn
    from entromix import plot as plot
    from entromix import smoothed as smoothed
    from entromix import theory as theory

__version__ = "0.1.0"

__all__ = [
    "Bounds",
    "Component",
    "ConvergenceWarning",
    "Estimate",
    "Mixture",
    "Region",
    "Uncertainty",
    "bounds",
    "chi2",
    "chi2_information",
    "confusion",
    "cross_entropy",
    "entropy",
    "information",
    "js",
    "kl",
    "log_overlap",
    "smooth",
    "tv",
    "two_sample_test",
    "uncertainty",
    "wasserstein",
]

_SUBPACKAGES = ("baselines", "channel", "nn", "plot", "smoothed", "theory")


def __getattr__(name: str) -> ModuleType:
    """Subpackages load on first use, since some of them import heavy libraries."""
    if name in _SUBPACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES]
