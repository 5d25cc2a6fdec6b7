"""From users' counts to a `Tally`: outcomes by eigenvalue, and outcomes in local settings.

Counts in several settings are used through a split F = Σ Fₛ into one observable for each setting.
The guarantees need that split to be the same at every look. It is therefore made from F, or from a
list of settings that the user fixes, and never from the settings that happen to have counts.
"""

import re
from bisect import bisect
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from math import sqrt
from numbers import Complex, Number
from typing import Any, NamedTuple

import numpy as np

from bandits.spectral.bandit import MAX_ARMS
from bandits.spectral.identification.rule import Tally
from quantumkinf.base.conversion import as_count, as_numbers
from quantumkinf.base.errors import ConvergenceError, InputError, LimitError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.numbers import parse_number
from quantumkinf.base.observables import Observable, as_observable, merge_levels
from quantumkinf.base.pauli import pauli_coefficients, word_at
from quantumkinf.base.rounding import level_starts, round_off
from quantumkinf.base.settings import PauliSettings
from quantumkinf.base.types import EffectLike
from quantumkinf.counts.counts import Counts
from quantumkinf.counts.fit import checked_fit
from quantumkinf.counts.labels import (
    MAX_COUNT,
    is_pauli_setting,
    is_polarisation_setting,
    setting_names,
)

#: Enough for any observable on five qubits, and for the fidelity of a GHZ state on eight.
MAX_SETTINGS = 243
#: An outcome may miss its eigenvalue by this much of the spectrum's width, or by the rounding in
#: the reward observable if that is more.
_OUTCOME_TOLERANCE = 1e-6
#: An outcome may also be its eigenvalue rounded to these decimals, if that moves it by no more than
#: this much of the spectrum's width.
_TYPED_DECIMALS, _TYPED_TOLERANCE = range(3, 16), 1e-3
#: The check of the model takes under 0.1 s an arm up to six qubits.
_MAX_CHECKED_DIMENSION = 64
#: How far from 1 the norm of a ket may be, as in `as_observable`.
_KET_NORM_ALLOWANCE = 1e-3
#: Each polarisation as the outcome of a Pauli measurement.
_AXES, _BITS = str.maketrans("HVDARL", "ZZXXYY"), str.maketrans("HVDARL", "010101")


class Eigenvalues:
    """The outcomes of measuring a reward observable, given as a matrix or as a list of them."""

    def __init__(self, effect: EffectLike | Observable) -> None:
        self.values, rounding, self.notes = _distinct_eigenvalues(effect)
        self._midpoints = ((self.values[1:] + self.values[:-1]) / 2).tolist()
        scale = float(np.ptp(self.values) or abs(self.values[0]))
        self.tolerance = max(_OUTCOME_TOLERANCE * scale, float(rounding))
        # In a list such as [0, 1], the bit "1" and the eigenvalue 1 are the same outcome.
        listed = _real_vector(effect)
        self.bits_are_values = listed is not None and bool((np.diff(listed) > 0).all())

    def place_of(self, outcome: Any) -> int:
        """The place in `values` of a measured outcome."""
        if isinstance(outcome, float | Complex | np.bool_):
            value = complex(outcome)
            place = bisect(self._midpoints, value.real)
            if abs(self.values.item(place) - value) <= self.tolerance:
                return place
            if abs(self.values.item(place) - value) <= _TYPED_TOLERANCE * np.ptp(self.values):
                for decimals in _TYPED_DECIMALS:
                    if np.flatnonzero(self.values.round(decimals) == value).tolist() == [place]:
                        return place
        listed = np.array2string(self.values, separator=", ", threshold=12)
        advice = ""
        if isinstance(outcome, str):
            advice = "; give a number, since text such as '0' could also be a measured bit"
        elif np.iterable(outcome):
            advice = "; give a job as a dict from eigenvalues to counts, such as Counter(outcomes)"
        raise InputError(
            f"outcome must be one of the eigenvalues {listed}, not {outcome!r:.60}{advice}"
        )

    def counted(self, counts: Mapping[Any, Any]) -> Array:
        """A mapping from outcomes to counts, as a count for each of `values`.

        JSON makes text of the outcomes. That is read as numbers unless it could be measured bits.
        """
        row = np.zeros(len(self.values))
        are_numbers = self.bits_are_values or not _are_bits(counts)
        for key, count in counts.items():
            outcome = _number_in(key) if are_numbers else key
            name = f"the count of the outcome {key}"
            row[self.place_of(outcome)] += as_count(count, name, 0, int(MAX_COUNT))
        return row


