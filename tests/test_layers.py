"""Imports flow one way, only the asset layer knows Dagster, and a class name has one meaning."""

import ast
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import crag_assets

PACKAGE = Path(crag_assets.__file__).parent
LAYERS = (
    "__init__ cli api reference running link_titles serving defs report export cleanup plans pipeline "
    "warehouse experiment memory meminsight crag retrievers linking evaluate dialogue sources llm plugins "
    "store cores cycle_collection chunks config closeable errors"
)


@cache
def trees():
    """The bundled examples are users' code."""
    paths = (path for path in PACKAGE.rglob("*.py") if "bundled" not in path.relative_to(PACKAGE).parts)
    return {path.relative_to(PACKAGE): ast.parse(path.read_bytes()) for path in paths}


def imports():
    """Those inside functions and under TYPE_CHECKING too."""
    for path, tree in trees().items():
        for node in ast.walk(tree):
            names = (
                [alias.name for alias in node.names] if isinstance(node, ast.Import | ast.ImportFrom) else []
            )
            for name in names:
                module = f"{node.module}.{name}" if isinstance(node, ast.ImportFrom) else name
                yield path, module.split(".")


def test_no_import_goes_against_the_flow():
    order = LAYERS.split()
    against = [
        (str(path), module[1])
        for path, module in imports()
        if module[0] == "crag_assets"
        and order.index(module[1]) < order.index(path.parts[0].removesuffix(".py"))
    ]
    assert against == []


def test_only_the_asset_layer_imports_dagster():
    assert {path.parts[0] for path, module in imports() if module[0].startswith("dagster")} == {"defs"}


def test_text_matching_knows_no_llm():
    """Or editing a prompt would change the key of the mentions that no model read."""
    used = {
        module[1] for path, module in imports() if path.parts[0] == "linking" and module[0] == "crag_assets"
    }
    assert used == {"linking", "evaluate", "sources", "store", "config", "errors"}


def test_no_module_imports_a_private_part_of_dagster():
    private = [
        (str(path), ".".join(module))
        for path, module in imports()
        if module[0].startswith("dagster") and any(part.startswith("_") for part in module)
    ]
    assert private == []


def test_no_modules_import_each_other_in_a_circle():
    """The top-level `__init__` leads to everything, but imports a name only when it is used."""
    files = {path.with_suffix("").as_posix().removesuffix("/__init__"): path for path in trees()}
    graph = defaultdict(set)
    for path, (package, *parts) in imports():
        if package == "crag_assets" and path != Path("__init__.py"):
            graph[path].add(files.get("/".join(parts)) or files.get("/".join(parts[:-1])))
    order = [*TopologicalSorter(graph).static_order()]  # raises at a circle, and names its modules
    assert order.index(Path("errors.py")) < order.index(Path("cli/main.py"))


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for path, tree in trees().items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                places[node.name].append(str(path))
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}
