"""Each package imports only from those above it, and only the heavy libraries that it is allowed."""

import ast
from pathlib import Path

import pytest

import ternedge

ORDER = ["format", "rust_compat", "kernels", "graph", "runtime", "parity", "nn", "training", "khead", "cli"]
FIRST_TO_NEED = {
    "llvmlite": "kernels",
    "onnx": "graph",
    "onnxruntime": "runtime",
    "torch": "nn",
    "click": "cli",
}
ROOT = Path(ternedge.__file__).parent


def imports(package):
    for file in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.split(".")


@pytest.mark.parametrize("package", ORDER)
def test_imports_point_upwards(package):
    found = list(imports(package))
    needed = {name[1] for name in found if name[0] == "ternedge" and name[1:2] and name[1] in ORDER}
    generator = [name for name in found if name[:2] == ["ternedge", "kernels"] and name[2:]]
    assert package == "kernels" or not generator, "the generator runs at build time only"
    needed |= {FIRST_TO_NEED[name[0]] for name in found if name[0] in FIRST_TO_NEED}
    assert found and needed <= set(ORDER[: ORDER.index(package) + 1])


def test_every_public_name_resolves():
    assert all(getattr(ternedge, name) is not None for name in dir(ternedge))
