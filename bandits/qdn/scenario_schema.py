"""The keys of a scenario file, and their types."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StrictFloat, StrictInt

from quantumkinf.files.documents import Section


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
