"""What the adapters share: telling a class from a look-alike, and naming what is refused."""

import sys
from typing import Any


class Unsupported(Exception):
    """Why a model of a known library is refused, as words that follow the argument's name."""


def is_a(model: Any, path: str, *methods: str) -> bool:
    """Whether `model` is of the loaded class at `path`, with none of `methods` overridden.

    A subclass with its own density or draws, such as a squashed normal, is another law.
    """
    module, _, name = path.rpartition(".")
    kind = getattr(sys.modules.get(module), name, None)
    if kind is None or not isinstance(model, kind):
        return False
    return all(getattr(type(model), method) is getattr(kind, method) for method in methods)


def describe(model: Any) -> str:
    if isinstance(model, type):
        return f"class, {model.__name__}, in place of an instance"
    if is_a(model, "scipy.stats._distn_infrastructure.rv_frozen"):
        return f"scipy.stats.{model.dist.name}"
    if type(model).__name__ == "CustomDistribution":  # what scipy.stats.make_distribution makes
        return str(model).partition("(")[0]
    return type(model).__name__
