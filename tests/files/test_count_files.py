import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from quantumkinf import Counts, InputError, estimate_constants, fit_state
from quantumkinf.files import load_instance, read_counts, read_observable, read_states
from tests.counts.plain import BELL, KETS, projector, white, words

BELL_SUM = "(II + XX - YY + ZZ)/4"
VALUES = [[5, 7, 0, 2], [9, 0, 4, 0]]
LONG = "XZ,00,5\nXZ,01,7\nXZ,11,2\nZZ,00,9\nZZ,10,4\n"
PAULI_FORMS = {
    "plain.json": '{"XZ": {"00": 5, "01": 7, "11": 2}, "ZZ": {"10": 4, "00": 9}}',
    "lists.json": '{"XZ": [5, 7, 0, 2], "ZZ": [9, 0, 4, 0]}',
    "wrapped.json": '{"counts": {"XZ": [5, 7, 0, 2], "ZZ": [9, 0, 4, 0]}, "shots": [14, 13]}',
    "records.json": '[{"basis": "XZ", "counts": {"00": 5, "01": 7, "11": 2}},'
    ' {"basis": "ZZ", "counts": {"10": 4, "00": 9}}]',
    "tomography.json": '[{"counts": {"00": 5, "01": 7, "11": 2}, "metadata": {"m_idx": [0, 1]}},'
    ' {"counts": {"10": 4, "00": 9}, "metadata": {"m_idx": [0, 0]}}]',
    "plain.toml": "XZ = {00 = 5, 01 = 7, 11 = 2}\nZZ = {10 = 4, 00 = 9}",
    "long.csv": "setting,outcome,count\n" + LONG,
    "bare.csv": LONG,
    "two-headers.csv": "Details,,Values\nsetting,outcome,count\n" + LONG,
    "titled.csv": "Run 7, Monday\n\nBasis,Bitstring,Shots\n" + LONG + "Total,,27\n",
    "merged.csv": "setting;outcome;n\nXZ;0;5\n;1;7\n;11;2\nZZ;0;9\n;10;4\n",
    "qubits.tsv": "q1\tq2\toutcome\tcounts\nX\tZ\t0\t5\nX\tZ\t1\t7\nX\tZ\t3\t2\n"
    "Z\tZ\t0\t9\nZ\tZ\t2\t4\n",
    "wide.csv": ",00,01,10,11\nXZ,5,7,0,2\nZZ,9,0,4,0\n",
    "bare-wide.txt": "XZ 5 7 0 2\nZZ 9 0 4 0\n",
    "signs.csv": "setting,++,+-,-+,--,total\nXZ,5,7,0,2,14\nZZ,9,0,4,0,13\n",
    "shares.csv": "setting,00,01,10,11,shots\nXZ,.357,.5,0,.143,14\nZZ,.692,0,.308,0,13\n",
    "columns.csv": ",XZ,ZZ\n00,5,9\n01,7,0\n10,0,4\n11,2,0\n",
}
PHOTON_FORMS = {
    "photons.json": '{"HH": 50, "HD": 26, "RH": 24, "RD": 31}',
    "list.csv": "HH,50\nHD,26\nRH,24\nRD,31\n",
    "headed.csv": "Pol,CC\nHH,50\nHD,26\nRH,24\nRD,31\n",
    "apart.csv": "A,B,singles,Coincidences\nH,H,900,50\nH,D,910,26\nR,H,905,24\nR,D,899,31\n",
    "grid.csv": ",H,D\nH,50,26\nR,24,31\n",
    "row.csv": "HH,HD,RH,RD\n50,26,24,31\n",
}


