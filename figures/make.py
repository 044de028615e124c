"""Run the papers' experiments, draw them, and print what they measure.

python figures/make.py [--long] [--output FOLDER] [NAME ...]
"""

import argparse
import importlib.util
import io
import os
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

import entromix as em

# Each figure's script, the function in it, and its arguments.
FIGURES = {
    "mixture-1": ("mixtures", "families", {"d": 2, "k": 8, "reach": 20}),
    "mixture-2": ("mixtures", "families", {"d": 8, "k": 8, "reach": 8}),
    "mixture-3": ("mixtures", "families", {"d": 32, "k": 32, "reach": 6}),
    "mixture-4": ("mixtures", "correlations", {"d": 2, "k": 2, "reach": 10}),
    "mixture-5": ("mixtures", "correlations", {"d": 8, "k": 8, "reach": 8}),
    "smoothing-2": ("samples", "corners", {"dimensions": (5, 10), "truncated": True}),
    "smoothing-3": ("samples", "corners", {"dimensions": (15,), "truncated": False}),
    "smoothing-4": ("monte_carlo", "figure", {}),
    "smoothing-5": ("network", "figure", {}),
    "smoothing-6": ("samples", "codes", {}),
    "distances": ("distances", "figure", {}),
    "readme": ("readme", "figure", {}),
}
STYLE = {
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "axes.titlesize": "medium",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.markersize": 3.5,
}


def write(figure, path):
    """Save with a palette of 256 colours, which makes the file a third of the size."""
    buffer = io.BytesIO()
    figure.savefig(buffer, dpi=130)
    image = Image.open(buffer).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE)
    image.putpalette([255 if level > 252 else level for level in image.getpalette()])  # true white
    image.save(path, optimize=True)


def render(name, *, long, folder):
    """Write one figure, and return what its script printed."""
    script, function, setting = FIGURES[name]
    start, path = time.perf_counter(), folder / f"{name}.png"
    with (
        plt.rc_context(STYLE),
        redirect_stdout(io.StringIO()) as printed,
        # Samples that are too small for their law are part of the experiments.
        warnings.catch_warnings(action="ignore", category=em.ConvergenceWarning),
    ):
        write(getattr(importlib.import_module(script), function)(long, **setting), path)
    plt.close()
    return f"{path} ({time.perf_counter() - start:.0f} s)\n{printed.getvalue()}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(FIGURES)}")
    parser.add_argument("--long", action="store_true", help="use the full sizes and more repeats")
    parser.add_argument(
        "--output", type=Path, default=Path(__file__).parents[1] / "docs/figures", metavar="FOLDER"
    )
    arguments = parser.parse_args()
    names = arguments.names or list(FIGURES)
    if unknown := [name for name in names if name not in FIGURES]:
        parser.error(f"no figure is called {unknown[0]!r}; choose from {', '.join(FIGURES)}")
    if "smoothing-5" in names and not importlib.util.find_spec("torch"):
        parser.error("smoothing-5 needs PyTorch: pip install '.[torch]', or name other figures")
    arguments.output.mkdir(parents=True, exist_ok=True)
    job = partial(render, long=arguments.long, folder=arguments.output)
    # Much of the work is many small calls, which one process cannot spread over the cores.
    with ProcessPoolExecutor(min(len(names), os.cpu_count() or 1, 4), get_context("spawn")) as pool:
        for report in pool.map(job, names):
            print(report, flush=True)


if __name__ == "__main__":
    main()
