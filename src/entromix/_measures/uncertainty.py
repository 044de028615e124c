"""An ensemble's predictive entropy, split into noise and disagreement."""

from dataclasses import dataclass
from typing import Any, Unpack

from entromix._autodiff import allow_as_output
from entromix._estimate import Estimate
from entromix._measures.entropy import Decomposition
from entromix._measures.options import Keywords, Options

_PARTS = {"total": "h(X)", "aleatoric": "h(X|C)", "epistemic": "I(X;C)", "ambiguity": "H(C|X)"}


@dataclass(frozen=True, repr=False)
class Uncertainty:
    """What `uncertainty` returns, for a prediction X from the member C.

    Attributes
    ----------
    total
        h(X), the entropy of the pooled prediction: `aleatoric` + `epistemic`.
    aleatoric
        h(X|C), the members' own mean entropy.
    epistemic
        I(X;C), their disagreement: 0 if they agree, and at most ln K.
    ambiguity
        H(C|X), how unsure one stays of the member after seeing its prediction.
    batch_shape, size, dimension
        How the input was read: the shape of the batch, K and d.
    """

    total: Estimate
    aleatoric: Estimate
    epistemic: Estimate
    ambiguity: Estimate
    batch_shape: tuple[int, ...]
    size: int
    dimension: int

    def __repr__(self) -> str:
        lines = [f"Uncertainty(batch={self.batch_shape}, K={self.size}, d={self.dimension})"]
        lines += [f"  {name:9} {sign:6} {getattr(self, name)}" for name, sign in _PARTS.items()]
        return "\n".join(lines)


def uncertainty(m: Any, **keywords: Unpack[Keywords]) -> Uncertainty:
    """Split predictive entropy: h(X) = h(X|C) + I(X;C), where C is the ensemble's member.

    Parameters
    ----------
    m
        A mixture whose components are the members, or a batch with one for each input. For means
        of shape (N, members), build it with `univariate=True`.
    **keywords
        As for `entropy`. A relative tolerance refers to the epistemic part.

    Examples
    --------
    >>> import entromix as em
    >>> means = [[0, 0, 0, 0, 0], [0, 0, 0, 0, 10]]  # two inputs, five members
    >>> u = em.uncertainty(em.Mixture.gaussian(means, std=0.1, univariate=True))
    >>> u.epistemic.value.round(4)
    array([0.    , 0.5004])
    >>> u.batch_shape, u.size, u.dimension
    ((2,), 5, 1)
    """
    parts = Decomposition(m, Options.of(**keywords))
    estimates = parts.entropy(), parts.conditional(), parts.information(), parts.ambiguity()
    allow_as_output(Uncertainty, parts.m.masses, "batch_shape", "size", "dimension")
    return Uncertainty(*estimates, parts.m.batch_shape, parts.m.size, parts.m.dimension)
