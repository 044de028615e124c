"""The `entromix` command. Data goes to standard output, and all else to standard error."""

import importlib
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from entromix import __version__
from entromix._cli.output import remark

COMMANDS = ("entropy", "smooth", "distance", "rate", "plane", "plan")
"""Each is a function of that name, in a module of that name."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status. A user's mistake is one line."""
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: remark(f"warning: {message}")
            return (
                _application(arguments[0])(arguments, prog_name="entromix", standalone_mode=False)
                or 0
            )
    except typer.TyperException as error:
        remark(f"error: {error.format_message()}")
        return error.exit_code
    except (ValueError, OSError, ImportError, MemoryError) as error:
        remark(f"error: {error or 'out of memory'}")
        return 1
    except (typer.Abort, KeyboardInterrupt):
        return 130


def _application(first_argument: str) -> typer.Typer:
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback()(_overview)
    # Loading only the command that was asked for keeps start-up short.
    for name in [first_argument] if first_argument in COMMANDS else COMMANDS:
        app.command()(getattr(importlib.import_module(f"{__name__}.{name}"), name))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"entromix {__version__}")
        raise typer.Exit


def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Entropy and information of mixtures and noisy samples, with error bars and bounds.

    \b
    Example:
      entromix smooth activations.csv --sigma 0.1
    """
