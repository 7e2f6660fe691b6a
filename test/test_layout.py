"""Imports follow the layers of docs/architecture.md, and form no cycle."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
TABLE = (ROOT / "docs" / "architecture.md").read_text("utf-8").split("| Package |")[1]
LAYERS = re.findall(r"^\| `([\w.]+)` \|", TABLE.split("\n\n")[0], re.M)
PATHS = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "saliency_ros").rglob("*.py")
}


def iter_imports(module):
    """Yield each imported module's name, also in functions and under TYPE_CHECKING."""
    package = ".".join(PATHS[module].relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(PATHS[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            names = (f"{parent}.{alias.name}" for alias in node.names)
            yield from (name if name in PATHS else parent for name in names)


def is_within(module, package):
    return f"{module}.".startswith(f"saliency_ros.{package}.")


def get_layer_index(module):
    """Return the row of the innermost listed package. The root may import any layer."""
    layers = [layer for layer in LAYERS if is_within(module, layer)]
    return LAYERS.index(max(layers, key=len)) if layers else len(LAYERS)


@pytest.fixture(scope="module")
def imports():
    return {module: set(iter_imports(module)) for module in PATHS}


def test_layer_table_covers_every_module_and_lists_only_existing_ones():
    assert [name for name in PATHS if get_layer_index(name) == len(LAYERS)] == ["saliency_ros"]
    assert [layer for layer in LAYERS if f"saliency_ros.{layer}" not in PATHS] == []


def test_modules_import_no_later_layer(imports):
    assert not [
        (module, imported)
        for module, names in imports.items()
        for imported in names & PATHS.keys()
        if get_layer_index(imported) > get_layer_index(module)
    ]


def test_imports_form_no_cycle(imports):
    TopologicalSorter(imports).prepare()  # Raises a CycleError that lists the modules.


@pytest.mark.parametrize(
    ("library", "packages"),
    [
        ("rclpy", {"ros.node", "examples", "benchmark"}),
        ("torch", {"offline.training"}),
        ("subprocess", {"runtime.subprocesses"}),
    ],
)
def test_library_is_imported_only_by_its_packages(imports, library, packages):
    assert packages == {
        next((package for package in packages if is_within(module, package)), module)
        for module, names in imports.items()
        if any(name.partition(".")[0] == library for name in names)
    }
