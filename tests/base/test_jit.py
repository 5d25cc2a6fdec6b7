"""Compiled code is cached, never stale, and compiled again when its cache is damaged."""

import ast
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from quantumkinf.base import jit
from quantumkinf.base.jit import compiled, jitable, on_compile

ROOT = Path(__file__).parents[2]
HELPER = """
from quantumkinf.base.jit import jitable
FACTOR = {}
@jitable
def scaled(x): return FACTOR * x
"""
LOOP = """
from quantumkinf.base.jit import compiled
from quantumkinf.between import scaled
@compiled
def loop(x): return scaled(x) + 1
"""
BETWEEN = """
from quantumkinf import helper
from quantumkinf.base.jit import jitable_alone
@jitable_alone
def twice(x): return helper.scaled(helper.scaled(x))
@jitable_alone
def scaled(x): return twice(x)
"""
SCRIPT = """
import sys
from quantumkinf.base.jit import on_compile
from quantumkinf.loop import loop
assert "numba" not in sys.modules
{}
compiles = []
with on_compile(lambda: compiles.append(1)):
    print(loop(1.0), "compiled" if compiles else "cached")
"""


@pytest.fixture
def package(tmp_path):
    """A copy of the base package, with a loop that reaches a helper through a third module."""
    folder = tmp_path / "quantumkinf"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "quantumkinf/base", folder / "base", ignore=ignore)
    (folder / "__init__.py").touch()
    (folder / "loop.py").write_text(LOOP)
    (folder / "between.py").write_text("from quantumkinf.helper import scaled")
    (folder / "helper.py").write_text(HELPER.format(2))
    return folder


def run(package, first="", **variables):
    environment = os.environ | {"PYTHONPATH": "", "NUMBA_CACHE_DIR": ""} | variables
    command = [sys.executable, "-B", "-c", SCRIPT.format(first)]
    return subprocess.check_output(command, env=environment, cwd=package.parent, text=True).strip()


def test_code_is_cached_until_a_source_changes_or_the_cache_is_damaged(package):
    assert run(package) == "3.0 compiled"
    (package / "unrelated.py").write_text("X = 1")
    assert run(package, "assert loop.for_work(1, 100) is loop.dispatcher") == "3.0 cached"
    (package / "helper.py").write_text(HELPER.format(50))
    assert run(package) == "51.0 compiled"
    (file,) = package.glob("__pycache__/*.nbc")
    content = bytearray(file.read_bytes())
    content[len(content) // 4] ^= 1
    file.write_bytes(content)
    assert run(package) == "51.0 compiled"
    file.write_bytes(file.read_bytes()[:20])
    assert run(package) == "51.0 compiled"


def test_code_imported_before_an_edit_is_not_cached_as_the_edited_code(package):
    edit = f"open('quantumkinf/helper.py', 'w').write({HELPER.format(50)!r})"
    assert run(package, edit) == "3.0 compiled"
    assert not list(package.glob("__pycache__/*.nbc"))


@pytest.mark.parametrize(("home", "files"), [("home", 1), ("quantumkinf/__pycache__", 0)])
def test_a_read_only_installation_caches_in_the_home_folder_or_not_at_all(package, home, files):
    (package / "__pycache__").touch()  # Unlike permissions, a file in the way stops root too.
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(package.parent / home))
    assert run(package, **places) == "3.0 compiled"
    assert len(list(package.parent.rglob("*.nbc"))) == files


def test_a_closure_over_a_users_function_follows_its_globals():
    def loop_over(step):
        return compiled(lambda x: step(x) + 1, "loop")

    for factor in (2, 3):
        namespace = {"FACTOR": factor}
        exec("def step(x): return FACTOR * x", namespace)
        assert loop_over(jitable(namespace["step"]))(1) == factor + 1


def test_compiled_code_can_call_compiled_code():
    inner = compiled(lambda x: 2 * x, "inner")
    assert compiled(lambda x: inner(x) + 1, "outer")(3) == 7


def test_a_function_runs_as_python_until_the_work_would_have_paid_for_compiling(caplog):
    double, compiles = compiled(lambda x: 2 * x, "double"), []
    with on_compile(lambda: compiles.append(1)):
        assert [double.for_work(1, compile_seconds=4)(3) for _ in range(3)] == [6, 6, 6]
    assert not compiles
    with caplog.at_level(logging.WARNING):
        assert [double.for_work(work, compile_seconds=4)(3) for work in (1, 0)] == [6, 6]
    assert double.dispatcher.overloads
    assert caplog.text.count("compiling double") == 1


def test_the_work_of_earlier_processes_counts_towards_compiling(package):
    script = "print(loop.for_work(3, compile_seconds=5) is loop.py_func); sys.exit()"
    assert [run(package, script) for _ in range(2)] == ["True", "False"]


def test_functions_that_are_optimised_alone_are_linked_into_the_cached_code(package):
    (package / "between.py").write_text(BETWEEN)
    assert [run(package) for _ in range(2)] == ["5.0 compiled", "5.0 cached"]


def test_the_search_for_imports_finds_all_that_a_parser_does():
    for path in [*ROOT.glob("quantumkinf/**/*.py"), *ROOT.glob("bandits/**/*.py")]:
        modules = []
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                modules += [node.module, *(f"{node.module}.{name.name}" for name in node.names)]
            elif isinstance(node, ast.Import):
                modules += [name.name for name in node.names]
        parsed = set(map(jit.source_file, modules)) - {None}
        assert parsed <= set(jit._imported_files(path)), path


UNLOCKED = """
import numpy as np
from quantumkinf.base.jit import compiled, jitable_alone
@jitable_alone
def pair(x): return x + 1, x
def _total(x):
    for _ in range(1000):
        x, earlier = pair(x)
    return x + earlier
total = compiled(_total, single_threaded=True)
"""
IN_THREADS = """
import numpy as np
from concurrent.futures import ThreadPoolExecutor
from numba.core.runtime import rtsys
from quantumkinf.unlocked import total
shared = total(np.zeros(3))
with ThreadPoolExecutor(4) as pool:
    assert {x.sum() for x in pool.map(total, [shared] * 200)} == {3 * (2 * 1999 + 1999)}
del shared
counts = rtsys.get_allocation_stats()
assert counts.alloc == counts.free > 200_000
"""


def test_unlocked_reference_counts_free_every_array_even_when_threads_call_at_once(package):
    (package / "unlocked.py").write_text(UNLOCKED)
    for _ in "compiled", "cached":
        assert run(package, IN_THREADS, NUMBA_NRT_STATS="1").startswith("3.0")


def test_the_copies_of_callees_have_no_names_that_other_code_could_be_linked_to(package):
    (package / "unlocked.py").write_text(UNLOCKED)
    script = """
import numpy as np
from quantumkinf.unlocked import total
total(np.zeros(3))
(result,) = total.dispatcher.overloads.values()
named = [f.name for f in result.library.get_defined_functions() if f.linkage.name != "private"]
assert named and all("_total" in name for name in named), named
"""
    assert run(package, script) == "3.0 compiled"