def read(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    return read_counts(tmp_path / name)


@pytest.mark.parametrize("name", PAULI_FORMS)
def test_forms_of_pauli_counts(tmp_path, name):
    (counts,) = read(tmp_path, name, PAULI_FORMS[name]).values()
    assert (counts.names, counts.values.tolist()) == (("XZ", "ZZ"), VALUES)


@pytest.mark.parametrize("name", PHOTON_FORMS)
def test_forms_of_photon_counts(tmp_path, name):
    (counts,) = read(tmp_path, name, PHOTON_FORMS[name]).values()
    assert (counts.names, counts.shots.tolist()) == (("HH", "HD", "RH", "RD"), [50, 26, 24, 31])


def test_several_sources_in_one_file(tmp_path):
    document = '{"A": {"Z": {"0": 9}}, "D": {"Z": {"1": 4}}}'
    table = "source,setting,outcome,count\nA,Z,0,9\nD,Z,1,4\n"
    for name, text in ("runs.json", document), ("runs.csv", table):
        found = {key: c.values.tolist() for key, c in read(tmp_path, name, text).items()}
        assert found == {"runs/A": [[9, 0]], "runs/D": [[0, 4]]}
        assert list(read_counts(f"{tmp_path / name}:D")) == ["D"]


def test_each_sheet_of_a_workbook_is_a_source(tmp_path):
    rows = [(s, int(outcome), int(n)) for s, outcome, n in (row.split(",") for row in LONG.split())]
    with pd.ExcelWriter(path := tmp_path / "runs.xlsx") as book:
        pd.DataFrame(rows, columns=["basis", "bits", "counts"]).to_excel(book, sheet_name="long")
        pd.DataFrame(VALUES, ["XZ", "ZZ"], [0, 1, 10, 11]).to_excel(book, sheet_name="wide")
    found = {name: counts.values.tolist() for name, counts in read_counts(path).items()}
    assert found == {"runs/long": VALUES, "runs/wide": VALUES}


def test_times_are_exposures_and_other_corrections_are_named(tmp_path):
    text = "projector,time (s),counts,accidentals\nH,1,90,2\nV,2,20,4\n"
    found = estimate_constants(read(tmp_path, "a.csv", text), np.diag([1, 0]))
    assert found.best_mean == pytest.approx(0.9)
    assert "'accidentals' of its file is not applied" in str(found)


def kwiat_rows(rho, detectors):
    """Expected counts in the layout of tomo_input, with times of 1 and 2."""
    pairs = {"H": "HV", "D": "DA", "R": "RL"}
    for place, (a, b) in enumerate(words("HDR" if detectors == 2 else "HVDR", 2)):
        seen = [x + y for x in pairs[a] for y in pairs[b]] if detectors == 2 else [a + b]
        time = 1 + place % 2
        counts = [1000 * time * np.vdot(projector(name), rho).real for name in seen]
        yield [time, *[9999] * 2 * detectors, *counts, *KETS[a], *KETS[b]]


@pytest.mark.parametrize("detectors", [1, 2])
def test_kwiats_text_and_the_same_table_as_csv(tmp_path, detectors):
    rho = white(projector([1, 0.3j, -0.2, 0.8 + 0.4j]), 0.9)
    rows = [",".join(f"{complex(x):.9g}" for x in row) for row in kwiat_rows(rho, detectors)]
    listed = "tomo_input = np.array([\n" + ",\n".join(f"[{row}]" for row in rows) + "])\n"
    for name, text in ("data.txt", listed), ("table.csv", "\n".join(rows)):
        (counts,) = read(tmp_path, name, text).values()
        assert np.allclose(fit_state(counts).state, rho, atol=1e-4)
    (tmp_path / "conf.txt").write_text("conf['Window'] = [5]\n")
    assert "accidental" in read_counts(tmp_path / "data.txt")["data"].notes[0]
    (tmp_path / "conf.txt").write_text("conf['Crosstalk'] = [[0.9,0.1],[0.1,0.9]]\n")
    with pytest.raises(InputError, match="crosstalk correction is not applied"):
        read_counts(tmp_path / "data.txt")


def test_kwiats_json_with_efficiencies(tmp_path):
    data = [
        {"basis": ["H"], "integration_time": 2, "counts": [180], "detectors_used": [0]},
        {"basis": ["V"], "integration_time": 1, "counts": [5], "detectors_used": [1]},
    ]
    states = {"H": [2, 0], "V": [0, "1j"]}
    text = json.dumps({"measurement_states": states, "data": data, "relative_efficiency": [1, 0.5]})
    assert read(tmp_path, "k.json", text)["k"].mean(np.diag([1, 0])) == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{"00": 480, "11": 520}', "setting, but it is not named"),
        ("a.csv", "00,480\n01,0\n10,0\n11,520\n", "setting, but it is not named"),
        ("a.csv", "outcome,count\n0,480\n1,520\n", "setting, but it is not named"),
        ("a.json", '{"X": {"0": 0.4, "1": 0.6}}', "probabilities"),
        ("a.csv", "setting,outcome,probability\nX,0,0.4\nX,1,0.6\n", "probabilities"),
        ("a.csv", ",X,Z\n0,0.4,0.5\n1,0.6,0.5\n", "probabilities"),
        ("a.csv", "H,0.9\nV,0.1\nD,0.5\nR,0.5\n", "probabilities"),
        ("a.csv", "setting,00,01,1O,11\nXX,5,6,7,8\n", "'1O' is not an outcome"),
        ("a.csv", "setting,0,1\nX,40.5,59.5\n", "percentages"),
        ("a.csv", "setting,0,1,shots\nX,40,50,100\n", "not to its 100 shots"),
        ("a.csv", "setting;0;1\nX;1.204;796\n", "decimals or thousands"),
        ("a.csv", "setting,outcome,count\nX,0,5\nX,0,6\n", "appears twice"),
        ("a.json", '{"X": {"0": 5}, "X": {"0": 6}}', "appears twice"),
        ("a.csv", "setting,outcome,count\nX,0,5\nX,1,\n", "line 3: column 3 is empty"),
        ("a.csv", "setting,outcome,count\nX,0,5\nX,1,-2\n", "negative"),
        ("a.csv", "setting,outcome,count\nX,0,5\nXX,11,2\n", "differ in length"),
        ("a.json", '{"counts": {"Z": [5, 1]}, "readuot": 1}', "did you mean 'readout'"),
        ("a.txt", "tomo_input=[[1,0,print(1),1,0]]", "not a number"),
        ("a.txt", "conf['NQubits'] = 2", "no tomo_input"),
    ],
)
def test_faulty_counts_are_refused_even_with_repair(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message) as error:
        read_states(tmp_path / name, repair=True)
    assert name in str(error.value)


