"""Pictures of mixtures and of estimates.

Each function draws on `ax`, or on a new figure, and returns the Matplotlib axes. None changes
Matplotlib's settings, and names are shown as typed, never parsed as mathtext or TeX.
"""

from entromix.plot._canvas import save
from entromix.plot._curves import convergence, rate, sweep
from entromix.plot._mixtures import confusion, mixture, overview
from entromix.plot._networks import information_plane, training_curves

__all__ = [
    "confusion",
    "convergence",
    "information_plane",
    "mixture",
    "overview",
    "rate",
    "save",
    "sweep",
    "training_curves",
]
