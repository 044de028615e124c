"""Users' files in and out. Every fault in a file is a one-line ValueError that names it."""

from entromix._files.labels import read_labels
from entromix._files.mixture import read_mixture
from entromix._files.table import Table, read_arrays, read_table
from entromix._output import atomic_output, printable, write_csv

__all__ = [
    "Table",
    "atomic_output",
    "printable",
    "read_arrays",
    "read_labels",
    "read_mixture",
    "read_table",
    "write_csv",
]
