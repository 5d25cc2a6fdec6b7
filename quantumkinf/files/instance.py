"""An instance, which is a set of named arms and their reward observable, and its file."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from quantumkinf.base.conversion import as_matrices, as_real
from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array, from_spectrum
from quantumkinf.base.observables import Observable, as_observable
from quantumkinf.base.rounding import DOUBLE
from quantumkinf.base.states import PartialState, States, as_arms, as_state
from quantumkinf.base.types import ArmsLike, EffectLike, StateLike
from quantumkinf.base.writing import write_file
from quantumkinf.confusing_sets.constraints import KINDS
from quantumkinf.counts import Counts, PauliMeans
from quantumkinf.files.adjustments import Adjustment
from quantumkinf.files.array_files import Location
from quantumkinf.files.count_files import holds_counts
from quantumkinf.files.documents import (
    DOCUMENT_SUFFIXES,
    document_suffix,
    parse_document,
    suggestion,
)
from quantumkinf.files.limits import MAX_VALUES, USE_BINARY, check_limit
from quantumkinf.files.states import (
    Effect,
    Found,
    checked_effect,
    checked_states,
    default_name,
    effect_at,
    file_location,
    find_states,
    read_effect,
    read_observable,
    with_bits_reversed,
)

if TYPE_CHECKING:
    from quantumkinf.files.schema import Entry, InstanceFile


@dataclass(frozen=True, eq=False)
class Instance:
    """Named arms and their reward observable. Pass `arms` and `effect` to the library's functions.

    Attributes
    ----------
    arms : dict
        A density matrix `(d, d)` for each name, or a `PartialState` where the file's means or
        counts fix only the spectral law.
    effect : ndarray
        The reward observable `(d, d)`.
    threshold : float or None
        The mean reward for a question about one arm. None stands for the best arm's mean.
    adjustments : tuple of Adjustment
        The changes that were made to the states as they were read.
    measured : dict
        The `Counts` or `PauliMeans` of each arm whose file gives its noise.
    prior : dict
        The file's prior knowledge of every arm: lists of (observable, value) under the keys
        "fixed", "at_least" and "at_most". Pass it as `**instance.prior`.

    Examples
    --------
    >>> from quantumkinf.files import load_instance
    >>> load_instance("examples/qubit.toml").arm("best")
    array([[0.95, 0.  ],
           [0.  , 0.05]])
    """

    arms: dict[str, StateLike]
    effect: Array
    threshold: float | None = None
    adjustments: tuple[Adjustment, ...] = ()
    measured: dict[str, Counts | PauliMeans] = field(default_factory=dict)
    prior: dict[str, list[tuple[Array, float]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        name, state = next(iter(self.arms.items()))
        matrix = state.matrix if isinstance(state, PartialState) else state
        dimension = self.measured[name].dimension if name in self.measured else len(matrix)
        if dimension != len(self.effect):
            raise InputError(
                f"the effect has dimension {len(self.effect)}, but the arm {name} has {dimension}"
            )

    @cached_property
    def checked_arms(self) -> dict[str, StateLike]:
        """`arms`, diagonalised. The library's functions take these without checking them again."""
        states = as_arms(self.arms)
        return {name: states.pick(place) for place, name in enumerate(self.arms)}

    @cached_property
    def checked_effect(self) -> Observable:
        """`effect`, diagonalised."""
        return as_observable(self.effect, "effect")

    @property
    def partial_arms(self) -> list[str]:
        """The names of the arms of which only the spectral law is known."""
        return [name for name, arm in self.arms.items() if isinstance(arm, PartialState)]

    @property
    def sources(self) -> dict[str, StateLike]:
        """What `estimate_constants` takes: the data of the measured arms, and the other states."""
        return self.arms | self.measured

    def negated(self) -> Instance:
        """The instance with the reward −F, for an observable F of which lower is better."""
        threshold = None if self.threshold is None else -self.threshold
        return replace(self, effect=0 - self.effect, threshold=threshold)

    def arm(self, name: str) -> StateLike:
        """The state of one arm; a misspelt name is refused with the likely one."""
        if name not in self.arms:
            raise InputError(f"no arm is named {name!r}; {suggestion(name, self.arms)}")
        return self.arms[name]


