"""Each layer imports only those before it."""

import ast
from pathlib import Path

import pytest

import entromix

LAYERS = [
    {"_cached"},
    {"_arrays", "_units", "_progress", "_output", "_parallel"},
    {"_autodiff", "_checks", "_estimate", "_random"},
    {"_kernels"},
    {"_families"},
    {"_pairs"},
    {"_mixture"},
    {"_integration"},
    {"_measures"},
    {"theory", "baselines"},
    {"smoothed"},
    {"channel", "nn"},
    {"_files", "plot"},
    {"_cli"},
    {"__init__", "__main__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
ROOT = Path(entromix.__file__).parent


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, part, *_ = (prefix + alias.name + ".__init__").split(".")
                if package == "entromix" and part != "__version__":
                    yield part if part in LEVEL else "__init__"


@pytest.mark.parametrize(
    "part", sorted({path.relative_to(ROOT).parts[0] for path in ROOT.rglob("*.py")})
)
def test_imports_point_one_way(part):
    name = part.removesuffix(".py")
    for path in (ROOT / part).rglob("*.py") if name == part else [ROOT / part]:
        for other in imported_parts(path):
            assert other == name or LEVEL[other] < LEVEL[name], f"{path} imports {other}"
