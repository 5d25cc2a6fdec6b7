"""Scenarios by name, or from a TOML or JSON file."""

import os
import unicodedata
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import networkx as nx
from pydantic import BeforeValidator, Field, StrictFloat, StrictInt

from bandits.qdn.attackers import Attacker, Link, Markov, MostUsed, Node, Periodic, Target
from bandits.qdn.graphs import load_graph
from bandits.qdn.hardware import link_name
from bandits.qdn.network import Network
from bandits.qdn.paper import SCENARIOS, paper_scenarios
from bandits.qdn.paths import check_node
from bandits.qdn.scenario import Scenario
from quantumkinf.base.errors import InputError
from quantumkinf.files.documents import DOCUMENT_SUFFIXES, suggestion
from quantumkinf.files.sections import Section, read_document


def _whole(given: Any) -> Any:
    """Let 4e3 and 8.0 stand for whole numbers."""
    return int(given) if isinstance(given, float) and given.is_integer() else given


Whole = Annotated[StrictInt, BeforeValidator(_whole)]
Name = Annotated[str, BeforeValidator(lambda name: str(name) if type(name) is int else name)]
Capacity = Whole | dict[str, Whole]
States = str | dict[str, StrictFloat]
Matrix = list[list[StrictFloat]]
Rate = StrictFloat | dict[str, StrictFloat]

#: The keys that each kind of attacker takes. The last two kinds need their first key.
_ATTACKER_KEYS = {
    "none": (),
    "adaptive": (),
    "most-used": ("window", "on", "count", "delay"),
    "markov": ("transitions", "targets"),
    "periodic": ("targets", "durations"),
}


class NodeSection(Section):
    qubits: Capacity | None = None
    swap: StrictFloat | None = None


class LinkProperties(Section):
    probability: Rate | None = None
    efficiency: Rate | None = None
    loss: Rate | None = None
    attempts: Whole | None = None
    channels: Capacity | None = None
    crosstalk: Rate | None = None
    fidelity: StrictFloat | None = None


class LinkSection(LinkProperties):
    between: tuple[Name, Name]
    length: StrictFloat | None = None


class NetworkSection(LinkProperties, NodeSection):
    file: str | None = None
    length_key: str = "length"
    source: Name | None = None
    target: Name | None = None
    paths: Whole | list[list[Name]] = 4
    disjoint: Literal["links", "nodes"] | None = None
    min_fidelity: StrictFloat | None = None
    nodes: dict[str, NodeSection] = Field(default_factory=dict)
    links: list[LinkSection] = Field(default_factory=list)


class TargetSection(Section):
    link: tuple[Name, Name] | None = None
    node: Name | None = None


OneTarget = Whole | TargetSection


class AttackerSection(Section):
    kind: Literal["none", "markov", "periodic", "adaptive", "most-used"]
    transitions: Matrix | None = None
    targets: list[OneTarget | list[OneTarget]] | None = None
    durations: list[Whole] | None = None
    window: Whole | None = None
    on: Literal["paths", "links", "nodes"] | None = None
    count: Whole | None = None
    delay: Whole | None = None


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
    """One of the paper's scenarios by name, or the scenario in a file.

    Parameters
    ----------
    source : str or path
        One of `SCENARIOS`, or a .toml or .json file.

    Returns
    -------
    Scenario

    Raises
    ------
    InputError
        If the name is unknown or the file is not valid. The message names the place in the file.

    Examples
    --------
    >>> from bandits import qdn
    >>> qdn.load_scenario("state-shift").horizon
    8000
    >>> qdn.load_scenario("examples/routing.toml").network.paths[0]
    ('Alice', 'South', 'Harbour', 'Bob')
    """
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
        if node not in also:
            check_node(graph, node, place)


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
    kind, given = section.kind, section.model_dump(exclude_none=True, exclude={"kind"})
    for key in [*given, *["transitions"] * bool(changes)]:
        if key not in _ATTACKER_KEYS[kind]:
            kinds = " or ".join(f'"{name}"' for name, keys in _ATTACKER_KEYS.items() if key in keys)
            raise InputError(f"attacker: only the kind {kinds} has the key {key!r}")
    if kind in ("markov", "periodic") and _ATTACKER_KEYS[kind][0] not in given:
        raise InputError(f'attacker: the kind "{kind}" needs {_ATTACKER_KEYS[kind][0]}')
    if section.targets is not None:
        given["targets"] = _target(section.targets)
    if kind == "markov":
        return Markov(**given, changes=changes)
    if kind == "periodic":
        return Periodic(**given)
    return MostUsed(**given) if given else kind


def _target(given: int | TargetSection | list[Any]) -> Target:
    if isinstance(given, list):
        return list(map(_target, given))
    if not isinstance(given, TargetSection):
        return given
    if (given.link is None) == (given.node is None):
        raise InputError("attacker.targets: a table must have either a link or a node")
    return Link(*given.link) if given.link else Node(given.node)
