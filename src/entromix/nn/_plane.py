"""The information that a network's layers hold about its input, its label and each other."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Unpack

import numpy as np
import torch

from entromix._estimate import Estimate
from entromix._measures.options import warn
from entromix.nn._data import Data
from entromix.nn._isolation import Generators, borrowed, one_thread
from entromix.nn._network import Network
from entromix.nn._noise import Layer, Layers, named_modules
from entromix.nn._procedure import Procedure, alphabet_rows
from entromix.nn._result import LayerInformation, Report
from entromix.nn._settings import NetworkKeywords, Settings


def information_plane(
    model: torch.nn.Module,
    inputs: Any,
    labels: Any = None,
    *,
    layers: "Layers | None" = None,
    passes: int | None = None,
    **keywords: Unpack[NetworkKeywords],
) -> dict[str, LayerInformation]:
    """I(X;T) = h(T) − h(T|X) and I(Y;T) = h(T) − h(T|Y) for each noisy layer T of a network.

    The model runs in evaluation mode. Its modes, gradients, buffers and hooks, and PyTorch's
    random state, are left as they were.

    Parameters
    ----------
    inputs
        A tensor or array (n, ...), or a Dataset or DataLoader of inputs or (inputs, labels).
    labels
        (n,) classes, or one-hot rows. False ignores those of a loader.
    layers
        Names from `model.named_modules()`, or the modules. By default, all that have noise; if
        none has, all activation modules. Each is flattened to one vector for each input.
    passes, repeated
        h(T|X) takes `passes` noisy passes of each of `repeated` inputs. By default both grow until
        their part of the error is small beside `tol`, or without one beside the sample's part.
    sigma
        For layers without noise: measure them as if followed by this much. Later layers do not
        see it.
    alphabet
        The inputs are the whole distribution, and not a sample from it.
    estimator
        "jackknife" corrects the bias of each entropy. "plugin" is the smoothing paper's.
    tol, rtol
        For the whole `error`; each integral goes to half of it. `converged` is false if the inputs
        cannot do the rest, or with no tolerance, if `error` exceeds 1 nat.
    batch_size
        Rows in one forward pass. By default it follows from the widest layer.
    draws, method, base, rng, executor, progress
        As for `entromix.entropy`. Forward passes run here, and the integrals on the executor.

    Returns
    -------
    dict
        A `LayerInformation` for each layer, by name, in the order of the forward pass. A module
        that runs twice gives "name#1" and "name#2".

    Examples
    --------
    >>> from entromix.nn import Noise
    >>> model = torch.nn.Sequential(Noise(1.0), Noise(1.0))
    >>> x = np.random.default_rng(0).normal(size=(2000, 1))
    >>> plane = information_plane(model, x, x[:, 0] > 0, rng=0)
    >>> last = plane["1"].input
    >>> list(plane), abs(last.value - math.log(1 + 1 / 2) / 2) < last.error < 0.1
    (['0', '1'], True)
    """
    settings = Settings.of(passes, **keywords)
    plane = measure(model, read(model, inputs, labels, settings), layers, settings)
    warn_about(plane)
    return plane


def information_between(
    model: torch.nn.Module,
    inputs: Any,
    first: Layer,
    second: Layer,
    *,
    passes: int | None = None,
    **keywords: Unpack[NetworkKeywords],
) -> Estimate:
    """I(T₁;T₂) = h(T₂) − h(T₂|T₁) for two layers, by repeating passes from the earlier one.

    Parameters
    ----------
    first, second
        The layers, in either order. The earlier must have noise of its own, and every path from
        the input to the later must go through it.
    model, inputs, passes, keywords
        As for `information_plane`.

    Examples
    --------
    >>> from entromix.nn import Noise
    >>> model = torch.nn.Sequential(Noise(1.0), Noise(1.0))
    >>> x = np.random.default_rng(0).normal(size=(2000, 1))
    >>> found = information_between(model, x, "0", "1", rng=0)
    >>> abs(found.value - math.log(1 + 2) / 2) < found.error < 0.1
    True
    """
    settings = Settings.of(passes, **keywords)
    data = read(model, inputs, False, settings)
    with _running(model, data, [first, second], settings) as network:
        if len(network.taps) != 2:
            names = ", ".join(repr(tap.name) for tap in network.taps)
            raise ValueError(f"first and second must be two different layers, but give {names}.")
        source, n = network.taps[0], network.size
        if source.site.is_probe:
            raise ValueError(
                f"The earlier layer, {source.name!r}, must have noise that the later one sees. "
                "Put it in with em.nn.add_noise."
            )
        rows = np.arange(n)
        if settings.alphabet:
            count = alphabet_rows(n, source, settings)
            rows = np.random.default_rng(settings.seed).integers(n, size=count)
        (found,) = Procedure(network.starting_at(source, rows), None, settings, False).run()
    result = Report(found, settings, n, is_exact=False).estimate(found.input, 0.0, math.inf)
    if not result.converged:
        warn(result.note)
    return result


def read(model: torch.nn.Module, inputs: Any, labels: Any, settings: Settings) -> Data:
    named_modules(model)
    data = Data.of(model, inputs, labels, settings.seed)
    if len(data.inputs) < 2 and not settings.alphabet:
        raise ValueError(
            "inputs has one row, which says nothing about a population. Pass one input in each row."
        )
    return data


def measure(
    model: torch.nn.Module, data: Data, layers: "Layers | None", settings: Settings
) -> dict[str, LayerInformation]:
    with _running(model, data, layers, settings) as network:
        findings = Procedure(network, data.classes, settings, settings.alphabet).run()
    n, most = network.size, (math.inf, math.inf)
    if settings.alphabet:
        sizes = np.ones(1) * n if data.classes is None else np.bincount(data.classes)
        most = math.log(n), float(sizes @ np.log(n / sizes) / n)
    return {
        found.tap.name: Report(
            found, settings, n, is_exact=settings.alphabet and not found.tap.is_random
        ).layer(most)
        for found in findings
    }


def warn_about(plane: dict[str, LayerInformation]) -> None:
    """One warning for all the layers that have not converged."""
    if short := {name: layer for name, layer in plane.items() if not layer.converged}:
        name, layer = next(iter(short.items()))
        term = layer.label if layer.label and layer.input.converged else layer.input
        others = f" The same goes for {', '.join(map(repr, list(short)[1:]))}." * (len(short) > 1)
        warn(f"Layer {name!r} falls short.{others} {term.note}")


@contextmanager
def _running(
    model: torch.nn.Module, data: Data, layers: "Layers | None", settings: Settings
) -> Iterator[Network]:
    generators = Generators(model, data.inputs)
    with generators.kept(), borrowed(model):
        generators.seed(settings.seed)
        network = Network(model, data.inputs, layers, settings.sigma, settings.batch_size)
        with one_thread(network.is_narrow):
            yield network
