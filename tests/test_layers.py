"""Imports point one way, and light commands stay light."""

import ast
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "grammarevo"
LAYERS = [
    "errors",
    "interruption",
    "grammar",
    "programs",
    "models",
    "operators",
    "algorithms",
    "evaluation",
]
LAYERS += ["problems", "search", "storage", "solving", "comparison", "tabular", "display", "cli"]
DISPLAY_HOOKS = ("__rich__", "_repr_html_")


def imported_names(node):
    """What a module imports from the package, even late or only for type checking."""
    if isinstance(node, ast.FunctionDef) and node.name in DISPLAY_HOOKS:
        return
    names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
    if isinstance(node, ast.ImportFrom):
        assert not node.level, "imports are absolute"
        names = [f"{node.module}.{alias.name}" for alias in node.names]
    yield from (name for name in names if name.startswith("grammarevo."))
    for child in ast.iter_child_nodes(node):
        yield from imported_names(child)


def imported_layers(node):
    return (name.split(".")[1] for name in imported_names(node))


@pytest.mark.parametrize("layer", LAYERS[1:])
def test_a_layer_imports_only_those_before_it(layer):
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    wrong = [
        (path.name, other)
        for path in (PACKAGE / layer).rglob("*.py")
        for other in imported_layers(ast.parse(path.read_bytes()))
        if other not in allowed
    ]
    assert wrong == []


def test_no_modules_import_each_other_in_a_circle():
    paths = {
        ".".join(parts).removesuffix(".__init__"): path
        for path in PACKAGE.rglob("*.py")
        for parts in [path.relative_to(PACKAGE.parent).with_suffix("").parts]
    }
    imports = {
        module: {
            name if name in paths else name.rpartition(".")[0]
            for name in imported_names(ast.parse(path.read_bytes()))
        }
        for module, path in paths.items()
    }
    # This raises a CycleError that lists the modules of a circle.
    assert set(TopologicalSorter(imports).static_order()) >= set(paths)


def test_help_and_reading_a_grammar_import_nothing_heavy():
    script = (
        "import sys, grammarevo.cli\n"
        "grammarevo.cli.main(['--help'], standalone_mode=False)\n"
        "grammarevo.Grammar.from_text('<s> ::= a')\n"
        "sys.exit(' '.join({'numba', 'numpy', 'pandas', 'scipy'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_every_folder_of_the_package_goes_into_the_wheel():
    settings = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text("utf-8"))
    folders = {path.parent.relative_to(PACKAGE.parent) for path in PACKAGE.rglob("*.py")}
    listed = settings["tool"]["setuptools"]["packages"]
    assert {".".join(each.parts) for each in folders} <= set(listed)
