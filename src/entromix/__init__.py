"""Entropy and information of mixtures and noisy samples, with error bars and bounds."""
