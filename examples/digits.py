"""How many bits of a handwritten digit survive noise on its 64 pixels?"""

from sklearn.datasets import load_digits

import entromix as em

images = load_digits().data / 16
print(f"{len(images)} images, taken as the whole alphabet")
for sigma in (0.2, 0.4, 0.8, 1.6):
    information = em.information(em.smooth(images, sigma), base=2, tol=0.005, rng=0)
    print(f"sigma = {sigma}: {information!r}")