class Part(NamedTuple):
    """One setting of one arm."""

    setting: str | None  #: None for the measurement of the reward observable itself
    rewards: Array  #: (outcomes,) the eigenvalues of this setting's share of F
    counts: Array  #: (outcomes,)


class PauliSplit(NamedTuple):
    """F − offset as a sum of observables that each need one Pauli setting."""

    #: The letters that each observable needs, with I where any will do. No setting fits two.
    words: list[str]
    rewards: Array  #: (words, 2ⁿ) each observable's value on each outcome of its setting


class Observations(NamedTuple):
    """The checked counts of every arm."""

    names: list[Any]
    tally: Tally
    settings: list[str | None]  #: of each part
    offset: float  #: what the means of `tally` leave out
    spectrum: tuple[float, float]  #: the lowest and the highest eigenvalue
    notes: tuple[str, ...] = ()
    round_off: float = 0.0  #: how far round-off in the eigenvalues may have moved a mean


def as_observations(counts: Any, effect: EffectLike, settings: Any, check: bool) -> Observations:
    """Check the arguments of `decide` that hold data and, with `check`, the counts' model."""
    return _Reader(_by_name(counts), effect, settings).observations(check)


def pauli_split(observable: Observable, settings: str | Iterable[str] | None) -> PauliSplit:
    """Give each Pauli term of F to the first setting that measures it.

    The longest terms come first. Without a list of `settings`, a term that fits no setting so far
    starts a new one. Terms that the rounding of F explains are left out.
    """
    dimension = len(observable.matrix)
    qubits = dimension.bit_length() - 1
    if dimension != 2**qubits or not qubits:
        raise InputError(f"Pauli settings need qubits, but effect has dimension {dimension}")
    is_free = settings is None or (isinstance(settings, str) and settings == "pauli")
    words = [] if is_free else _checked_settings(settings, qubits)
    coefficients = pauli_coefficients(observable.as_exact_and_centred().matrix)
    negligible = max(sqrt(0.5) * (observable.step or 0.0), float(observable.resolution))
    places = np.flatnonzero(abs(coefficients[1:]) > negligible) + 1
    terms = {word_at(place, qubits): coefficients[place] for place in places.tolist()}

    outcomes, rewards = np.arange(dimension), np.zeros((max(len(words), MAX_SETTINGS), dimension))
    for term in sorted(terms, key=lambda term: term.count("I")):
        row = next((row for row, word in enumerate(words) if _agree(word, term)), len(words))
        if row == len(words) and not is_free:
            raise InputError(
                f"the settings do not span the effect, which has the Pauli term {term}: "
                f"list the setting {term.replace('I', 'Z')} as well"
            )
        if row == MAX_SETTINGS:
            raise LimitError(f"the effect needs more settings than the limit of {MAX_SETTINGS}")
        if row == len(words):
            words.append(term)
        words[row] = "".join(map(max, words[row], term, strict=True))  # I comes before X, Y and Z.
        qubits_read = int("".join("01"[letter != "I"] for letter in term), 2)
        rewards[row] += terms[term] * (-1.0) ** np.bitwise_count(outcomes & qubits_read)
    used = [row for row in range(len(words)) if rewards[row].any()]
    require_distinct_rewards(len(used) + 1)
    rewards[used[0]] += coefficients[0]
    return PauliSplit([words[row] for row in used], rewards[used])


def pauli_parts(split: PauliSplit, counts: Counts | None) -> list[Part]:
    """An arm's counts in the settings of `split`, with readout errors taken into the rewards."""
    names, rewards = () if counts is None else counts.names, split.rewards
    readout = None if counts is None else getattr(counts.settings, "readout", None)
    if readout is not None:
        rewards = np.linalg.solve(readout.T, rewards.T).T
    parts = []
    for word, values in zip(split.words, rewards, strict=True):
        rows = [row for row, name in enumerate(names) if _agree(word, name)]
        if counts is None or not rows:
            parts.append(Part(word.replace("I", "Z"), values, np.zeros(len(values))))
        else:
            parts.append(Part(names[rows[0]], values, counts.values[rows].sum(axis=0)))
    return parts


