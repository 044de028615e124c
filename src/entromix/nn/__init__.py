"""Information flow in noisy PyTorch networks."""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "em.nn needs PyTorch: pip install torch. Saved activations need none: use "
        "em.smoothed.information or `entromix plane`.",
        name="torch",
    ) from error

from entromix.nn._noise import Noise, add_noise, remove_noise
from entromix.nn._plane import information_between, information_plane
from entromix.nn._recorder import Recorder
from entromix.nn._result import LayerInformation

__all__ = [
    "LayerInformation",
    "Noise",
    "Recorder",
    "add_noise",
    "information_between",
    "information_plane",
    "remove_noise",
]
