"""The claims are tested on the very set-ups that the figures draw, at a small size."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "figures"))
