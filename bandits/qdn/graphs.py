"""Reading a topology from GraphML, GML, node-link JSON, or the formats of SeQUeNCe and SNDlib.

Each reader gives a list of nodes and a list of links, and one function makes the graph of them.
NetworkX's readers are not used: they read 1e-05 in GML as 1, skip GraphML's defaults, overwrite
links that have the same key, and make up nodes that the file does not declare.
"""

import html
import os
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import networkx as nx

from bandits.qdn.hardware import link_name
from quantumkinf.base.errors import InputError, LimitError
from quantumkinf.files.documents import parse_document, read_text

MAX_GRAPH_BYTES = 16 * 2**20
_FORMATS = {
    ".graphml": "GraphML",
    ".xml": "GraphML or SNDlib XML",
    ".gml": "GML",
    ".json": "node-link or SeQUeNCe JSON",
}
_NAME_KEYS = ("name", "label")
_BLANK = (None, "")
_MALFORMED = (ElementTree.ParseError, ValueError, LookupError, TypeError, AttributeError)
_GML_TOKEN = re.compile(r'"[^"]*"|#[^\n]*|[\[\]]|[^\s\[\]"]+|"')

Attributes = dict[str, Any]


class Edge(NamedTuple):
    source: Hashable
    target: Hashable
    attributes: Attributes
    directed: bool = False


class Listing(NamedTuple):
    """The content of a file: each node's id and attributes, and the edges between those ids."""

    nodes: list[tuple[Hashable, Attributes]]
    edges: list[Edge]


def load_graph(source: str | os.PathLike[str] | Mapping[str, Any]) -> nx.Graph:
    """Read a topology.

    Parameters
    ----------
    source : path or mapping
        A file of GraphML, GML, node-link JSON, SeQUeNCe's JSON or SNDlib's XML, or the content of
        such a JSON file, as `topohub.get` returns it.

    Returns
    -------
    networkx.Graph
        A node goes by its `name` or `label` if no other node has the same, and otherwise by its
        id. Parallel edges become one link, which lists their attributes under "fibres".

    Raises
    ------
    InputError
        If the file is damaged or contradicts itself.

    Examples
    --------
    >>> from bandits import qdn
    >>> nodes = [{"id": 0, "name": "Alice"}, {"id": 1, "name": "Bob"}]
    >>> graph = qdn.load_graph({"nodes": nodes, "edges": [{"source": 0, "target": 1, "length": 5}]})
    >>> graph.edges["Alice", "Bob"]
    {'length': 5}
    """
    if isinstance(source, Mapping):
        place, kind = "the graph", _FORMATS[".json"]
    else:
        source = Path(source).expanduser()
        place, kind = str(source), _format(source)
    try:
        return _graph(_read(source))
    except InputError:
        raise
    except (*_MALFORMED, RecursionError) as error:
        cause = f"missing or unknown {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{place}: not valid {kind}: {cause}") from None


def merge_fibres(graph: nx.Graph) -> nx.Graph:
    """`graph` with each bundle of parallel edges as one link, which lists them under "fibres"."""
    if not graph.is_multigraph():
        return graph
    simple = nx.Graph()
    simple.add_nodes_from(graph.nodes(data=True))
    for one, other in dict.fromkeys(graph.edges()):
        fibres = list(graph[one][other].values())
        simple.add_edges_from([(one, other, fibres[0] if len(fibres) == 1 else {"fibres": fibres})])
    return simple


