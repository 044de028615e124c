"""Inputs and labels, from tensors, arrays, a Dataset or a DataLoader."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import BatchSampler, DataLoader, Dataset, SequentialSampler

from entromix._checks import as_floats
from entromix.nn._isolation import Generators
from entromix.smoothed._classes import class_codes

_MOST_INPUTS = 2**21
_MOST_BYTES = 2**32


class Data(NamedTuple):
    inputs: torch.Tensor  # (n, ...)
    classes: np.ndarray | None  # (n,) numbered from 0

    @classmethod
    def of(cls, model: torch.nn.Module, inputs: Any, labels: Any, seed: int) -> "Data":
        """A loader is read once, in an order that follows from `seed`."""
        if isinstance(inputs, Dataset):
            inputs = DataLoader(inputs, batch_size=256)
        if isinstance(inputs, DataLoader | Iterator) or _holds_pairs(inputs):
            if labels is not None and labels is not False and not _keeps_order(inputs):
                raise ValueError(
                    "labels cannot be matched to batches, which may be shuffled. Let the loader "
                    "yield (inputs, labels), or pass both as tensors."
                )
            generators = Generators(model, *_private_generators(inputs))
            with generators.kept():
                generators.seed(seed)
                inputs, found = _read(inputs)
            labels = found if labels is None else labels
        inputs = _as_tensor(inputs)
        if labels is None or labels is False:
            return cls(inputs, None)
        return cls(inputs, class_codes(labels, (len(inputs),))[0])


def _keeps_order(batches: Any) -> bool:
    """Whether this is a loader that reads its dataset from first to last."""
    batching: Any = getattr(batches, "batch_sampler", None)
    return (
        type(batching) is BatchSampler
        and type(batching.sampler) is SequentialSampler
        and getattr(batches, "in_order", True)
    )


def _holds_pairs(inputs: Any) -> bool:
    """Whether this is a list of (inputs, labels) batches, as opposed to nested numbers."""
    first = inputs[0] if isinstance(inputs, list) and inputs else None
    return isinstance(first, tuple | list) and bool(first) and torch.is_tensor(first[0])


def _private_generators(loader: Any) -> list[Any]:
    sampler, batches = (getattr(loader, name, None) for name in ("sampler", "batch_sampler"))
    owners = loader, sampler, *(getattr(outer, "sampler", None) for outer in (sampler, batches))
    return [getattr(owner, "generator", None) for owner in owners]


def _read(batches: Iterable[Any]) -> tuple[torch.Tensor, np.ndarray | None]:
    inputs, labels, rows, size = [], [], 0, 0
    for batch in batches:
        parts = batch if isinstance(batch, tuple | list) else [batch]
        if len(parts) not in (1, 2) or not isinstance(parts[0], torch.Tensor | np.ndarray):
            raise ValueError(
                "inputs must yield tensors or (inputs, labels) pairs, but yields a "
                f"{type(batch).__name__} of other things. Give the DataLoader a collate_fn."
            )
        inputs.append(_as_tensor(parts[0]).clone())
        if len(parts) == 2:
            labels.append(np.array(parts[1].tolist() if torch.is_tensor(parts[1]) else parts[1]))
        rows, size = rows + len(inputs[-1]), size + inputs[-1].nbytes
        if rows > _MOST_INPUTS or size > _MOST_BYTES:
            raise ValueError(
                f"inputs yields more than {_MOST_INPUTS:,} rows or {_MOST_BYTES >> 30} GB. Load a "
                "torch.utils.data.Subset of some thousands."
            )
    if len(shapes := {tuple(batch.shape[1:]) for batch in inputs}) != 1:
        found = f"rows of shapes {min(shapes)} and {max(shapes)}" if shapes else "nothing"
        raise ValueError(
            f"inputs must yield batches whose rows have one shape, but yields {found}."
        )
    return torch.cat(inputs), np.concatenate(labels) if labels else None


def _as_tensor(inputs: Any) -> torch.Tensor:
    if isinstance(inputs, tuple | list) and any(map(torch.is_tensor, inputs)):
        raise ValueError(
            f"inputs is a {type(inputs).__name__} of tensors. Pass one tensor with an input in "
            "each row, and the labels as the next argument."
        )
    if not torch.is_tensor(inputs):
        (floats,) = as_floats(inputs=np.asarray(inputs) if hasattr(inputs, "shape") else inputs)
        kind = np.asarray(inputs).dtype
        inputs = torch.from_numpy(floats.astype(kind.name) if kind.kind in "biuf" else floats)
    if inputs.ndim == 0 or not inputs.numel():
        raise ValueError(f"inputs must have rows, but has shape {tuple(inputs.shape)}.")
    if not (is_finite := inputs.isfinite().reshape(len(inputs), -1).all(1)).all():
        raise ValueError(f"inputs must be finite, but row {int(is_finite.byte().argmin())} is not.")
    inputs = inputs.detach()
    return inputs[:, None] if inputs.ndim == 1 and inputs.is_floating_point() else inputs
