"""Turns what users pass to a measure into a `Mixture`."""

from typing import Any

from entromix._mixture.model import Mixture


def as_mixture(model: Any, name: str) -> Mixture:
    if isinstance(model, Mixture):
        return model
    raise ValueError(f"{name} must be an entromix.Mixture, but got a {type(model).__name__}.")
