import json
import tomllib
from importlib.resources import files
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import topohub

from bandits import qdn
from bandits.qdn import graphs
from quantumkinf.base.errors import InputError, LimitError

EXAMPLE = Path(__file__).parents[2] / "examples" / "routing.toml"
FILES = Path(__file__).parents[1] / "data" / "files"
LINE = """
[network]
source = "A"
target = "C"
probability = 0.5
qubits = 4
links = [{ between = ["A", "B"] }, { between = ["B", "C"] }]
"""
ON_GRAPH = '[network]\nsource = "Zoë"\ntarget = "Bob"\nqubits = 2\n'
WRITERS = {
    "net.graphml": nx.write_graphml,
    "net.gml": nx.write_gml,
    "net.json": lambda graph, path: dump(nx.node_link_data(graph, edges="edges"), path),
    "old.JSON": lambda graph, path: dump(nx.node_link_data(graph, edges="links"), path),
}


def dump(content, path):
    path.write_text(json.dumps(content))


def scenario_from(folder, text):
    (folder / "mine.toml").write_text(text, encoding="utf-8")
    return qdn.load_scenario(folder / "mine.toml")


def triangle():
    graph = nx.Graph()
    graph.add_node("Den Haag", qubits=3, swap=0.5)
    nx.add_path(graph, ["Zoë", "Den Haag", "Bob"], length=15.0)
    graph.add_edge("Zoë", "Bob", length=100.0)
    return graph


def test_the_example_means_what_it_says():
    scenario = qdn.load_scenario(EXAMPLE)
    network = scenario.network
    assert (scenario.name, scenario.horizon) == ("routing", 3000)
    assert scenario.attacker == qdn.MostUsed(50)
    assert [(start, end, law.tolist()) for start, end, law in scenario.phases()] == [
        (0, 1500, [0.7, 0.3]),
        (1500, 3000, [0.2, 0.8]),
    ]
    north = network.paths.index(("Alice", "North", "Bob"))
    attempt = 5e-4 * 10 ** (-0.02 * np.array([22, 27]))
    expected = 0.98 * np.prod(1 - (1 - attempt) ** (4000 * np.array([2, 3])))
    assert network.best_success[0, north] == pytest.approx(expected)


def test_json_and_windows_files_give_the_same_scenario(tmp_path):
    text = EXAMPLE.read_text()
    dump(tomllib.loads(text), tmp_path / "a.json")
    (tmp_path / "b.TOML").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    (tmp_path / "c.toml").write_text(text.replace("4000", "4e3").replace("= 22", "= 22.0"))
    expected = qdn.load_scenario(EXAMPLE).network.factors
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(qdn.load_scenario(path).network.factors, expected)


def test_a_markov_attacker_and_its_changes(tmp_path):
    text = LINE + '[attacker]\nkind = "markov"\ntransitions = [[1]]\n'
    scenario = scenario_from(tmp_path, text + "[[changes]]\nslot = 9\ntransitions = [[1.0]]")
    assert list(scenario.attacker.matrices) == [0, 9]
    assert scenario_from(tmp_path, 'attacker = "adaptive"' + LINE).attacker == qdn.Adaptive()


@pytest.mark.parametrize("name", WRITERS)
def test_every_graph_format_gives_the_same_network(tmp_path, name):
    WRITERS[name](triangle(), tmp_path / name)
    network = scenario_from(tmp_path, f'{ON_GRAPH}file = "{name}"').network
    assert network.paths == [("Zoë", "Den Haag", "Bob"), ("Zoë", "Bob")]
    near = 10**-0.3
    expected = [0.5 * near * (1 - (1 - near) ** 2), 1 - 0.99**2]
    np.testing.assert_allclose(network.best_success[0], expected)


def test_a_scenario_amends_its_graph(tmp_path):
    nx.write_gml(triangle(), tmp_path / "net.gml")
    amended = 'file = "net.gml"\nlinks = [{ between = ["Bob", "Zoë"], probability = 1 }]'
    network = scenario_from(tmp_path, ON_GRAPH + amended).network
    assert (network.paths[0], network.best_success[0, 0]) == (("Zoë", "Bob"), 1)
    with pytest.raises(InputError, match="did you mean 'Bob'"):
        scenario_from(tmp_path, ON_GRAPH + amended.replace("Bob", "Bobb"))


def test_graphml_defaults_apply(tmp_path):
    graph = triangle()
    graph.graph["edge_default"] = {"length": 7.0}
    graph.add_edge("Bob", "Eve")
    nx.write_graphml(graph, tmp_path / "net.graphml")
    assert qdn.load_graph(tmp_path / "net.graphml").edges["Bob", "Eve"]["length"] == 7


