"""Weights over stacks of components."""

from entromix._mixture.adapters import as_mixture
from entromix._mixture.model import Mixture
from entromix._mixture.smooth import smooth

__all__ = ["Mixture", "as_mixture", "smooth"]
