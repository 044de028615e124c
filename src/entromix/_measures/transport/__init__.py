"""Wasserstein distances between mixtures."""

from entromix._measures.transport.measure import wasserstein

__all__ = ["wasserstein"]
