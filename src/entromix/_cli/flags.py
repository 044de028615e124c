"""The flags that commands share, so that each means the same everywhere."""

import sys
from typing import Annotated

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
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Bar = Annotated[
    bool | None,
    Option(
        "--progress/--no-progress",
        help="Show a bar. The default does, for long runs in a terminal.",
    ),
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
) -> Keywords:
    """The library's keywords for the shared flags. A tolerance left out keeps its default."""
    given = Keywords(draws=draws, method=method, base=base, rng=seed, progress=bar(progress))
    if tol is not None:
        given["tol"] = tol
    if rtol is not None:
        given["rtol"] = rtol
    return given


def bar(wanted: bool | None, label: str = "Integrating") -> Progress:
    if wanted is None:
        return Progress(sys.stderr.isatty(), label, delay=0.3)
    return Progress(wanted, label)