def test_counts_are_neither_a_ket_nor_an_effect(tmp_path):
    (path := tmp_path / "a.csv").write_text("HH,500\nHV,0\nVH,0\nVV,500\n")
    with pytest.raises(InputError, match="do not determine a state"):
        read_states(path, repair=True)
    with pytest.raises(InputError, match="holds counts"):
        read_observable(path)


def test_an_instance_keeps_the_counts_beside_their_fit():
    path = Path(__file__).parents[2] / "examples/counts/alice.json"
    instance = load_instance(path, effect=BELL_SUM)
    counts = Counts(json.loads(path.read_text()))
    assert np.array_equal(instance.measured["alice"].values, counts.values)
    assert np.allclose(instance.arms["alice"], fit_state(counts).state, atol=1e-4)
    assert "maximum-likelihood fit" in str(instance.adjustments[0])
    assert isinstance(load_instance(path, effect=BELL_SUM, fit=False).arms["alice"], Counts)


def test_standard_errors_go_with_their_column_of_means(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "word,mean,std_err,raw_mean,raw_error\nZ,.9,.02,.8,.01\n"
    )
    for location, expected in (path, 0.02), (f"{path}:raw_mean", 0.01):
        (means,) = load_instance(location, effect="Z").measured.values()
        assert means.errors["Z"] == expected


@pytest.mark.skipif("QUANTUMKINF_LAB_DATA" not in os.environ, reason="needs published data")
def test_published_photon_counts_and_means():
    # The figures come from a separate Poisson fit, and from least squares on the same files.
    folder = Path(os.environ["QUANTUMKINF_LAB_DATA"])
    (twin,) = read_counts(folder / "twin-photons/counts.csv").values()
    fit = fit_state(twin)
    assert fit.log_likelihood == pytest.approx(-72694.34059, abs=1e-4)
    assert (round(fit.check.deviance, 1), fit.check.passed) == (15.9, True)
    assert np.vdot(BELL, fit.state).real == pytest.approx(0.995941, abs=2e-6)
    assert twin.mean(BELL) == pytest.approx(0.996341, abs=1e-6)

    kwiat = estimate_constants(
        read_counts(folder / "kwiat-photons/bell_psi_data.txt"), projector([0, 1, 1, 0])
    )
    assert (round(kwiat.arms[0].check.deviance), kwiat.arms[0].check.passed) == (446, False)
    assert kwiat.best_mean == pytest.approx(0.80, abs=0.02)

    rigetti = load_instance(
        folder / "rigetti-bell/bell-state-tomography.csv", effect=BELL_SUM, fit=False
    )
    (arm,) = estimate_constants(rigetti.sources, BELL).arms
    assert (arm.mean, np.ptp(arm.mean_interval) / 3.92) == pytest.approx((0.9935, 0.0022), abs=2e-4)