@pytest.mark.parametrize("name", WRITERS)
def test_numbers_written_as_text_are_numbers(tmp_path, name):
    graph = nx.Graph([("a", "b", {"probability": "0.25", "channels": "2"})])
    WRITERS[name](graph, tmp_path / name)
    network = qdn.Network(qdn.load_graph(tmp_path / name), "a", "b")
    assert network.best_success.item() == pytest.approx(1 - 0.75**2)


@pytest.mark.parametrize("name", ["net.graphml", "net.json"])
def test_a_link_to_an_undeclared_node_is_refused(tmp_path, name):
    WRITERS[name](triangle(), path := tmp_path / name)
    path.write_bytes(path.read_bytes().replace(b"Den Haag", b"The Hague", 1))
    with pytest.raises(InputError, match="'Den Haag', which is not among the nodes"):
        qdn.load_graph(path)


def test_both_directions_of_a_link_are_one_link_if_they_agree():
    directed = triangle().to_directed()
    assert qdn.load_graph(nx.node_link_data(directed, edges="edges")).number_of_edges() == 3
    directed.edges["Bob", "Zoë"]["length"] = 1
    with pytest.raises(InputError, match="two directions"):
        qdn.load_graph(nx.node_link_data(directed, edges="edges"))


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("kept", [0, 0.6])
def test_a_cut_graph_file_is_refused(tmp_path, name, kept):
    path = tmp_path / name
    WRITERS[name](triangle(), path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=f"{name}: not valid"):
        qdn.load_graph(path)


def test_too_large_a_graph_file_is_refused(tmp_path):
    (tmp_path / "net.gml").write_bytes(b" " * (graphs.MAX_GRAPH_BYTES + 1))
    with pytest.raises(LimitError):
        qdn.load_graph(tmp_path / "net.gml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "network: this is required"),
        ("horizn = 5" + LINE, "did you mean 'horizon'"),
        ("horizon = 2.5" + LINE, "horizon: expected a valid integer"),
        (LINE.replace("0.5", "50"), "probability of link 'A' to 'B' must be a number from 0 to 1"),
        (LINE.replace("0.5", "nan"), "finite"),
        (LINE.replace('target = "C"', 'target = "c"'), "did you mean 'C'"),
        (LINE.replace('source = "A"', ""), "give the source"),
        (LINE.replace('["B", "C"]', '["B", "A"]'), "listed twice"),
        (LINE.replace('["B", "C"]', '["b ", "C"]'), "spelt in two ways"),
        (LINE + "horizon = 5", "unknown key 'horizon'"),
        (LINE + "nodes.D.qubits = 3", "no node 'D'"),
        (LINE + 'file = "lost.gml"', r"lost\.gml: no such file"),
        ('attacker = "markov"' + LINE, "needs transitions"),
        (LINE + '[attacker]\nkind = "adaptive"\nwindow = 3', "has the key 'window'"),
        (LINE + "[[changes]]\nslot = 3", "needs states or transitions"),
        (LINE + "[[changes]]\nslot = 3\ntransitions = [[1]]", "only the kind"),
        ('attacker = "periodic"' + LINE, "needs targets"),
        (LINE + '[attacker]\nkind = "periodic"\ntargets = [{}]', "either a link or a node"),
        (LINE.replace("0.5", "{ 10 = 0.5 }"), "needs a value for slot 0"),
        ("format_version = 2" + LINE, "format_version"),
    ],
)
def test_bad_scenario_files_name_the_file_and_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"mine\.toml: .*{message}"):
        scenario_from(tmp_path, text)


def test_an_unknown_scenario_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'all-busy'"):
        qdn.load_scenario("ALL_BUSY")


@pytest.mark.parametrize(
    ("name", "success"),
    [
        ("exponent", 1 - (1 - 1e-5) ** 4000),
        ("default-all", 0.5),
        ("number-labels", 0.9),
        ("same-key", 1 - (1 - 10**-0.1) * (1 - 10**-1)),
        ("parallel", 0.75),
        ("coordinates", 10 ** (-0.02 * 6371 * np.radians(0.2))),
        ("repeated-label", 0.125),
        ("sequence", 10**-0.2),
    ],
)
def test_graph_files_as_other_programs_write_them(name, success):
    network = qdn.load_scenario(FILES / f"{name}.toml").network
    assert network.best_success.item() == pytest.approx(success)


def graph_from(folder, name, text):
    (folder / name).write_text(text, encoding="utf-8")
    return qdn.load_graph(folder / name)