def built_in_instance(effect: str | Path | None = None) -> Instance:
    """The qubit arms (I + 0.9X)/2 and diag(0.95, 0.05), by default under the effect |0><0|.

    Parameters
    ----------
    effect : str or Path, optional
        Another reward observable, as `read_observable` takes it.

    Returns
    -------
    Instance

    Examples
    --------
    >>> from quantumkinf.files import built_in_instance
    >>> list(built_in_instance().arms)
    ['coherent', 'best']
    """
    arms = {"coherent": np.array([[0.5, 0.45], [0.45, 0.5]]), "best": np.diag([0.95, 0.05])}
    return Instance(arms, np.diag([1.0, 0.0]) if effect is None else read_observable(effect))


def load_instance(
    file: str | Path,
    *more: str | Path,
    effect: str | Path | None = None,
    repair: bool = False,
    reverse_bits: bool = False,
    fit: bool = True,
) -> Instance:
    """Read an instance file, or files of states or counts with their reward observable.

    A trace or norm within 1e-3 of 1 is renormalised.

    Parameters
    ----------
    file : str or Path
        An instance file (TOML or JSON), or a file of states. FILE:NAME chooses a part of it.
    *more : str or Path
        Further files of states, which add arms.
    effect : str or Path, optional
        The reward observable, as `read_observable` takes it. It replaces an instance file's.
    repair : bool
        Replace a matrix that has a negative eigenvalue by the nearest state with the same spectral
        law, or else the same mean reward; see `nearest_state`.
    reverse_bits : bool
        Read the outcomes of counts in Pauli settings from the right.
    fit : bool
        Whether measured arms become states, counts by `fit_state`. If False, `arms` holds their
        `Counts` or `PauliMeans`, as `estimate_constants` takes them.

    Returns
    -------
    Instance
        Its `adjustments` list every change that was made to a state.

    Raises
    ------
    InputError
        If a file is ambiguous or faulty; the message names the place. `LimitError`, a subclass,
        is raised past a limit of size.

    Examples
    --------
    >>> from quantumkinf.files import load_instance
    >>> instance = load_instance("examples/lab/bell.toml", repair=True)
    >>> list(instance.arms), instance.effect.shape
    (['rounded', 'raw', 'tilted'], (4, 4))
    """
    locations = [Location.parse(name) for name in (file, *more)]
    path = locations[0].path
    document = _instance_file(path)
    changes: list[Adjustment] = []
    if effect is not None:
        observable, effect_location = read_effect(effect), file_location(effect)
    elif document and document.effect:
        effect_location = _location(document.effect, path)
        observable, changes = _effect(document.effect, path)
    else:
        advice = "add an effect to it, or give" if document else "give"
        raise InputError(
            f"{path} has no reward observable; {advice} --effect (effect= in Python), "
            'a file or a Pauli sum such as "0.5*I + 0.5*Z"'
        )
    found = chain(
        _arms(document, path, effect_location) if document else (),
        _arms_in_files(locations[1:] if document else locations, effect_location),
    )
    items = with_bits_reversed(found) if reverse_bits else found
    arms = checked_states(items, repair, observable.checked, fit)
    threshold = document.threshold if document else None
    adjustments = *changes, *arms.adjustments
    prior = _prior(document, path) if document else {}
    instance = Instance(arms.given, observable.given, threshold, adjustments, arms.measured, prior)
    # Fill the cached properties, since reading has already done their work.
    vars(instance).update(checked_arms=arms.checked, checked_effect=observable.checked)
    return instance


def _instance_file(path: Path) -> "InstanceFile | None":
    path.stat()  # a missing file is the first thing to report
    if path.suffix.lower() not in DOCUMENT_SUFFIXES:
        return None
    from quantumkinf.files.schema import InstanceFile, is_instance

    if is_instance(content := parse_document(path)) and not holds_counts(content):
        return InstanceFile.from_content(content, path)
    return None


def _location(entry: "Entry", instance_path: Path) -> Location | None:
    if entry.file is None:
        return None
    path, key = Location.parse(instance_path.parent / Path(entry.file).expanduser())
    return Location(path, entry.key or key)


def _prior(document: "InstanceFile", path: Path) -> dict[str, list[tuple[Array, float]]]:
    prior: dict[str, list[tuple[Array, float]]] = {}
    for kind in KINDS:
        for index, constraint in enumerate(getattr(document, kind)):
            observable = _effect(constraint.observable, path, f"{kind}[{index}]")[0]
            prior.setdefault(kind, []).append((observable.given, constraint.value))
    return prior


