"""Chooses how to find the distance between two laws."""

from entromix._integration import Goal
from entromix._measures.transport.bracket import ZERO, Bracket
from entromix._measures.transport.law import Law
from entromix._measures.transport.line import on_line


def distance(p: Law, q: Law, order: int, goal: Goal) -> Bracket:
    if (
        p.mean.shape == q.mean.shape
        and (p.labels() == q.labels()).all()
        and (p.weights == q.weights).all()
    ):
        return ZERO
    if p.dimension > 1:
        raise ValueError("p and q must have one dimension.")
    return on_line(p, q, order, 1e-9)
