"""The population behind a sample: h(S + Z) and its information, for Gaussian noise Z."""

from entromix.smoothed._estimates import entropy, information, sweep

__all__ = ["entropy", "information", "sweep"]
