"""A mixture from a JSON file, or a Gaussian one from arrays in .npz or .mat."""

import json
import re
from collections import Counter
from typing import Any

import numpy as np

from entromix._files.binary import Entry, check_finite, list_arrays
from entromix._files.source import FilePath, listing, opened
from entromix._mixture import Mixture

MAX_DEPTH = 32
_JSON_TOKEN = re.compile(r'("(?:[^"\\\n]++|\\.)*+"?)(\s*:)?|[\[\]{}]')

# Names are compared in lower case, without underscores.
_WEIGHTS = re.compile(r"weights?|w|p|pi|probs?|priors?|alpha|componentproportions?|pcomponents")
_MEANS = re.compile(r"means?|mus?|locs?|cent(er|re)s")
_STDS = re.compile(r"stds?|stddevs?|sd|scales?")
_SPREADS = re.compile(rf"cov(ar|ariance)?s?|var(iance)?s?|logvars?|sigmas?|{_STDS.pattern}")


def read_mixture(path: FilePath) -> Mixture:
    """Read a mixture from JSON, or a Gaussian mixture from the arrays of a .npz or .mat file.

    The arrays are found by name: means; covariances, variances or standard deviations; and
    optionally weights. The layouts of scikit-learn and of MATLAB (K last) are both understood,
    and one that can be read in two ways is refused.
    """
    with opened(path) as source:
        if source.format != "text":
            return Mixture.gaussian(**gaussian_arguments(list_arrays(source)))
        with source.text() as text:
            return Mixture.from_dict(parse_json(text.read()))


def recognise(path: FilePath, key: str | None) -> tuple[bool, str | None]:
    """Whether the file is a mixture, and `key` unless it is text, which has no named arrays."""
    with opened(path) as source:
        if source.format != "text":
            arrays = list_arrays(source)
            is_model = all(_find(arrays, names) for names in (_MEANS, _SPREADS))
            return is_model and key not in arrays, key
        with source.text() as text:
            return text.read(4096).lstrip().startswith("{"), None


def parse_json(text: str) -> Any:
    """Parse JSON, with a place for every fault, repeated keys and deep nesting included."""
    try:
        _check_structure(text)
        return json.loads(text)
    except json.JSONDecodeError as error:
        cut = error.pos >= len(text.rstrip())
        found = "the file ends too soon" if cut else f"found {text[error.pos :][:12]!r}"
        raise ValueError(
            f"line {error.lineno}, column {error.colno}: not a valid JSON mixture: "
            f"{error.msg.removesuffix(' at')} ({found})"
        ) from error


def _check_structure(text: str) -> None:
    keys: list[Counter[str]] = []  # for each open bracket
    for token in _JSON_TOKEN.finditer(text):
        if token[0] in "[{":
            keys.append(Counter())
            if len(keys) > MAX_DEPTH:
                raise json.JSONDecodeError(f"nested over {MAX_DEPTH} deep", text, token.start())
        elif token[0] in "]}":
            del keys[-1:]
        elif token[2] and keys:
            keys[-1][token[1]] += 1
            if keys[-1][token[1]] > 1:
                raise json.JSONDecodeError(f"the key {token[1]} is repeated", text, token.start())


def gaussian_arguments(entries: dict[str, Entry]) -> dict[str, Any]:
    """The keywords of `Mixture.gaussian`, with K first."""
    means, spread, weights = (_find(entries, names) for names in (_MEANS, _SPREADS, _WEIGHTS))
    if means is None or spread is None:
        for entry in entries.values():
            if entry.content == "objects":
                entry.load()  # explains how to export
        raise ValueError(
            "a mixture needs arrays named means, covariances (or stds) and optionally weights; "
            f"found {listing(entries.values()) or 'none'}"
        )
    mean, scale = _load(means), _load(spread)
    mean = mean.reshape(-1, 1) if mean.ndim < 2 else mean
    if mean.ndim > 2 or (weights and max(weights.shape, default=1) != weights.size):
        raise ValueError(f"expected K × d means and K weights, found {listing(entries.values())}")
    is_std = _is_std(spread)
    if _plain(spread.name).startswith("logvar"):
        scale = np.exp(scale)
    stated = entries.get("covariance_type")
    layout = str(stated.load().astype(str).item()).strip() if stated else None

    readings: dict[str, dict[str, np.ndarray]] = {}
    for turned, centres in enumerate((mean, mean.T)):
        # Rows are the components if they can be, but MATLAB stores any vector as a single row.
        if (readings and (weights or len(mean) > 1)) or (weights and weights.size != len(centres)):
            continue
        count, dimension = centres.shape
        for name, keywords in _layouts(scale, count, dimension, is_std, bool(turned)).items():
            if layout in (None, name):
                readings[f"{name} (K = {count}, d = {dimension})"] = {"mean": centres, **keywords}
    if not readings:
        shapes = listing(filter(None, (weights, means, spread)))
        raise ValueError(f"the shapes of {shapes} do not fit K × d means and K × d × d covariances")
    arguments = _only_reading(readings, spread)
    if weights:
        return {**arguments, "weights": _load(weights).ravel()}
    for entry in entries.values():
        unused = entry not in (means, spread) and _plain(entry.name) not in ("y", "label", "labels")
        if unused and entry.content == "numbers" and entry.size == len(arguments["mean"]) > 1:
            raise ValueError(f"{entry} might be the weights; name it weights, or leave it out")
    return arguments


