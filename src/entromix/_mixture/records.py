"""The mixture file format, both ways."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from entromix._checks import as_floats
from entromix._families import Ball, Family, Gaussian, Laplace
from entromix._mixture import parameters
from entromix._mixture.stacked import Stacked

VERSION = 1

# For each family, its accepted sets of keys, with the builder that takes them stacked.
_LAYOUTS: dict[str, dict[tuple[str, str], Callable[[Any, Any], Family]]] = {
    "gaussian": {
        ("mean", "std"): lambda a, b: parameters.location_scale(Gaussian, False, mean=a, std=b),
        ("mean", "cov"): lambda a, b: parameters.correlated_gaussian(b, False, mean=a),
    },
    "laplace": {
        ("loc", "scale"): lambda a, b: parameters.location_scale(Laplace, False, loc=a, scale=b)
    },
    "uniform": {("low", "high"): lambda a, b: parameters.boxes(a, b, False)},
    "ball": {
        ("center", "radius"): lambda a, b: parameters.location_scale(
            Ball, False, center=a, radius=b
        )
    },
    "polytope": {("A", "b"): lambda a, b: parameters.polytopes(list(zip(a, b, strict=True)))},
}


def spell(m: Stacked) -> dict[str, Any]:
    if m.batch_shape:
        raise ValueError(
            f"The file format holds one mixture, not a batch of shape {m.batch_shape}."
        )
    m = m.on_host()
    components = [record for stack in m.stacks for record in stack.records()]
    return {
        "version": VERSION,
        "weights": m.in_given_order(m.masses).tolist(),
        "components": [components[i] for i in m.in_given_order(np.arange(m.size))],
    }


def parse(obj: Any) -> tuple[tuple[Family, ...], np.ndarray, np.ndarray, np.ndarray | None]:
    """The fields of the `Stacked` that `obj` describes."""
    components = _components(obj)
    groups: dict[tuple[str, tuple[str, str]], dict[int, tuple[Any, Any]]] = {}
    d = None
    for i, record in enumerate(components):
        family, keys = _layout(record, i)
        first, second = _arrays(record, keys, i)
        d = first.shape[-1] if d is None else d
        if first.shape[-1] != d:
            raise ValueError(
                f"{keys[0]} has d = {first.shape[-1]} at component {i}, but the first has d = {d}."
            )
        groups.setdefault((family, keys), {})[i] = first, second
    stacks = tuple(_build(family, keys, group) for (family, keys), group in groups.items())
    order = np.array([i for group in groups.values() for i in group])
    (weights,) = as_floats(weights=obj.get("weights"))
    if weights is not None and weights.ndim != 1:
        raise ValueError(f"weights must be a flat list of numbers, but has shape {weights.shape}.")
    masses, log_masses = parameters.masses(len(order), weights, None, np.ones(1))
    return stacks, masses[order], log_masses[order], np.argsort(order) if len(stacks) > 1 else None


def _components(obj: Any) -> list[Any]:
    if not isinstance(obj, Mapping):
        raise ValueError(f"A mixture is an object with 'components', not a {type(obj).__name__}.")
    if (version := obj.get("version", VERSION)) != VERSION:
        raise ValueError(
            f"version is {version!r}, but this release reads {VERSION}; upgrade entromix."
        )
    for key in obj:
        if key not in ("version", "weights", "components"):
            raise ValueError(
                f"Unknown key {key!r}; a mixture has 'weights', 'components' and 'version'."
            )
    components = obj.get("components")
    if not isinstance(components, list | tuple) or not components:
        raise ValueError("components must be a list that is not empty.")
    return list(components)


def _layout(record: Any, i: int) -> tuple[str, tuple[str, str]]:
    if not isinstance(record, Mapping):
        raise ValueError(
            f"component {i} must be an object with a 'family', not a {type(record).__name__}."
        )
    family = record.get("family")
    if not isinstance(family, str) or family not in _LAYOUTS:
        raise ValueError(
            f"Unknown family {family!r} at component {i}; use one of {', '.join(_LAYOUTS)}."
        )
    given = [key for key in record if key != "family"]
    for keys in _LAYOUTS[family]:
        if set(keys) == set(given):
            return family, keys
    wanted = ", or ".join(f"{a!r} and {b!r}" for a, b in _LAYOUTS[family])
    raise ValueError(f"component {i} has the keys {given}, but a {family} has exactly {wanted}.")


def _arrays(
    record: Mapping[str, Any], keys: tuple[str, str], i: int
) -> tuple[np.ndarray, np.ndarray]:
    """One component's two parameters, at their full shapes."""
    first, second = as_floats(**{f"{key} at component {i}": record[key] for key in keys})
    if first is None or second is None:
        raise ValueError(f"{keys[first is not None]} is null at component {i}.")
    first = np.atleast_1d(first)
    d = first.shape[-1]
    if keys[0] == "A":
        return first, second
    wanted = {"cov": (d, d), "radius": (1,)}.get(keys[1], (d,))
    may_spread = second.ndim == 0 and keys[1] != "cov"
    if first.ndim != 1 or not (second.shape == wanted or may_spread or second.size == d == 1):
        raise ValueError(
            f"{keys[0]} and {keys[1]} have shapes {first.shape} and {second.shape} at "
            f"component {i}, but need {(d,)} and {wanted}."
        )
    return first, np.full(wanted, second.item()) if second.size == 1 else second


def _build(family: str, keys: tuple[str, str], group: dict[int, tuple[Any, Any]]) -> Family:
    columns = zip(*group.values(), strict=True)
    try:
        return _LAYOUTS[family][keys](
            *(c if family == "polytope" else np.stack(c) for c in columns)
        )
    except ValueError as error:
        # The builder counts within its own stack; the user counts within the file.
        numbers = list(group)
        message = re.sub(
            r"component (\d+)", lambda m: f"component {numbers[int(m[1])]}", str(error)
        )
        raise ValueError(message) from None
