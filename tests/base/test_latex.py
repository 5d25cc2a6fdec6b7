import shutil
import string
import subprocess
from math import log

import numpy as np
import pytest

import quantumkinf as qk

RHO, BEST, UP = [[0.5, 0.45], [0.45, 0.5]], np.diag([0.95, 0.05]), np.diag([1, 0])
#: kl(0.5, 0.95), in bits.
K_INF_BITS = -np.log2(4 * 0.95 * 0.05) / 2
COUNTS = {"A": {"Z": [950, 50]}, "B": {"Z": [500, 500]}}


def test_a_table_has_its_constants_and_names_stay_text():
    lines = qk.regret_constants({r"[a_1] & \b": RHO, "1e5": BEST}, UP).to_latex().splitlines()
    assert lines[4].startswith(r"{[}a\_1] \& $\backslash$b & $0.5$ & $0.45$ & $0.830366$ &")
    assert lines[5].startswith("1e5 & ")
    assert lines[7] == r"\multicolumn{7}{l}{single-copy constant (per $\ln T$): $0.541930$} \\"


def test_bits_rescale_divergences_and_constants_and_nothing_else():
    found = qk.regret_constants([RHO, BEST], UP)
    nats, bits = found.to_table(), found.to_table("bits")
    assert bits.k_inf[0] == pytest.approx(K_INF_BITS)
    assert bits.d_inf[0] == pytest.approx(nats.d_inf[0] / log(2))
    assert bits.drop(columns=["k_inf", "d_inf"]).equals(nats.drop(columns=["k_inf", "d_inf"]))
    assert rf"(per $\log_2 T$): ${0.45 / K_INF_BITS:.6f}$" in found.to_latex("bits")
    assert found.arms[0].k_inf == pytest.approx(K_INF_BITS * log(2))


def test_intervals_and_stacks_are_rescaled_too():
    estimate = qk.estimate_constants(COUNTS, UP)
    assert estimate.to_table("bits").k_inf_low[1] == pytest.approx(
        estimate.arms[1].k_inf_interval.low / log(2)
    )
    stack = qk.k_inf(RHO, UP, np.full(30, 0.95))
    np.testing.assert_allclose(stack.to_table("bits")[["value", "lower", "upper"]], K_INF_BITS)
    assert stack.to_latex("bits", 3).count("$1.20$ & $1.19$ & $1.20$") == 30


def test_refusals():
    with pytest.raises(qk.InputError, match='"nats" or "bits"'):
        qk.k_inf(RHO, UP, 0.95).to_latex("bans")
    with pytest.raises(qk.InputError, match="no divergence"):
        qk.fit_state(COUNTS["A"]).to_table("bits")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no LaTeX")
def test_the_tables_compile_with_no_package(tmp_path):
    arms = {string.punctuation: RHO, "*ρ₁ ≥ |Φ⁺⟩ é": BEST, "[\\end{tabular}\n%": np.eye(2) / 2}
    results = qk.regret_constants(arms, UP), qk.estimate_constants(COUNTS, UP)
    tables = [each.to_latex("bits") for each in (*results, qk.k_inf(RHO, UP, [0.5 + 1e-6, 1]))]
    parts = r"\documentclass{article}\begin{document}", *tables, r"\end{document}"
    (tmp_path / "tables.tex").write_text("\n\n".join(parts), "utf-8")
    command = "pdflatex", "-halt-on-error", "-interaction=nonstopmode", "tables.tex"
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stdout.decode(errors="replace")
