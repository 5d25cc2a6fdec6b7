"""A fingerprint changes when what would be computed does, and so neither cache goes stale."""

import os
import subprocess
import sys

import pytest

from bandits.experiments.fingerprint import fingerprint
from tests.experiments.toy import ROOT

POLICY = """
import numpy as np
RATE = 0.1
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


def test_the_policies_loops_come_from_the_cache_in_a_new_process():
    script = """
from bandits import spectral
from quantumkinf.base.jit import on_compile
with on_compile(lambda: print("compiling")):
    spectral.simulate([[1, 0], [0, 1]], [[1, 0], [0, 2]], spectral.POLICIES, 9)
"""
    exec(script, {})
    assert printed("-c", script) == ""