def _plain(name: str) -> str:
    return name.lower().replace("_", "")


def _find(entries: dict[str, Entry], names: re.Pattern[str]) -> Entry | None:
    found = [entry for entry in entries.values() if names.fullmatch(_plain(entry.name))]
    if len(found) > 1:
        raise ValueError(f"{listing(found)} name the same parameter; keep one of them")
    return found[0] if found else None


def _load(entry: Entry) -> np.ndarray:
    array = entry.load()
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{entry} must hold real numbers, not {array.dtype}")
    check_finite(entry.name, array)
    return array.astype(np.float64)


def _is_std(spread: Entry) -> bool:
    name = _plain(spread.name)
    if name.startswith("sigma") and spread.name != "Sigma" and len(spread.shape) < 3:
        raise ValueError(
            f"{spread} could be standard deviations or covariances; name it stds or covariances"
        )
    return bool(_STDS.fullmatch(name))


def _layouts(
    scale: np.ndarray, count: int, dimension: int, is_std: bool, turned: bool
) -> dict[str, dict[str, np.ndarray]]:
    """Every reading that the shape allows, under scikit-learn's names where it has one."""
    per_axis, full = {}, {}
    is_vector = max(scale.shape, default=1) == scale.size
    if is_vector and scale.size in (1, count):
        per_axis["spherical"] = scale.reshape(-1, 1)
    # A flat array of K variances is scikit-learn's spherical layout, even if K = d.
    if is_vector and scale.size == dimension and (is_std or scale.ndim > 1 or not per_axis):
        per_axis["one diagonal for all"] = scale.reshape(1, -1)
    if scale.shape == (count, dimension):
        per_axis["diag"] = scale
    if scale.shape == (1, dimension, count) or (turned and scale.shape == (dimension, count)):
        per_axis["diagonal with K last"] = scale.reshape(dimension, count).T
    if not is_std:
        if scale.shape == (dimension, dimension):
            full["tied"] = scale
        if scale.shape == (count, dimension, dimension):
            full["full"] = scale
        if scale.shape == (dimension, dimension, count):
            full["full with K last"] = np.moveaxis(scale, -1, 0)
        # A negative variance stays negative, for the mixture to name its component.
        per_axis = {name: np.sign(v) * np.sqrt(abs(v)) for name, v in per_axis.items()}
    stds = {name: {"std": np.broadcast_to(v, (count, dimension))} for name, v in per_axis.items()}
    return {name: {"cov": v} for name, v in full.items()} | stds


def _only_reading(readings: dict[str, dict[str, np.ndarray]], spread: Entry) -> dict[str, Any]:
    valid = {name: reading for name, reading in readings.items() if _is_valid(reading)}
    first, *others = (valid or readings).values()
    if valid and not all(_same(first, other) for other in others):
        raise ValueError(
            f"{spread} can be read as {' or as '.join(valid)}; save weights with K × d × d "
            "covariances, or add a string covariance_type (full, tied, diag or spherical)"
        )
    return first


def _is_valid(reading: dict[str, np.ndarray]) -> bool:
    if "std" in reading:
        return bool((reading["std"] > 0).all())
    cov = reading["cov"]
    symmetric = np.allclose(cov, cov.mT, rtol=0, atol=1e-5 * abs(cov).max())
    return bool(symmetric and (np.linalg.eigvalsh(cov) > 0).all())


def _same(a: dict[str, np.ndarray], b: dict[str, np.ndarray]) -> bool:
    if a["mean"].shape != b["mean"].shape:
        return False
    if a["mean"].shape[1] == 1:  # on a line, every layout lists the same variances
        return True
    return a.keys() == b.keys() and all(np.array_equal(a[name], b[name]) for name in a)
