"""Imports run one way: cli -> runner -> display -> tasks -> gimps -> storage -> arithmetic, with gpu at the side."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import owl

ROOT = Path(owl.__file__).parent
TREES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_bytes()
    )
    for path in ROOT.rglob("*.py")
}

# A part may import only from the lines below its own.
LAYERS = (
    "__main__",
    "cli",
    "runner",
    "display settings",
    "tasks",
    "gimps gpu",
    "storage",
    "arithmetic",
    "hours throttle",
    "errors stop",
)
GPU_LAYERS = ("backend", "tuning", "fft tf", "opencl")


def imported_by(module):
    """Yield the modules that it imports, also inside functions."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in TREES else node.module for name in names)


def part_of(module, package="owl"):
    """Return `tasks` for owl.tasks.prp.run, and `rich` for rich.table."""
    return module.removeprefix(f"{package}.").partition(".")[0]


IMPORTS = {module: set(imported_by(module)) for module in TREES.keys() - {"owl"}}
PAIRS = {(module, other) for module in IMPORTS for other in IMPORTS[module] & IMPORTS.keys()}


@pytest.mark.parametrize(("package", "layers"), [("owl", LAYERS), ("owl.gpu", GPU_LAYERS)])
def test_each_part_imports_only_from_those_below_it(package, layers):
    depth = {part: depth for depth, line in enumerate(layers) for part in line.split()}
    inside = [pair for pair in PAIRS if all(module.startswith(f"{package}.") for module in pair)]
    parts = {pair: [part_of(module, package) for module in pair] for pair in inside}
    assert {pair for pair, (one, other) in parts.items() if one != other and depth[one] >= depth[other]} == set()


def test_the_gpu_is_reached_only_through_its_backend():
    into_gpu = {(module, other) for module, other in PAIRS if part_of(module) != "gpu" == part_of(other)}
    assert {pair for pair in into_gpu if part_of(pair[1], "owl.gpu") != "backend"} == set()


def test_no_modules_import_each_other_in_a_ring():
    assert set(TopologicalSorter(IMPORTS).static_order()) >= IMPORTS.keys()


@pytest.mark.parametrize(
    ("used", "users"),
    [
        ("pyopencl", "gpu"),
        ("gpu", "gpu cli runner settings"),
        ("rich", "cli display"),
        ("logging", "cli display gimps gpu runner storage"),
    ],
)
def test_only_some_parts_use(used, users):
    assert {part_of(module) for module in IMPORTS if used in map(part_of, IMPORTS[module])} <= set(users.split())


def test_no_task_times_itself_with_monotonic():
    """Before Python 3.13 it ticks only every 16 ms on Windows, and it does not share perf_counter's origin."""
    nodes = {node: module for module in TREES if part_of(module) == "tasks" for node in ast.walk(TREES[module])}
    assert {module for node, module in nodes.items() if getattr(node, "attr", "") == "monotonic"} == set()
