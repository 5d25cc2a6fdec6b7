import subprocess
import sys

import quantumkinf as qk


def test_the_core_loads_nothing_heavy():
    script = (
        "import sys, quantumkinf as qk\n"
        "qk.d_inf([0.6, 0.8], [[1, 0], [0, 0]], 0.9)\n"
        "print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    heavy = {"cvxpy", "qutip", "sympy", "hypothesis", "xarray", "matplotlib", "numba", "scipy"}
    assert "quantumkinf.solver.newton" in loaded
    assert not loaded & (heavy | {"logging", "tempfile", "quantumkinf.collapse"})


def test_every_public_name_can_be_loaded():
    assert all(hasattr(qk, name) for name in qk.__all__)
    assert not hasattr(qk, "k_sup")
