"""Reading a topology from GraphML, GML or node-link JSON."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import networkx as nx

from bandits.qdn.hardware import link_name
from quantumkinf.base.errors import InputError, LimitError
from quantumkinf.files.documents import parse_document, read_text

MAX_GRAPH_BYTES = 16 * 2**20
_FORMATS = {".graphml": "GraphML", ".xml": "GraphML", ".gml": "GML", ".json": "node-link JSON"}
_NAME_KEYS = ("name", "label")
_MALFORMED = (
    nx.NetworkXError,
    ElementTree.ParseError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
)


def load_graph(source: str | os.PathLike[str] | Mapping[str, Any]) -> nx.Graph:
    """An undirected graph from a file, or from node-link data such as `topohub.get` returns.

    Nodes go by their `name` or `label` if each has a different one, and otherwise by their id.
    """
    if isinstance(source, Mapping):
        place, kind = "the graph", _FORMATS[".json"]
    else:
        source = Path(source).expanduser()
        place, kind = str(source), _format(source)
    try:
        graph = _parse(source, kind)
    except InputError:
        raise
    except (*_MALFORMED, RecursionError) as error:
        cause = f"missing or unknown {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{place}: not valid {kind}: {cause}") from None
    return _simplified(_named(graph), place)


def _format(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: expected a .graphml, .gml or .json file")
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.stat().st_size > MAX_GRAPH_BYTES:
        raise LimitError(f"{path}: a graph file may have {MAX_GRAPH_BYTES >> 20} MiB at most")
    return _FORMATS[path.suffix.lower()]


def _parse(source: Path | Mapping[str, Any], kind: str) -> nx.Graph:
    if isinstance(source, Mapping):
        return _from_node_link(source)
    if kind == "GML":
        return nx.parse_gml(read_text(source), label=None)
    if kind == "GraphML":
        declared = {node.get("id") for node in ElementTree.parse(source).iterfind(".//{*}node")}
        graph = nx.read_graphml(source)
        _refuse_undeclared([node for node in graph if node not in declared])
        return _with_defaults(graph)
    return _from_node_link(parse_document(source))


def _from_node_link(data: Mapping[str, Any]) -> nx.Graph:
    # As a multigraph, so that a link listed twice is noticed and not overwritten.
    edges = "links" if "links" in data else "edges"
    graph = nx.node_link_graph({**data, "multigraph": True}, edges=edges)
    _refuse_undeclared(list(graph)[len(data["nodes"]) :])
    return graph


def _refuse_undeclared(nodes: list[Any]) -> None:
    """NetworkX would make up such a node, without the capacity of the one that was meant."""
    if nodes:
        raise ValueError(f"a link ends at {nodes[0]!r}, which is not among the nodes")


def _with_defaults(graph: nx.Graph) -> nx.Graph:
    """NetworkX reads the defaults that a GraphML file declares, but does not apply them."""
    for kind, items in [("node", graph.nodes(data=True)), ("edge", graph.edges(data=True))]:
        for *_, attributes in items:
            attributes.update(graph.graph[f"{kind}_default"] | attributes)
    return graph


def _named(graph: nx.Graph) -> nx.Graph:
    for key in _NAME_KEYS:
        names = {node: name for node, name in graph.nodes(data=key) if isinstance(name, str)}
        if len(set(names.values())) == len(graph):
            return nx.relabel_nodes(graph, names)
    return graph


def _simplified(graph: nx.Graph, place: str) -> nx.Graph:
    """One undirected link between two nodes. The two directions of a link must agree."""
    simple = nx.Graph()
    simple.add_nodes_from((node, _properties(given)) for node, given in graph.nodes(data=True))
    for one, other, attributes in graph.edges(data=True):
        properties = _properties(attributes)
        if simple.has_edge(one, other) and (
            graph.number_of_edges(one, other) > 1 or simple.edges[one, other] != properties
        ):
            raise InputError(
                f"{place}: the {link_name((one, other))} appears more than once; "
                "keep one, and give it the channels of all"
            )
        simple.add_edges_from([(one, other, properties)])
    return simple


def _properties(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Some programs write every attribute as text, numbers included."""
    properties = {key: value for key, value in attributes.items() if key != "id"}
    for key, value in properties.items():
        if isinstance(value, str) and key not in _NAME_KEYS:
            with suppress(ValueError):
                properties[key] = float(value)
    return properties