def _format(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(
            f"{path}: expected a .graphml, .gml or .json file, or SNDlib's .xml format"
        )
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.stat().st_size > MAX_GRAPH_BYTES:
        raise LimitError(f"{path}: a graph file may have {MAX_GRAPH_BYTES >> 20} MiB at most")
    return _FORMATS[path.suffix.lower()]


def _read(source: Path | Mapping[str, Any]) -> Listing:
    if isinstance(source, Path):
        if source.suffix.lower() == ".gml":
            return _from_gml(read_text(source))
        if source.suffix.lower() != ".json":
            root = ElementTree.parse(source).getroot()
            is_sndlib = root.find("{*}networkStructure") is not None
            return _from_sndlib(root) if is_sndlib else _from_graphml(root)
    content = parse_document(source) if isinstance(source, Path) else source
    is_sequence = "qconnections" in content or "qchannels" in content
    return _from_sequence(content) if is_sequence else _from_node_link(content)


def _graph(listing: Listing) -> nx.Graph:
    if not listing.nodes:
        raise ValueError("it has no nodes")
    nodes = _without_repeats(listing.nodes, "the node")
    names = _names(nodes)
    graph = nx.MultiGraph()
    graph.add_nodes_from((names[node], _with_numbers(given)) for node, given in nodes.items())
    directions: dict[tuple[Hashable, Hashable], list[Attributes]] = defaultdict(list)
    for source, target, attributes, directed in listing.edges:
        for end in (source, target):
            if end not in nodes:
                raise ValueError(f"a link ends at {end!r}, which is not among the nodes")
        ends, attributes = (names[source], names[target]), _with_numbers(attributes)
        if directed:
            directions[ends].append(attributes)
        else:
            _add_fibre(graph, ends, attributes)
    while directions:
        ends = next(iter(directions))
        fibres = directions.pop(ends)
        back = directions.pop(ends[::-1], fibres)
        if len(back) != len(fibres) or any(back.count(one) != fibres.count(one) for one in fibres):
            raise ValueError(
                f"the two directions of the {link_name(ends)} differ; make them agree, or keep one"
            )
        for attributes in fibres:
            _add_fibre(graph, ends, attributes)
    return merge_fibres(graph)


def _add_fibre(graph: nx.MultiGraph, ends: tuple[Hashable, Hashable], given: Attributes) -> None:
    graph.edges[*ends, graph.add_edge(*ends)].update(given)


def _names(nodes: Mapping[Hashable, Attributes]) -> dict[Hashable, Hashable]:
    """Each node's name, by its id. Of `name` and `label`, the one that tells more apart is used."""
    labels = max(
        (
            {node: str(given[key]) for node, given in nodes.items() if given.get(key) not in _BLANK}
            for key in _NAME_KEYS
        ),
        key=lambda labels: len(set(labels.values())),
    )
    uses = Counter(labels.values())
    names: dict[Hashable, Hashable] = {}
    for node in nodes:
        if node in labels and uses[labels[node]] == 1:
            names[node] = labels[node]
        else:  # An id that is spelt like a label would be mistaken for it.
            names[node] = f"id {node}" if str(node) in uses else node
    _without_repeats(((str(name), None) for name in names.values()), "the node")
    return names


def _with_numbers(attributes: Mapping[str, Any]) -> Attributes:
    """Some programs write every attribute as text, numbers included."""
    converted = {key: value for key, value in attributes.items() if key not in ("id", "key")}
    for key, value in converted.items():
        if isinstance(value, str) and key not in _NAME_KEYS:
            with suppress(ValueError):
                converted[key] = float(value)
    return converted


def _without_repeats(pairs: Iterable[tuple[Any, Any]], what: str) -> dict[Any, Any]:
    found: dict[Any, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"{what} {key!r} appears twice")
        found[key] = value
    return found


def _from_node_link(content: Mapping[str, Any]) -> Listing:
    def node_id(given: Any) -> Hashable:
        return tuple(map(node_id, given)) if isinstance(given, list) else given

    directed = content.get("directed", False)
    if not isinstance(directed, bool | int):
        raise ValueError(f"'directed' must be true or false, found {directed!r}")
    edges = []
    for edge in map(dict, content["links" if "links" in content else "edges"]):
        source, target = node_id(edge.pop("source")), node_id(edge.pop("target"))
        edges.append(Edge(source, target, edge, bool(directed)))
    nodes = [(node_id(node.get("id", place)), node) for place, node in enumerate(content["nodes"])]
    return Listing(nodes, edges)


def _from_sequence(content: Mapping[str, Any]) -> Listing:
    """SeQUeNCe gives metres and dB per metre. Two channels into one BSM node make one link."""

    def fibre(*parts: Mapping[str, Any]) -> Attributes:
        metres = sum(float(part["distance"]) for part in parts)
        decibels = sum(float(part["distance"]) * float(part["attenuation"]) for part in parts)
        return {"length": metres / 1000, "loss": 1000 * decibels / metres if metres else 0.0}

    nodes, arriving = [], {}
    for name, node in _without_repeats(((n["name"], n) for n in content["nodes"]), "node").items():
        if node.get("type") == "BSMNode":
            arriving[name] = list[Mapping[str, Any]]()
        else:
            nodes.append((name, {"qubits": node["memo_size"]} if "memo_size" in node else {}))
    connections = content.get("qconnections", [])
    edges = [Edge(each["node1"], each["node2"], fibre(each)) for each in connections]
    for channel in content.get("qchannels", []):
        if channel["destination"] in arriving:
            arriving[channel["destination"]].append(channel)
        else:
            edges.append(Edge(channel["source"], channel["destination"], fibre(channel), True))
    for name, halves in arriving.items():
        if len(halves) != 2:
            raise ValueError(f"the BSM node {name!r} needs two channels, and has {len(halves)}")
        edges.append(Edge(halves[0]["source"], halves[1]["source"], fibre(*halves)))
    return Listing(nodes, edges)


def _from_sndlib(root: ElementTree.Element) -> Listing:
    """Only the topology is taken, and the coordinates if they are geographical."""

    def text(element: ElementTree.Element, *tags: str) -> str:
        found = element.findtext("/".join("{*}" + tag for tag in tags))
        if found is None:
            raise ValueError(f"{element.get('id')!r} has no <{tags[-1]}>")
        return found.strip()

    nodes: list[tuple[Hashable, Attributes]] = []
    for group in root.iterfind("{*}networkStructure/{*}nodes"):
        on_earth = group.get("coordinatesType") == "geographical"
        axes = {"longitude": "x", "latitude": "y"} if on_earth else {}
        for node in group.iterfind("{*}node"):
            position = {key: text(node, "coordinates", axis) for key, axis in axes.items()}
            nodes.append((node.attrib["id"], position))
    links = root.iterfind("{*}networkStructure/{*}links/{*}link")
    return Listing(nodes, [Edge(text(link, "source"), text(link, "target"), {}) for link in links])


def _from_graphml(root: ElementTree.Element) -> Listing:
    graphs = root.findall("{*}graph")
    if len(graphs) != 1:
        raise ValueError(f"it must hold one <graph>, and has {len(graphs)}")
    if root.find(".//{*}hyperedge") is not None:
        raise ValueError("a <hyperedge> cannot be a link")
    keys = root.findall("{*}key")
    names = {key.attrib["id"]: key.get("attr.name", key.attrib["id"]) for key in keys}
    defaults = {
        kind: {
            names[key.attrib["id"]]: default.strip()
            for key in keys
            if key.get("for", "all") in (kind, "all") and (default := key.findtext("{*}default"))
        }
        for kind in ("node", "edge")
    }

    def attributes(element: ElementTree.Element, kind: str) -> Attributes:
        texts = (
            (names[data.attrib["key"]], (data.text or "").strip())
            for data in element.iterfind("{*}data")
        )
        own = _without_repeats((pair for pair in texts if pair[1]), "the attribute")
        if drawn := element.findtext("{*}data//{*}NodeLabel", "").strip():  # yEd's labels
            own.setdefault("label", drawn)
        return defaults[kind] | own

    directed = "true" if graphs[0].get("edgedefault") == "directed" else "false"
    return Listing(
        [(node.attrib["id"], attributes(node, "node")) for node in root.iterfind(".//{*}node")],
        [
            Edge(
                edge.attrib["source"],
                edge.attrib["target"],
                attributes(edge, "edge"),
                edge.get("directed", directed) in ("true", "1"),
            )
            for edge in root.iterfind(".//{*}edge")
        ],
    )


def _from_gml(text: str) -> Listing:
    tokens = (token for token in _GML_TOKEN.findall(text) if not token.startswith("#"))
    graphs = [value for key, value in _gml_list(tokens, closed_by=None) if key == "graph"]
    if len(graphs) != 1:
        raise ValueError(f"it must hold one graph, and has {len(graphs)}")
    directed = ("directed", 1) in graphs[0]
    listing = Listing([], [])
    for kind, pairs in graphs[0]:
        if kind == "node":
            node = _gml_attributes(pairs)
            listing.nodes.append((node["id"], node))
        elif kind == "edge":
            edge = _gml_attributes(pairs)
            listing.edges.append(Edge(edge.pop("source"), edge.pop("target"), edge, directed))
    return listing


def _gml_list(tokens: Iterator[str], closed_by: str | None) -> list[tuple[str, Any]]:
    """The pairs of a key and a value up to `closed_by`; a value may be such a list itself."""
    pairs: list[tuple[str, Any]] = []
    while (key := next(tokens, None)) != closed_by:
        value = next(tokens, None)
        if key is None or value is None:
            raise ValueError("it ends too early, or its brackets do not match")
        if not key.isidentifier() or value in ("]", '"'):
            raise ValueError(f"expected a key and its value, found {key:.30} {value:.30}")
        pairs.append((key, _gml_list(tokens, "]") if value == "[" else _gml_value(value)))
    return pairs


def _gml_value(token: str) -> str | float:
    if token.startswith('"'):
        return html.unescape(token[1:-1])
    for number in (int, float):
        with suppress(ValueError):
            return number(token)
    return token


def _gml_attributes(pairs: list[tuple[str, Any]]) -> Attributes:
    """A key that is repeated makes a list, as in the points of a drawn line."""
    values = defaultdict(list)
    for key, value in pairs:
        values[key].append(_gml_attributes(value) if isinstance(value, list) else value)
    return {key: found[0] if len(found) == 1 else found for key, found in values.items()}
