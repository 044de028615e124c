"""Information rates of constellations and codes over the Gaussian channel, in bits.

SNR is total signal power over total noise power, E|X|² / (d σ²), in dB. The power is taken under
the given probabilities, σ is per real dimension, and a complex symbol has d = 2.
"""

from entromix.channel._capacity import Capacity, blahut_arimoto
from entromix.channel._codes import Code, reed_muller
from entromix.channel._constellations import Constellation, pam, psk, qam
from entromix.channel._measured import measured_rate
from entromix.channel._rate import Rates, rate
from entromix.channel._shaping import Shaping, best_maxwell_boltzmann, maxwell_boltzmann
from entromix.channel._threshold import Threshold, required_snr

__all__ = [
    "Capacity",
    "Code",
    "Constellation",
    "Rates",
    "Shaping",
    "Threshold",
    "best_maxwell_boltzmann",
    "blahut_arimoto",
    "maxwell_boltzmann",
    "measured_rate",
    "pam",
    "psk",
    "qam",
    "rate",
    "reed_muller",
    "required_snr",
]
