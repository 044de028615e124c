"""Decides where one round of sampling puts its draws."""

from typing import NamedTuple

import numpy as np

from entromix._mixture.evaluate import pick_components
from entromix._mixture.stacked import Stacked

_MOST_REPLICATES = 16


class Rows(NamedTuple):
    """Independent runs of draws, each from one component. Those of a stratum are adjacent."""

    entry: np.ndarray  # the mixture in the batch
    stratum: np.ndarray  # numbered through the whole batch
    component: np.ndarray
    length: np.ndarray  # how many draws, before any mirroring
    weight: np.ndarray  # of the row's mean in the estimate


def by_component(
    law: Stacked,
    entries: np.ndarray,
    draws: np.ndarray,
    share: np.ndarray,
    longest: int,
    rng: np.random.Generator,
) -> Rows:
    """Give each component its `share` (A, K) of its mixture's `draws` (A,), in nets.

    Long nets converge faster, but only their replicates show the error. Components with a large
    share carry the error estimate, so they get more replicates.
    """
    wanted = draws[:, None] * share
    fewest = np.clip(np.ceil(256 * share), 2 if law.size > 128 else 4, _MOST_REPLICATES)
    length = np.exp2(np.floor(np.log2(np.clip(wanted / fewest, 1, longest))))
    replicates = np.maximum(fewest, np.floor(wanted / length + rng.random(share.shape)))
    return _rows(law, entries, replicates, length)


def evenly(law: Stacked, entries: np.ndarray, draws: int, longest: int) -> Rows:
    """Exactly `draws` for every component, or a few more where that splits into no nets."""
    fewest = int(np.clip(256 // law.size, 2, _MOST_REPLICATES))
    length = min(longest, 1 << (max(1, draws // fewest).bit_length() - 1))
    shape = (len(entries), law.size)
    return _rows(law, entries, np.full(shape, -(-draws // length)), np.full(shape, length))


def by_lot(law: Stacked, entries: np.ndarray, draws: int, rng: np.random.Generator) -> Rows:
    """Fewer draws than components: two from each of many runs of components of equal mass."""
    strata = draws // 2
    stratum = np.repeat(np.arange(len(entries) * strata), 2)
    entry = entries[stratum // strata]
    u = np.minimum((stratum % strata + rng.random(len(stratum))) / strata, 1 - 2**-53)
    ones = np.ones(len(stratum), np.intp)
    return Rows(entry, stratum, pick_components(law, entry, u), ones, ones / (2 * strata))


def _rows(law: Stacked, entries: np.ndarray, replicates: np.ndarray, length: np.ndarray) -> Rows:
    masses = law.masses[entries].ravel()
    counts = np.where(masses > 0, replicates.ravel(), 0).astype(np.intp)
    stratum = np.repeat(np.arange(len(counts)), counts)
    local, component = np.divmod(stratum, law.size)
    weight = masses[stratum] / counts[stratum]
    return Rows(entries[local], stratum, component, length.ravel().astype(np.intp)[stratum], weight)
