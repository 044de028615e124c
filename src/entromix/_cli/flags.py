"""The flags that commands share, so that each means the same everywhere."""

import math
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from typer import Option

from entromix._measures.options import Keywords
from entromix._progress import Progress

Tol = Annotated[float | None, Option(help="The error to reach, in the unit of the result.")]
Rtol = Annotated[float | None, Option(help="The error to reach, relative to the result.")]
Draws = Annotated[
    int | None, Option(help="Make this many draws per component, whatever the error.")
]
Method = Annotated[str, Option(help="auto, quadrature, sampling, mc or approx.")]
Base = Annotated[float | None, Option(help="The base of the logarithm: 2 gives bits.")]
Seed = Annotated[int, Option(min=0, help="The random seed.")]
Device = Annotated[str | None, Option(help="Sample on this PyTorch device, such as cuda.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Bar = Annotated[
    bool | None,
    Option(
        "--progress/--no-progress",
        help="Show a bar. The default does, for long runs in a terminal.",
    ),
]
Csv = Annotated[
    str | None, Option(metavar="FILE", help="Write the table here; - for standard output.")
]
Plot = Annotated[
    str | None, Option(metavar="FILE", help="Draw a picture here, as .png, .pdf or .svg.")
]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Run on the Dask cluster whose scheduler is at HOST:PORT."),
]

Sigma = Annotated[float, Option(help="The standard deviation of the noise in each coordinate.")]
Key = Annotated[str | None, Option(help="The array to read from a .npz or .mat file.")]
Columns = Annotated[str | None, Option(help="The columns to use, as in x,y or 2-5.")]
Labels = Annotated[str | None, Option(help="Labels: a column, an array's name, FILE or FILE:NAME.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether names head the table.")
]
Decimal = Annotated[str | None, Option(help="The decimal mark: . or ,")]
Transpose = Annotated[bool, Option("--transpose", help="The points are the columns.")]


def keywords(
    tol: float | None,
    rtol: float | None,
    draws: int | None,
    method: str,
    base: float | None,
    seed: int,
    progress: bool | None,
    device: str | None = None,
) -> Keywords:
    """The library's keywords for the shared flags. A tolerance left out keeps its default."""
    given = Keywords(draws=draws, method=method, base=base, rng=seed, progress=bar(progress))
    if tol is not None:
        given["tol"] = tol
    if rtol is not None:
        given["rtol"] = rtol
    if device is not None:
        given["device"] = device
    return given


def sigmas(text: str) -> list[float]:
    """The levels of a sweep, as `--sigma` spells them."""
    try:
        levels = list(dict.fromkeys(map(float, text.split(","))))
    except ValueError:
        levels = [math.nan]
    if not all(0 < sigma < math.inf for sigma in levels):
        raise ValueError(f"--sigma takes positive numbers, as in 0.1 or 0.1,0.3, but got {text!r}")
    return levels


def bar(wanted: bool | None, label: str = "Integrating") -> Progress:
    if wanted is None:
        return Progress(sys.stderr.isatty(), label, delay=0.3)
    return Progress(wanted, label)


@contextmanager
def executor(scheduler: str | None) -> Iterator[Any]:
    """The `executor=` for `--scheduler`: a connected Dask client, or None for this machine."""
    if scheduler is None:
        yield None
        return
    from entromix._cli.cluster import connected

    with connected(scheduler) as client:
        yield client


def check_outputs(
    inputs: Iterable[str], *, csv: str | None = None, plot: str | None = None, as_json: bool = False
) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input."""
    if csv == "-" and as_json:
        raise ValueError("--csv - and --json both want standard output; give --csv a file")
    # With its value left out, the flag takes the next flag, or the first file of a glob.
    if csv is not None and (csv.startswith("--") or csv.lower().endswith((".npy", ".npz", ".mat"))):
        raise ValueError(f"--csv takes a file for the table, or -, but got {csv!r}")
    if plot is not None:
        from entromix.plot._canvas import file_format

        file_format(plot)
    taken = [path for path in inputs if os.path.isfile(path)]
    for flag, path in ("--csv", csv), ("--plot", plot):
        if path is None or path == "-":
            continue
        if os.path.isdir(path or ".") or not os.path.isdir(os.path.dirname(path) or "."):
            raise ValueError(f"{flag} takes a file in a folder that exists, but got {path!r}")
        if os.path.isfile(path) and any(os.path.samefile(path, other) for other in taken):
            raise ValueError(f"{flag} {path} would overwrite the input; choose another file")