def povm_parts(observable: Observable, counts: Counts) -> list[Part]:
    """An arm's counts in general settings. The split is made from all of them."""
    rewards = counts.weights(observable.as_exact_and_centred().matrix, by_shots=False)
    # The shorter POVMs are padded with outcomes that cannot occur.
    possible = abs(counts.settings.effects()).max(axis=(-1, -2)) > 0
    parts = [
        Part(name, values[kept], row[kept])
        for name, values, row, kept in zip(
            counts.names, rewards, counts.values, possible, strict=True
        )
    ]
    needed = [np.ptp(part.rewards) > _OUTCOME_TOLERANCE**2 * observable.width for part in parts]
    used = [part for part, is_needed in zip(parts, needed, strict=True) if is_needed]
    as_count(len(used), "the number of settings", 1, MAX_SETTINGS)
    constant = sum(part.rewards[0] for part in parts) - sum(part.rewards[0] for part in used)
    return [used[0]._replace(rewards=used[0].rewards + constant), *used[1:]]


def unused_settings(split: PauliSplit, counts: Counts) -> list[str]:
    """The settings of `counts` that measure no observable of `split`."""
    return [name for name in counts.names if not any(_agree(word, name) for word in split.words)]


def as_tally(arms: Sequence[Sequence[Part]]) -> Tally:
    """The parts of every arm, with outcomes of equal reward merged and scaled to [0, 1]."""
    merged = []
    for part in (part for arm in arms for part in arm):
        order = part.rewards.argsort()
        rewards = part.rewards[order]
        starts = level_starts(rewards, round_off(len(rewards)) * (rewards[-1] - rewards[0]))
        merged.append((rewards[starts], np.add.reduceat(part.counts[order], starts)))
    shape = len(merged), max(len(rewards) for rewards, _ in merged)
    counts, levels, widths, floors = np.zeros(shape), np.zeros(shape), *np.zeros((2, shape[0]))
    for row, (rewards, tallied) in enumerate(merged):
        floors[row], widths[row] = rewards[0], rewards[-1] - rewards[0]
        counts[row, : len(rewards)] = tallied
        levels[row, : len(rewards)] = (rewards - floors[row]) / widths[row]
    starts = np.cumsum([0, *map(len, arms)])
    return Tally(counts, levels, widths, np.add.reduceat(floors, starts[:-1]), starts)


def require_distinct_rewards(count: int) -> None:
    """Refuse a reward observable with only one eigenvalue."""
    if count < 2:
        raise InputError(
            "effect has only one eigenvalue, so every arm has the same mean; a list of "
            "eigenvalues must hold every outcome that can occur, as [0, 1] does"
        )


@lru_cache(maxsize=2**16)
def _agree(first: str, second: str) -> bool:
    """Whether two Pauli words have the same letter wherever neither has I."""
    return all(a == b or "I" in (a, b) for a, b in zip(first, second, strict=True))


def _checked_settings(settings: Any, qubits: int) -> list[str]:
    if isinstance(settings, str) or not np.iterable(settings):
        raise InputError(
            f"settings must be 'pauli' or a list such as ['XX', 'YY', 'ZZ'], not {settings!r:.60}"
        )
    names = list(setting_names(settings))
    if not is_pauli_setting(names[0]) or len(names[0]) != qubits:
        raise InputError(
            f"each setting needs an X, Y or Z for each of the {qubits} qubits; found {names[0]!r}"
        )
    as_count(len(names), "the number of settings", 1, MAX_SETTINGS)
    return names


def _distinct_eigenvalues(effect: EffectLike) -> tuple[Array, float, tuple[str, ...]]:
    """The distinct eigenvalues, how far rounding may have moved them, and any note about that."""
    if (numbers := _real_vector(effect)) is not None:
        values, precision = np.sort(numbers), as_numbers(effect, "effect")[1]
        resolution = round_off(len(values), precision) * abs(values).max()
        ends = np.append(level_starts(values, resolution)[1:], len(values))
        return values[ends - 1], resolution, ()
    observable = merge_levels(as_observable(effect, "effect"))
    error = observable.rounding + float(observable.resolution)
    return observable.eigenvalues[observable.level_starts], error, observable.notes


def _real_vector(effect: Any) -> Array | None:
    """The effect as an array, if it has the form of a list of eigenvalues."""
    if isinstance(effect, str | Mapping | Observable):
        return None
    numbers = as_numbers(effect, "effect")[0]
    return numbers if numbers.ndim == 1 and numbers.dtype.kind != "c" else None


def _are_bits(counts: Mapping[Any, Any]) -> bool:
    """Whether there are outcomes, and all of them are text such as "0" or "01"."""
    keys = [key for key, _ in counts.items()]
    return bool(keys) and all(isinstance(key, str) and re.fullmatch("[01]+", key) for key in keys)


