"""`entromix smooth`."""

from typing import Annotated

from typer import Argument, Option

from entromix import _mixture
from entromix._cli import flags, output
from entromix._files import read_table
from entromix._measures.entropy import entropy_and_information


def smooth(
    table: Annotated[
        str, Argument(help="Points as text, .npy, .npz or .mat; - for standard input.")
    ],
    sigma: flags.Sigma,
    alphabet: Annotated[
        bool, Option("--alphabet", help="The rows are the whole distribution, not a sample.")
    ] = False,
    key: flags.Key = None,
    columns: flags.Columns = None,
    header: flags.Header = None,
    decimal: flags.Decimal = None,
    transpose: flags.Transpose = False,
    tol: flags.Tol = None,
    rtol: flags.Rtol = None,
    draws: flags.Draws = None,
    method: flags.Method = "auto",
    base: flags.Base = None,
    seed: flags.Seed = 0,
    progress: flags.Bar = None,
    as_json: flags.Json = False,
) -> None:
    """The entropy of points under Gaussian noise, and the information that survives it.

    \b
    Example:
      entromix smooth points.csv --sigma 0.1 --alphabet
    """
    if not alphabet:
        raise ValueError("pass --alphabet to say that the rows are the whole distribution")
    points = read_table(
        table, key=key, columns=columns, header=header, decimal=decimal, transpose=transpose
    )
    output.remark(points.description)
    keywords = flags.keywords(tol, rtol, draws, method, base, seed, progress)
    h, i = entropy_and_information(_mixture.smooth(points.values, sigma), **keywords)
    (output.print_json if as_json else output.print_estimates)({"entropy": h, "information": i})
