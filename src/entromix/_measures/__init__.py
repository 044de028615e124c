"""Entropy, bounds, divergences and transport: each an integrand plus its bounds."""
