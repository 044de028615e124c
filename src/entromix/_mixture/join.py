"""Gathers the stacks of one family, so that a mixture has few stacks however it was built."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from entromix._arrays import namespace, take
from entromix._families import Custom, Family
from entromix._mixture.stacked import Stacked

AnyStacked = TypeVar("AnyStacked", bound=Stacked)


def join_stacks(m: AnyStacked) -> AnyStacked:
    """The same mixture with one stack for each family."""
    groups: dict[type, list[tuple[Family, slice]]] = {}
    for stack, span in m.spans():
        groups.setdefault(type(stack), []).append((stack, span))
    order = np.concatenate(
        [np.arange(s.start, s.stop) for group in groups.values() for _, s in group]
    )
    rank = m.in_given_order(np.argsort(order))
    axis = len(m.batch_shape)
    return type(m)(
        tuple(_concatenate([stack for stack, _ in group], axis) for group in groups.values()),
        take(m.masses, order, axis),
        take(m.log_masses, order, axis),
        None if np.array_equal(rank, np.arange(m.size)) else rank,
    )


def _concatenate(stacks: list[Any], axis: int) -> Family:
    first = stacks[0]
    if len(stacks) == 1:
        return first
    if isinstance(first, Custom):
        members = tuple(member for stack in stacks for member in stack.members)
        entropies = np.concatenate([stack.entropies for stack in stacks], axis=axis)
        return replace(first, members=members, entropies=entropies)
    xp, parts = namespace(first.loc), [stack.unshared().arrays() for stack in stacks]
    return replace(
        first, **{key: xp.concat([p[key] for p in parts], axis=axis) for key in parts[0]}
    )