def _number_in(outcome: Any) -> Any:
    """The number that a text spells. Anything else, such as the bits "01", stays as it is."""
    if not isinstance(outcome, str) or re.fullmatch("0[0-9]+", outcome):
        return outcome
    number = parse_number(outcome)
    return outcome if number is None or number.imag else number.real


def _model_notes(name: Any, counts: Counts) -> list[str]:
    """What the check of the model has to say. It raises if the bits are in the wrong order."""
    if counts.dimension > _MAX_CHECKED_DIMENSION:
        return [f"For {name}, drift and the order of the bits are not checked beyond 6 qubits."]
    try:
        check = checked_fit(counts, f"the arm {name!r}", for_check_only=True).check
    except ConvergenceError:  # The decision does not rest on the fit.
        return [f"For {name}, no state could be fitted, so drift was not checked."]
    return [] if check.passed else [f"For {name}, {check}."]


def _by_name(counts: Any) -> dict[Any, Any]:
    form = 'counts must hold the counts of each arm, as in {"A": {1: 990, 0: 10}, "B": ...}'
    if isinstance(counts, Counts) or hasattr(counts, "columns"):
        raise InputError(f'{form}; for one source, write {{"name": counts}}')
    if isinstance(counts, str) or not np.iterable(counts):
        raise InputError(f"{form}, and not be a {type(counts).__name__}")
    named = dict(counts.items() if isinstance(counts, Mapping) else enumerate(counts))
    as_count(len(named), "the number of arms", 1, MAX_ARMS)
    for name, entry in named.items():
        if not isinstance(entry, Counts) and not hasattr(entry, "items"):
            raise InputError(f"{form}; the arm {name!r} has {entry!r:.60}")
    if all(
        is_pauli_setting(name) and not isinstance(entry, Counts) and _are_bits(entry)
        for name, entry in named.items()
    ):
        raise InputError(f'{form}; these are the settings of one source, so write {{"A": counts}}')
    if len(set(map(str, named))) < len(named):
        raise InputError("two arms have names that read the same")
    return named


