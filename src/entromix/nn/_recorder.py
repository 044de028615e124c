"""The information plane over the course of training."""

import csv
import json
import math
import os
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, Unpack

import torch

from entromix._checks import choice, count
from entromix._output import FilePath, printable, write_csv
from entromix.nn._noise import Layers
from entromix.nn._plane import measure, read, warn_about
from entromix.nn._result import COLUMNS, LayerInformation
from entromix.nn._settings import NetworkKeywords, Settings

_HEADER = ("epoch", "layer", *COLUMNS)


class Recorder:
    """Measures `information_plane` whenever `record` is called, and keeps a tidy table.

    Every record uses the same inputs and random numbers, so curves are smooth. The training goes
    exactly as it would without the recorder.

    Parameters
    ----------
    path
        A CSV file, replaced atomically after each record.
    existing
        What to do if that file already holds rows: "refuse", "resume" from them, or "replace" them.
    every
        Record only the epochs that are multiples of this.
    model, inputs, labels, layers, passes, keywords
        As for `information_plane`.

    Attributes
    ----------
    rows
        A dict for each epoch and layer, with the keys `epoch`, `layer`, `input`, `input_error`,
        `label`, `label_error`, `unit` and more. `em.plot` and `pandas.DataFrame` take the list.

    Examples
    --------
    >>> from entromix.nn import Noise
    >>> recorder = Recorder(torch.nn.Sequential(Noise(1.0)), [-1.0, 1.0], alphabet=True)
    >>> for epoch in range(2):
    ...     _ = recorder.record(epoch)
    >>> [(row["epoch"], row["layer"], round(row["input"], 2)) for row in recorder.rows]
    [(0, '0', 0.34), (1, '0', 0.34)]
    """

    def __init__(
        self,
        model: torch.nn.Module,
        inputs: Any,
        labels: Any = None,
        *,
        path: FilePath | None = None,
        existing: str = "refuse",
        every: int = 1,
        layers: "Layers | None" = None,
        passes: int | None = None,
        **keywords: Unpack[NetworkKeywords],
    ) -> None:
        choice("existing", existing, ("refuse", "resume", "replace"))
        self._settings, self._every = Settings.of(passes, **keywords), count("every", every)
        self._model, self._data = model, read(model, inputs, labels, self._settings)
        self._layers = list(layers) if isinstance(layers, Iterator) else layers
        self._path = None if path is None else os.path.abspath(path)
        self._warned: set[str] = set()
        self._next = 0
        self.rows: list[dict[str, Any]] = []
        if self._path is not None and not os.path.isfile(self._path):
            self._save()  # a path that cannot be written should fail before the training starts
        elif self._path is not None and existing != "replace":
            self._resume(self._path, existing)

    def record(self, epoch: float | None = None) -> dict[str, LayerInformation]:
        """Measure the model as it is now, save, and return the plane; empty for a skipped epoch.

        `epoch` defaults to one more than the last. Recording an epoch again replaces its rows.
        """
        epoch = self._next if epoch is None else epoch
        if not isinstance(epoch, Real) or not math.isfinite(epoch):
            raise ValueError(f"epoch must be a finite number, but got {epoch!r}.")
        epoch = int(epoch) if isinstance(epoch, Integral) else float(epoch)
        self._next = int(epoch) + 1
        if self._every > 1 and epoch % self._every:
            return {}
        plane = measure(self._model, self._data, self._layers, self._settings)
        self.rows[:] = [row for row in self.rows if row["epoch"] != epoch]
        self.rows += [{"epoch": epoch, "layer": name} | x.to_row() for name, x in plane.items()]
        self._save()
        fresh = {name: layer for name, layer in plane.items() if name not in self._warned}
        self._warned |= {name for name, layer in fresh.items() if not layer.converged}
        warn_about(fresh)
        return plane

    def _save(self) -> None:
        if self._path is not None:
            write_csv(self._path, _HEADER, ([row[key] for key in _HEADER] for row in self.rows))

    def _resume(self, path: str, existing: str) -> None:
        remedy = "Pass another path, or existing='replace'"
        try:
            with open(path, encoding="utf-8-sig", newline="") as stream:
                table = csv.DictReader(stream)
                if table.fieldnames not in (None, list(_HEADER)):
                    raise ValueError
                self.rows = [{key: _parsed(key, row[key]) for key in _HEADER} for row in table]
        except (OSError, ValueError, AttributeError, csv.Error):
            raise ValueError(printable(f"{path} is not a recorder's table. {remedy}.")) from None
        if self.rows and existing == "refuse":
            raise ValueError(printable(f"{path} already holds records. {remedy} or 'resume'."))
        settings = self._settings
        for row in self.rows:
            if (row["unit"], row["alphabet"]) != (settings.options.unit.name, settings.alphabet):
                raise ValueError(printable(f"{path} has another base or alphabet. {remedy}."))
            self._next = max(self._next, int(row["epoch"]) + 1)


def _parsed(key: str, cell: str) -> Any:
    if key in ("layer", "unit"):
        return cell.removeprefix("'")
    return json.loads(cell.lower() or "null")
