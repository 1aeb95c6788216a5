"""The shape of the source: which package may import which, as docs/code.md shows it."""

import ast
import graphlib
import re
from collections import Counter
from functools import cache

from conftest import ROOT

SOURCE = ROOT / "src" / "longleaf"
MODULES = {
    ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCE.rglob("*.py")
}


@cache
def imported(module):
    tree = ast.parse(MODULES[module].read_text("utf-8"))
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    names = [(f"{node.module}.{alias.name}", node.module) for node in nodes for alias in node.names]
    return {name if name in MODULES else parent for name, parent in names if parent.startswith("longleaf.")}


def test_imports_point_down_the_table():
    rows = re.findall(r"^\| (`\w+(?:/|\.py)`[^|]*)\|", (ROOT / "docs/code.md").read_text("utf-8"), re.M)
    depth = {name: number for number, row in enumerate(rows) for name in re.findall(r"`(\w+)", row)}
    modules = set(MODULES) - {"longleaf", "longleaf.__main__"}
    assert {module.split(".")[1] for module in modules} == set(depth)
    edges = [(module, other) for module in modules for other in imported(module)]
    assert [(a, b) for a, b in edges if depth[a.split(".")[1]] > depth[b.split(".")[1]]] == []


def test_there_is_no_circle():
    order = graphlib.TopologicalSorter({module: imported(module) for module in MODULES}).static_order()
    assert set(order) == set(MODULES)


def test_nothing_outside_the_kinds_knows_of_a_particular_one():
    folders = tuple(f"longleaf.kinds.{path.parent.name}" for path in SOURCE.glob("kinds/*/__init__.py"))
    knowing = {module for module in MODULES if any(other.startswith(folders) for other in imported(module))}
    assert {module for module in knowing if not module.startswith("longleaf.kinds.")} == set()


def test_no_two_modules_share_a_name():
    names = Counter(path.stem for path in MODULES.values() if path.stem != "__init__")
    assert [name for name, count in names.items() if count > 1] == []


def test_no_test_imports_another():
    tests = (ROOT / "tests").rglob("*.py")
    assert [
        path.name for path in tests if re.search(r"^\s*(from|import) \S*test_", path.read_text("utf-8"), re.M)
    ] == []
