"""The cells of an information plane, each one layer at one epoch and σ: computed or recalled."""

import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from entromix import __version__, smoothed
from entromix._estimate import ConvergenceWarning, Estimate
from entromix._files.activations import Activations
from entromix._files.source import FileError
from entromix._files.store import Store, fingerprint
from entromix._parallel import as_finished
from entromix._progress import Progress
from entromix._units import Unit

_PINNED_SHARE = 0.95  # of ln n


class Cell(NamedTuple):
    file: str
    epoch: int | float
    layer: str
    sigma: float
    shape: tuple[int, ...]
    input: Estimate
    label: Estimate | None
    is_recalled: bool

    def is_pinned(self, unit: Unit) -> bool:
        """Whether I(X;T) is near ln n, where it counts the inputs and says little of the layer."""
        return self.input.value * unit.nats > _PINNED_SHARE * math.log(self.shape[0])


class _Job(NamedTuple):
    """The missing cells of one layer, which travel together so that its rows are sent once."""

    origin: str
    rows: np.ndarray
    classes: np.ndarray | None
    recipes: dict[int, dict[str, Any]]  # by the cell's place in the table


def measure(
    run: Activations,
    sigmas: Sequence[float],
    settings: dict[str, Any],
    store: Store,
    executor: Any,
    progress: Progress,
) -> list[Cell]:
    """Every cell, in table order. `settings` are keywords of `smoothed.information`."""
    heads: list[tuple[str, int | float, str, float, tuple[int, ...]]] = []
    recalled: dict[int, Any] = {}
    computed: dict[int, Any] = {}

    def jobs() -> Iterator[_Job]:
        for layer in run:
            inputs = {
                "entromix": __version__,
                "activations": fingerprint(layer.rows),
                "labels": None if layer.classes is None else fingerprint(layer.classes),
            }
            missing = {}
            for sigma in sigmas:
                recipe = inputs | {"settings": settings | {"sigma": sigma}}
                if (result := store.get(recipe)) is None:
                    missing[len(heads)] = recipe
                else:
                    recalled[len(heads)] = result
                    progress.advance(1)
                heads.append((layer.path, layer.epoch, layer.name, sigma, layer.rows.shape))
            # With nothing to send, each cell can be kept the moment that it is done.
            groups = [missing] if executor else [dict([item]) for item in missing.items()]
            for group in filter(None, groups):
                yield _Job(f"{layer.path}: {layer.name}", layer.rows, layer.classes, group)

    with progress, warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # each Estimate keeps its note
        progress.expect(run.count * len(sigmas))
        progress.advance(0)
        for finished in as_finished(_compute, jobs(), executor):
            for place, recipe, result in finished:
                store.put(recipe, result)
                computed[place] = result
                progress.advance(1)
    results = recalled | computed
    return [Cell(*head, *_estimates(results[i]), i in recalled) for i, head in enumerate(heads)]


def _compute(job: _Job) -> list[tuple[int, dict[str, Any], dict[str, Any]]]:
    return [(place, recipe, _result(job, recipe)) for place, recipe in job.recipes.items()]


def _result(job: _Job, recipe: dict[str, Any]) -> dict[str, Any]:
    """Every cell starts from the run's seed, so none depends on which others there are."""
    if recipe["entromix"] != __version__:  # on a worker that joined late
        raise ImportError(f"a worker has entromix {__version__}; install {recipe['entromix']}")

    def information(labels: np.ndarray | None) -> dict[str, Any]:
        return smoothed.information(job.rows, labels=labels, **recipe["settings"]).to_dict()

    try:
        label = None if job.classes is None else information(job.classes)
        return {"input": information(None), "label": label}
    except ValueError as error:
        raise FileError(f"{job.origin}: {error}") from None


def _estimates(result: dict[str, Any]) -> tuple[Estimate, Estimate | None]:
    return Estimate(**result["input"]), result["label"] and Estimate(**result["label"])
