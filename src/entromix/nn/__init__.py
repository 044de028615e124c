"""Information flow in noisy PyTorch networks."""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "em.nn needs PyTorch: pip install 'entromix[torch]'. Saved activations need none: use "
        "em.smoothed.information or `entromix plane`.",
        name="torch",
    ) from error

from entromix.nn._noise import Noise, add_noise, remove_noise

__all__ = ["Noise", "add_noise", "remove_noise"]
