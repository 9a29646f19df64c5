"""Imports flow one way, and only the asset layer knows Dagster."""

import ast
from pathlib import Path

import crag_assets

PACKAGE = Path(crag_assets.__file__).parent
LAYERS = (
    "__init__ cli api reference running titles serving defs report cleanup plans pipeline warehouse experiment "
    "memory meminsight crag retrievers linking evaluate dialogue sources llm plugins store config errors"
)


def imports():
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            names = (
                [alias.name for alias in node.names] if isinstance(node, ast.Import | ast.ImportFrom) else []
            )
            for name in names:
                module = f"{node.module}.{name}" if isinstance(node, ast.ImportFrom) else name
                yield path.relative_to(PACKAGE), module.split(".")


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