class _Reader:
    """Turns each arm's counts into parts, and checks the effect in the form that they need."""

    def __init__(self, given: dict[Any, Any], effect: EffectLike, settings: Any) -> None:
        self._effect, self._settings = effect, settings
        self._given = {name: self._read(name, entry) for name, entry in given.items()}
        self._arms = {name: self._as_shots(name, entry) for name, entry in self._given.items()}
        self._in_settings = [each for each in self._arms.values() if isinstance(each, Counts)]
        self._notes: list[str] = []

    def observations(self, check: bool) -> Observations:
        values = self._eigenvalues.values
        require_distinct_rewards(len(values))
        arms = []
        for name, entry in self._arms.items():
            try:
                arms.append(self._parts(name, entry))
            except InputError as error:
                raise type(error)(f"the arm {name!r}: {error}") from None
        for name, entry in self._given.items():
            if check and isinstance(entry, Counts):
                self._notes += _model_notes(name, entry)
        settings = [part.setting for parts in arms for part in parts]
        spectrum, notes = (values[0], values[-1]), (*self._eigenvalues.notes, *self._notes)
        resolution = 0.0
        if (observable := self._observable) is not None:
            resolution = float(observable.resolution + round_off(len(arms[0])) * observable.width)
        return Observations(
            list(self._arms), as_tally(arms), settings, self._offset, spectrum, notes, resolution
        )

    @staticmethod
    def _read(name: Any, entry: Any) -> Counts | Mapping[Any, Any]:
        if not isinstance(entry, Counts):
            words = [key for key, _ in entry.items() if not isinstance(key, Number)]
            has_settings = any(is_pauli_setting(w) or is_polarisation_setting(w) for w in words)
            if not (has_settings or hasattr(entry, "columns")):
                return dict(entry.items())
            try:
                entry = Counts(entry)
            except InputError as error:
                raise type(error)(f"the arm {name!r}: {error}") from None
        return entry

    @staticmethod
    def _as_shots(name: Any, entry: Counts | Mapping[Any, Any]) -> Counts | Mapping[Any, Any]:
        if not isinstance(entry, Counts):
            return entry
        if entry.poisson:
            entry = _in_complete_bases(entry, name)
        if (entry.values % 1).any():
            raise InputError(
                f"the counts of the arm {name!r} are not whole numbers; give the raw counts, with "
                "any confusion matrix as readout"
            )
        return entry

    def _parts(self, name: Any, entry: Counts | Mapping[Any, Any]) -> list[Part]:
        if not isinstance(entry, Counts):
            if not entry and self._is_pauli:
                return pauli_parts(self._split, None)
            rewards = self._eigenvalues.values - self._offset
            return [Part(None, rewards, self._eigenvalues.counted(entry))]
        assert self._observable is not None
        if entry.dimension != len(self._observable.matrix):
            raise InputError(
                f"its counts have dimension {entry.dimension}, and the effect "
                f"{len(self._observable.matrix)}"
            )
        self._notes += [f"{name}: {note}." for note in entry.notes]
        if not isinstance(entry.settings, PauliSettings):
            return povm_parts(self._observable, entry)
        parts = pauli_parts(self._split, entry)
        missing = [str(part.setting) for part in parts if not part.counts.any()]
        if missing and (unused := unused_settings(self._split, entry)):
            self._notes.append(
                f"{name} has no counts in {_listed(missing)}, and those in {_listed(unused)} are "
                "not used. To estimate the mean from other settings, list them as settings."
            )
        return parts

    @cached_property
    def _is_pauli(self) -> bool:
        kinds = (isinstance(each.settings, PauliSettings) for each in self._in_settings)
        return self._settings is not None or any(kinds)

    @cached_property
    def _observable(self) -> Observable | None:
        """The effect as a matrix, unless it is a list of eigenvalues."""
        return None if self._list else merge_levels(as_observable(self._effect, "effect"))

    @cached_property
    def _list(self) -> Eigenvalues | None:
        """The effect, if it is a list of eigenvalues. A real vector of norm 1 may also be a ket.

        The two readings give different tests, so the reading must not change as counts are added.
        """
        if isinstance(self._effect, Eigenvalues):
            return self._effect
        if self._in_settings or self._is_pauli or (numbers := _real_vector(self._effect)) is None:
            return None
        outcomes = {_number_in(key) for entry in self._arms.values() for key in entry}  # type: ignore[union-attr]
        is_unit = abs(np.linalg.norm(numbers) - 1) <= _KET_NORM_ALLOWANCE
        if not (is_unit and np.count_nonzero(numbers) > 1 and outcomes <= {0, 1}):
            return Eigenvalues(self._effect)
        if not outcomes:  # Only the range matters yet, and this one holds under both readings.
            return Eigenvalues(np.append(numbers, [0, 1]))
        if outcomes == {0} and not numbers.all():
            raise InputError(
                "effect could be a ket or a list of eigenvalues, and the outcome 0 fits both; add "
                "another outcome that can occur to the counts, with the count 0"
            )
        return None

    @cached_property
    def _eigenvalues(self) -> Eigenvalues:
        return self._list or Eigenvalues(self._observable)

    @cached_property
    def _offset(self) -> float:
        return float(self._observable.offset if self._observable else self._eigenvalues.values[0])

    @cached_property
    def _split(self) -> PauliSplit:
        assert self._observable is not None
        return pauli_split(self._observable, self._settings)


def _in_complete_bases(counts: Counts, name: Any) -> Counts:
    """Photon counts as Pauli settings, from the bases in which every projector was counted.

    Given their sum, the Poisson counts of such a basis have the law of that many shots.
    """
    bases: dict[str, dict[str, int]] = {}
    for row, letters in enumerate(counts.names):
        if is_polarisation_setting(letters):
            bases.setdefault(letters.translate(_AXES), {})[letters.translate(_BITS)] = row
    complete = {
        basis: {bits: counts.values[row, 0] for bits, row in rows.items()}
        for basis, rows in bases.items()
        if len(rows) == counts.dimension
    }
    for basis in complete:
        exposures = counts.exposures[list(bases[basis].values())]
        if np.ptp(exposures) > _OUTCOME_TOLERANCE * exposures.max():
            raise InputError(
                f"the arm {name!r} has unequal exposures within the basis {basis}, so its counts "
                "are not shots; count all its projectors equally long, or use estimate_constants"
            )
    if not complete:
        raise InputError(
            f"the arm {name!r} has one projector a setting and no complete basis, such as HH, HV, "
            "VH and VV, so its number of shots is unknown; use estimate_constants"
        )
    converted = Counts(complete)
    converted.notes = counts.notes
    if len(complete) < len(bases):
        converted.notes += ("only the bases with counts for every projector are used",)
    return converted


def _listed(names: list[str], most: int = 4) -> str:
    return ", ".join(names[:most]) + (", ..." if len(names) > most else "")