def _effect(entry: "Entry", path: Path, name: str = "effect") -> tuple[Effect, list[Adjustment]]:
    """The observable; a ket stands for its projector, whose mean is the fidelity."""
    source = f"{path}: {name}"
    if location := _location(entry, path):
        return effect_at(location), []
    if entry.ket is not None:
        ket = checked_states([Found("effect", source, entry.ket)], repair=False, effect=None)
        return checked_effect(cast(Array, ket.given["effect"]), source), ket.adjustments
    return checked_effect(entry.array(source), source), []


def _arms(document: "InstanceFile", path: Path, effect: Location | None) -> Iterator[Found]:
    for name, entry in document.arms.items():
        source = f"{path}: arms.{name}"
        if location := _location(entry, path):
            yield from find_states(location, name, effect)
        else:
            yield Found(name, source, entry.state(source))


def _arms_in_files(locations: list[Location], effect: Location | None) -> Iterator[Found]:
    """Arms are named after their files, by the whole path where the short names would clash."""
    uses = Counter(map(default_name, locations))
    for location in locations:
        name = default_name(location)
        yield from find_states(location, name if uses[name] == 1 else str(location), effect)


def write_instance(
    path: str | Path, arms: ArmsLike, effect: EffectLike, threshold: float | None = None
) -> Path:
    """Write an instance file that reads back to the same float64 numbers.

    An existing file is replaced only once the new one is complete. States in single precision are
    widened and their round-off is removed, since the text cannot say how precise it is.

    Parameters
    ----------
    path : str or Path
        A name that ends in .toml or .json. Its folder is made if need be.
    arms : ArmsLike
        A sequence of states, or a mapping from names to states.
    effect : EffectLike
        The reward observable `(d, d)`.
    threshold : float, optional
        The mean reward for questions about one arm.

    Returns
    -------
    Path
        The file that was written.

    Raises
    ------
    InputError
        If an arm is no state, or the file cannot be written or would be too large to read.

    Examples
    --------
    >>> from quantumkinf.files import load_instance, write_instance
    >>> path = write_instance("two.toml", {"up": [1, 0], "down": [0, 1]}, [[1, 0], [0, 0]])
    >>> list(load_instance(path).arms)
    ['up', 'down']
    """
    path = Path(path).expanduser()
    suffix = document_suffix(path)
    arms = list(arms) if isinstance(arms, Iterator) else arms
    states = as_arms(arms)
    observable = as_observable(effect, "effect", states.dimension)
    values = 2 * (states.matrices.size + observable.matrix.size)
    check_limit(values, MAX_VALUES[suffix], "values", path, USE_BINARY)
    given = list(arms.items() if isinstance(arms, Mapping) else enumerate(arms))
    content: dict[str, Any] = {"format": 1, "effect": _rows(observable.matrix)}
    if threshold is not None:
        content["threshold"] = as_real(threshold, "threshold")
    written = {}
    for name, arm in given:
        if isinstance(arm, PartialState):
            raise InputError(
                f"only the spectral law of the arm {name} is known, so it has no matrix to write"
            )
        written[str(name)] = _rows(_entries(arm))
    if len(written) < len(given):
        raise InputError("two arms have the same name")
    text = _toml(content, written) if suffix == ".toml" else _json(content | {"arms": written})
    return write_file(path, text + "\n")


def _entries(arm: StateLike) -> Array:
    """A float64 matrix exactly as it was given; any other form of a state as its matrix."""
    state = as_state(arm, "arm")
    if state.precision != DOUBLE:
        state = state.on_support()
        return from_spectrum(state.weights, state.vectors)
    if state.entries is None or isinstance(arm, Mapping | States):
        return state.matrices
    return as_matrices(arm, "arm")[0]


def _rows(matrix: Array) -> list[list[float | str]]:
    return [
        [repr(entry).strip("()") if entry.imag else entry.real for entry in row]
        for row in matrix.tolist()
    ]


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _toml(settings: dict[str, Any], arms: dict[str, Any]) -> str:
    """Numbers, strings and lists are written in TOML as they are in JSON."""

    def assignment(key: str, value: Any) -> str:
        if not isinstance(value, list):
            return f"{key} = {_json(value)}"
        return "\n".join([f"{key} = [", *(f"    {_json(row)}," for row in value), "]"])

    lines = [assignment(key, value) for key, value in settings.items()]
    lines += ["", "[arms]", *(assignment(_json(name), rows) for name, rows in arms.items())]
    return "\n".join(lines)
