import ast
import doctest
import importlib
import shutil
import subprocess
import tomllib
from graphlib import TopologicalSorter

import pytest
from packaging.specifiers import SpecifierSet

from tests.harness import ROOT

LAYERS = ["models", "streams", "tools"]
SOURCES = [path.relative_to(ROOT) for layer in LAYERS for path in (ROOT / layer).rglob("*.py")]
IMPURE = {"time", "os", "pathlib", "socket", "subprocess", "asyncio", "rocksdict", "faust"}
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PYTHONS = list(SpecifierSet(PROJECT["requires-python"]).filter(f"3.{n}" for n in range(20)))


def imports(path):
    for node in ast.walk(ast.parse((ROOT / path).read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_from_tools_to_streams_to_models():
    for path in SOURCES:
        for name in imports(path):
            if name.startswith("footfall."):
                assert LAYERS.index(name.split(".")[1]) <= LAYERS.index(path.parts[0]), (path, name)


def test_the_folders_of_models_form_no_circle():
    folders = {path.parts[1] for path in SOURCES if path.parts[0] == "models" and path.parts[2:]}
    graph = {folder: set() for folder in folders}
    for path in SOURCES:
        if path.parts[0] == "models" and path.parts[1] in folders:
            used = {name.split(".")[2] for name in imports(path) if "footfall.models." in name}
            graph[path.parts[1]] |= used & folders - {path.parts[1]}
    assert {*TopologicalSorter(graph).static_order()} == folders


def test_models_know_no_clock_file_or_socket():
    for path in SOURCES:
        if path.parts[0] == "models":
            assert not IMPURE & {name.split(".")[0] for name in imports(path)}, path


@pytest.mark.parametrize("path", [p for p in SOURCES if ">>> " in (ROOT / p).read_text()], ids=str)
def test_examples_in_docstrings_hold(path):
    module = importlib.import_module(".".join(["footfall", *path.with_suffix("").parts]))
    result = doctest.testmod(module)
    assert result.attempted
    assert not result.failed


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("uv"), reason="needs uv to resolve the dependencies")
@pytest.mark.parametrize("python", [PYTHONS[0], PYTHONS[-1]])
def test_every_dependency_has_a_wheel(python):
    command = ["uv", "pip", "compile", "-q", "--only-binary=:all:", f"--python-version={python}"]
    subprocess.run([*command, ROOT / "pyproject.toml"], check=True)