def test_a_repeated_label_is_never_mistaken_for_an_id(tmp_path):
    nodes = "".join(f"node [ id {id} label {label} ]" for id, label in enumerate([1, 2, 2]))
    graph = graph_from(tmp_path, "a.gml", f"graph [ {nodes} edge [ source 0 target 2 ] ]")
    assert list(graph) == ["1", "id 1", "id 2"]
    with pytest.raises(InputError, match=r"the label of \['id 1', 'id 2'\]"):
        qdn.Network(graph, "1", 2)


@pytest.mark.parametrize("name", WRITERS)
def test_parallel_fibres_in_every_format(tmp_path, name):
    graph = nx.MultiGraph([("a", "b", {"length": 5.0}), ("b", "a", {"length": 50.0})])
    WRITERS[name](graph, tmp_path / name)
    assert qdn.load_graph(tmp_path / name).edges["a", "b"] == {
        "fibres": [{"length": 5}, {"length": 50}]
    }


def test_sndlib_with_lengths_from_coordinates(tmp_path):
    text = """<network xmlns="http://sndlib.zib.de/network" version="1.0"><networkStructure>
      <nodes coordinatesType="geographical">
        <node id="A"><coordinates><x>0</x><y>60</y></coordinates></node>
        <node id="B"><coordinates><x>180</x><y>60</y></coordinates></node>
      </nodes>
      <links><link id="L"><source>A</source><target> B </target></link></links>
    </networkStructure></network>"""
    network = qdn.Network(graph_from(tmp_path, "a.xml", text), "A", "B", channels=1, loss=0.001)
    over_the_pole = 6371 * np.pi / 3
    assert network.best_success.item() == pytest.approx(10 ** (-over_the_pole / 1e4))
    on_screen = graph_from(tmp_path, "a.xml", text.replace("geographical", "pixel"))
    with pytest.raises(InputError, match="node 'A' has no latitude and longitude"):
        qdn.Network(on_screen, "A", "B", channels=1)


def test_coordinates_do_not_hide_a_length_under_another_name():
    graph = qdn.load_graph(FILES / "coordinates.gml")
    graph.edges["A", "B"]["Distance"] = 50
    with pytest.raises(InputError, match=r"only \['Distance'\]: set length_key"):
        qdn.Network(graph, "A", "B", channels=1)


def test_sequence_joins_the_two_channels_of_a_bsm_node():
    routers = [{"name": name, "type": "QuantumRouter", "memo_size": 3} for name in "AB"]
    channels = [
        {"source": "A", "destination": "M", "distance": 4000, "attenuation": 0.0002},
        {"source": "B", "destination": "M", "distance": 6000, "attenuation": 0.0003},
    ]
    nodes = [*routers, {"name": "M", "type": "BSMNode"}]
    network = qdn.Network(qdn.load_graph({"nodes": nodes, "qchannels": channels}), "A", "B")
    assert network.best_success.item() == pytest.approx(1 - (1 - 10**-0.26) ** 3)


def test_the_keys_for_drift_fidelity_and_targets(tmp_path):
    text = LINE.replace("0.5", "{ 0 = 0.5, 100 = 0.1 }\nfidelity = 0.9\nmin_fidelity = 0.8")
    text += 'disjoint = "nodes"\n[attacker]\nkind = "periodic"\ndurations = [1, 2, 3, 4]\n'
    scenario = scenario_from(
        tmp_path, text + 'targets = [0, { link = ["A", "B"] }, [{ node = "B" }, 0], []]'
    )
    assert scenario.network.best_success_by_period.ravel() == pytest.approx([0.75**2, 0.19**2])
    assert scenario.attacker.targets == [0, qdn.Link("A", "B"), [qdn.Node("B"), 0], []]
    watcher = scenario_from(tmp_path, LINE + '[attacker]\nkind = "most-used"\non = "links"')
    assert watcher.attacker == qdn.MostUsed(on="links")


def test_a_route_runs_on_the_topology_zoo():
    """Every tenth network; `benchmarks.qdn_zoo` takes them all."""
    names = sorted(file.name[:-5] for file in (files("topohub") / "data" / "topozoo").iterdir())
    for name in names[::10]:
        content = topohub.get(f"topozoo/{name}")
        graph = qdn.load_graph(content)
        assert len(graph) == len(content["nodes"])
        first, *_, last = graph
        network = qdn.Network(graph, first, last, length_key="dist", loss=1e-3, qubits=4)
        results = qdn.simulate(qdn.Scenario(network, horizon=20), "even-exp3", runs=1, points=1)
        assert results.reward.item() > 0
