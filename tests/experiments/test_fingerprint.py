"""A fingerprint changes when what would be computed does, and so neither cache goes stale."""

import importlib
import os
import shutil
import subprocess
import sys

import pytest
from scipy import stats

from bandits.experiments.fingerprint import fingerprint
from tests.experiments.toy import ROOT

K_INF = "quantumkinf/solver/classical.py"
POLICY = """
import dataclasses, functools, numba, numpy as np, scipy.special
RATE = 0.1
wrapped = np.frompyfunc(lambda x: x + 11, 1, 1)
Settings = dataclasses.make_dataclass("Settings", [("width", int, 21)])
remembered = functools.cache(lambda x: x + 31)
fast = numba.njit(lambda x: x + 41)
vectorised = np.vectorize(lambda x: x + 51)
def helper(x, power=2):
    return RATE * x**power
class Base:
    def update(self): return 1
class Policy(Base):
    options = {"a", "b"}
    table = np.zeros(3)
    @property
    def bonus(self): return np.sqrt(4)
    @staticmethod
    def scale(): return 5
    def extras(self): return wrapped, Settings, remembered, fast, vectorised, scipy.special.xlogy
    def select(self): return [helper(x) for x in self.table]
"""


def policy_in(source):
    namespace = {"__name__": "notebook"}
    exec(source, namespace)
    return namespace["Policy"]


def printed(*arguments, cwd=ROOT, **variables):
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, env=environment, cwd=cwd, text=True).strip()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("0.1", "0.2"),
        ("power=2", "power=3"),
        ("RATE * x", "RATE + x"),
        ("return 1", "return 2"),
        ('"b"', '"c"'),
        ("zeros", "ones"),
        ("sqrt", "log"),
        ("return 5", "return 6"),
        *((str(number), "0") for number in (11, 21, 31, 41, 51)),
    ],
)
def test_any_edit_that_a_policy_reaches_is_noticed(old, new):
    assert fingerprint(policy_in(POLICY.replace(old, new))) != fingerprint(policy_in(POLICY))


def test_comments_and_unrelated_code_are_not():
    edited = "# A remark.\nUNUSED = 3\n" + POLICY
    assert fingerprint(policy_in(edited)) == fingerprint(policy_in(POLICY))


def test_a_fingerprint_is_the_same_in_another_process():
    script = f"from {__name__} import *; print(fingerprint(policy_in(POLICY)))"
    assert printed("-c", script, PYTHONHASHSEED="1") == fingerprint(policy_in(POLICY))


def test_a_scipy_distribution_counts_without_the_global_generator_that_it_holds():
    before = fingerprint(stats.beta(1, 2))
    stats.norm.rvs()
    assert fingerprint(stats.beta(1, 2)) == before != fingerprint(stats.beta(1, 3))


def test_using_a_policy_does_not_change_its_fingerprint():
    policy = policy_in(POLICY)
    before = fingerprint(policy)
    for extra in policy().extras()[:-1]:
        extra(1)
    assert fingerprint(policy) == before


def test_an_edit_to_a_module_that_a_policy_imports_while_it_runs_is_noticed(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "laboratory").mkdir()
    (tmp_path / "laboratory/bonus.py").write_text("from . import tuning")
    importlib.invalidate_caches()
    policy = policy_in("def Policy():\n    from laboratory import bonus")
    keys = []
    for source in ["RATE = 1", "RATE = 1  # A remark.", "RATE = 2"]:
        (tmp_path / "laboratory/tuning.py").write_text(source)
        importlib.invalidate_caches()
        keys.append(fingerprint(policy))
    assert keys[0] == keys[1] != keys[2]


def test_an_edit_to_the_core_is_noticed_and_one_to_the_plots_is_not(tmp_path):
    for package in ("quantumkinf", "bandits"):
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("*.nb?"))
    script = "from bandits.experiments.fingerprint import *; print(fingerprint(1))"
    for edited, is_noticed in [("bandits/plots/spectral.py", False), (K_INF, True)]:
        with (tmp_path / edited).open("a") as file:
            file.write("EDITED = True\n")
        assert (printed("-c", script, cwd=tmp_path) != fingerprint(1)) == is_noticed


def test_the_policies_loops_come_from_the_cache_in_a_new_process():
    script = """
from bandits import spectral
from quantumkinf.base.jit import on_compile
with on_compile(lambda: print("compiling")):
    spectral.simulate([[1, 0], [0, 1]], [[1, 0], [0, 2]], spectral.POLICIES, 9)
"""
    exec(script, {})
    assert printed("-c", script) == ""
