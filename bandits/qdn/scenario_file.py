"""Scenarios by name, or from a TOML or JSON file."""

import os
import unicodedata
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import networkx as nx
from pydantic import BeforeValidator, Field, StrictFloat, StrictInt

from bandits.qdn.attackers import Attacker, Markov, MostUsed
from bandits.qdn.graphs import load_graph
from bandits.qdn.hardware import link_name
from bandits.qdn.network import Network
from bandits.qdn.paper import SCENARIOS, paper_scenarios
from bandits.qdn.paths import unknown_node
from bandits.qdn.scenario import Scenario
from quantumkinf.base.errors import InputError
from quantumkinf.files.documents import DOCUMENT_SUFFIXES, Section, read_document, suggestion

# The keys of a scenario file, and their types.


def _whole(given: Any) -> Any:
    """Let 4e3 and 8.0 stand for whole numbers."""
    return int(given) if isinstance(given, float) and given.is_integer() else given


Whole = Annotated[StrictInt, BeforeValidator(_whole)]
Name = Annotated[str, BeforeValidator(lambda name: str(name) if type(name) is int else name)]
Capacity = Whole | dict[str, Whole]
States = str | dict[str, StrictFloat]
Matrix = list[list[StrictFloat]]


class NodeSection(Section):
    qubits: Capacity | None = None
    swap: StrictFloat | None = None


class LinkProperties(Section):
    probability: StrictFloat | None = None
    efficiency: StrictFloat | None = None
    loss: StrictFloat | None = None
    attempts: Whole | None = None
    channels: Capacity | None = None
    crosstalk: StrictFloat | None = None


class LinkSection(LinkProperties):
    between: tuple[Name, Name]
    length: StrictFloat | None = None


class NetworkSection(LinkProperties, NodeSection):
    file: str | None = None
    length_key: str = "length"
    source: Name | None = None
    target: Name | None = None
    paths: Whole | list[list[Name]] = 4
    nodes: dict[str, NodeSection] = Field(default_factory=dict)
    links: list[LinkSection] = Field(default_factory=list)


class AttackerSection(Section):
    kind: Literal["none", "markov", "adaptive", "most-used"]
    transitions: Matrix | None = None
    window: Whole | None = None


class ChangeSection(Section):
    slot: Whole
    states: States | None = None
    transitions: Matrix | None = None


class ScenarioDocument(Section):
    format_version: Literal[1] = 1
    name: str | None = None
    horizon: Whole = 4000
    states: States | None = None
    network: NetworkSection
    attacker: Annotated[
        AttackerSection,
        BeforeValidator(lambda given: {"kind": given} if isinstance(given, str) else given),
    ] = Field(default="none", validate_default=True)  # type: ignore[assignment]
    changes: list[ChangeSection] = Field(default_factory=list)


def load_scenario(source: str | os.PathLike[str]) -> Scenario:
    """One of `SCENARIOS` by name, or the scenario in a .toml or .json file."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"scenario must be a name, a file or a Scenario, found {source!r:.60}")
    if source in SCENARIOS:
        return paper_scenarios()[str(source)]
    path = Path(source).expanduser()
    if not path.is_file():
        if path.suffix:
            raise InputError(f"{path}: no such file")
        raise InputError(f"unknown scenario {str(source)!r}; {suggestion(str(source), SCENARIOS)}")
    if path.suffix.lower() not in DOCUMENT_SUFFIXES:
        raise InputError(
            f"{path}: a scenario is a .toml or .json file; name a graph in its network.file"
        )
    document = read_document(path, ScenarioDocument)
    try:
        return Scenario(
            _network(document.network, path.parent),
            _attacker(document.attacker, _changes(document.changes, "transitions")),
            document.horizon,
            states=document.states,
            changes=_changes(document.changes, "states"),
            name=document.name or path.stem,
        )
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None


def _network(section: NetworkSection, folder: Path) -> Network:
    graph = nx.Graph()
    if section.file is not None:
        graph = nx.relabel_nodes(load_graph(folder / Path(section.file).expanduser()), str)
    listed: set[frozenset[Hashable]] = set()
    for link in section.links:
        if frozenset(link.between) in listed:
            raise InputError(f"network.links: the {link_name(link.between)} is listed twice")
        listed.add(frozenset(link.between))
        if section.file is not None:
            _check_known(graph, link.between, "network.links", also=section.nodes)
        properties = link.model_dump(exclude_none=True, exclude={"between", "length"})
        if link.length is not None:
            properties[section.length_key] = link.length
        graph.add_edges_from([(*link.between, properties)])
    if not graph.edges:
        raise InputError("network: give its links, or a graph file")
    _check_known(graph, section.nodes, "network.nodes")
    _check_spelling(graph)
    for name, node in section.nodes.items():
        graph.nodes[name].update(node.model_dump(exclude_none=True))
    settings = section.model_dump(exclude_none=True, exclude={"file", "nodes", "links"})
    return Network(graph, **settings)


def _check_known(graph: nx.Graph, nodes: Iterable[str], place: str, also: Iterable = ()) -> None:
    for node in nodes:
        if node not in graph and node not in also:
            raise unknown_node(graph, node, place)


def _check_spelling(graph: nx.Graph) -> None:
    """A slip in a name would silently make a dead end of its link."""
    seen: dict[str, str] = {}
    for node in graph:
        other = seen.setdefault(unicodedata.normalize("NFKC", node).casefold().strip(" ."), node)
        if other != node and min(graph.degree[other], graph.degree[node]) == 1:
            raise InputError(
                f"network: {other!r} and {node!r} look like one node spelt in two ways"
            )


def _changes(changes: list[ChangeSection], key: str) -> dict[int, Any]:
    found: dict[int, Any] = {}
    for change in changes:
        if change.states is None and change.transitions is None:
            raise InputError(f"the change at slot {change.slot} needs states or transitions")
        if (value := getattr(change, key)) is not None:
            if change.slot in found:
                raise InputError(f"changes: two set the {key} at slot {change.slot}")
            found[change.slot] = value
    return found


def _attacker(section: AttackerSection, changes: dict[int, Matrix]) -> Attacker | str:
    if section.window is not None and section.kind != "most-used":
        raise InputError('attacker: only the kind "most-used" has a window')
    if section.kind == "markov":
        if section.transitions is None:
            raise InputError('attacker: the kind "markov" needs transitions')
        return Markov(section.transitions, changes)
    if section.transitions is not None or changes:
        raise InputError('attacker: only the kind "markov" has transitions')
    return section.kind if section.window is None else MostUsed(section.window)
