"""Counts of measurement outcomes, and the linear estimates that they give."""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from quantumkinf.base.conversion import as_numbers, as_reals
from quantumkinf.base.errors import InputError
from quantumkinf.base.limits import check_entries
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.observables import as_measurement, as_observable, as_observables
from quantumkinf.base.settings import ExplicitSettings, PauliSettings, Settings, padded_effects
from quantumkinf.base.types import EffectLike, MatrixLike, MeasurementLike, RealLike
from quantumkinf.counts import labels
from quantumkinf.counts.tables import data_frame_entries

#: A `Counts`, or anything that its constructor takes: a dict of counts by setting, or a DataFrame.
type CountsLike = Any

#: How far from 1 a sum of probabilities may be when they were typed with three decimals or so.
_TYPED_SUM = 0.01
#: Beyond this condition number, undoing the readout errors leaves nothing but noise.
_MAX_READOUT_CONDITION = 1e8

#: A sampler's result, an `ExperimentData`, or the list from its `data()`. Qiskit is not imported.
type QiskitResult = Any


class Counts:
    """How often each outcome of each measurement setting occurred, for one source.

    Letter i of a setting goes with bit i of an outcome, both counted from the left, and with the
    i-th tensor factor. The bit 0 is the eigenvalue +1. Counts of one source add with `+`.

    Parameters
    ----------
    counts : mapping or DataFrame
        For Pauli settings, `{"XZ": {"00": 480, "01": 14, ...}, ...}`. An outcome that is left out
        has the count 0. A setting's counts may also be a list of all 2ⁿ, or a result of Qiskit's
        sampler. For one projector a setting, `{"HV": 19, "RD": 597, ...}`, where H = (1, 0),
        D = (1, 1)/√2 and R = (1, i)/√2. These are Poisson counts of a source of unknown, steady
        brightness. A DataFrame has the columns setting, outcome and count, or is a wide table.
    reverse_bits : bool
        Read every outcome from the right. Qiskit prints qubit 0 last, so pass True if the first
        letter of your settings is qubit 0. Settings that are Qiskit's Pauli labels need no change.
    readout : array, optional
        The confusion matrix `(2ⁿ, 2ⁿ)` of Pauli settings, or one `(2, 2)` for each qubit, in the
        order of the letters. Entry [i, j] is the probability of reading i when the outcome is j.
        It becomes part of the effects; the counts stay as they are.
    exposures : mapping or array, optional
        How long each projector was counted, in any one unit. By default all are equal.
    shots : mapping or array, optional
        The shots of each Pauli setting, or one number for all. With it, `counts` may hold relative
        frequencies.

    Attributes
    ----------
    names : tuple of str
        The settings.
    values : ndarray, shape (settings, outcomes)
        The counts. An outcome's column is the number that its bits spell.
    shots : ndarray, shape (settings,)
        The sum of each setting's counts.
    exposures : ndarray, shape (settings,)
        What each setting's expected counts are proportional to: its shots, unless `poisson`.
    poisson : bool
        Whether there is one projector a setting, so that the number of shots is unknown.
    dimension : int
        The dimension d of the state.
    notes : tuple of str
        Corrections that the counts' file asks for, and that were not applied.

    Raises
    ------
    InputError
        If a count is negative, missing or repeated, the settings differ in length, or the numbers
        are probabilities without their shots.

    Examples
    --------
    >>> from quantumkinf import Counts
    >>> counts = Counts({"Z": {"0": 90, "1": 10}, "X": {"0": 55, "1": 45}})
    >>> counts + Counts({"Z": {"0": 100}})
    Counts(2 settings, 300 shots, dimension 2)
    >>> round(counts.mean([[1, 0], [0, 0]]), 3)
    0.9
    """

    settings: Settings
    values: Array
    exposures: Array
    notes: tuple[str, ...] = ()

    def __init__(
        self,
        counts: CountsLike,
        *,
        reverse_bits: bool = False,
        readout: MatrixLike | None = None,
        exposures: Mapping[str, float] | RealLike | None = None,
        shots: Mapping[str, float] | RealLike | None = None,
    ) -> None:
        if hasattr(counts, "columns"):
            table = data_frame_entries(counts)
            counts = table.counts
            exposures = table.exposures if exposures is None else exposures
            shots = table.shots if shots is None else shots
        if not hasattr(counts, "items"):
            raise InputError(
                'counts must map settings to their counts, as in {"XX": {"00": 480, ...}, ...}, '
                f"not be a {type(counts).__name__}"
            )
        entries = list(counts.items())
        names = labels.setting_names(setting for setting, _ in entries)
        given = [(name, entry) for name, (_, entry) in zip(names, entries, strict=True)]
        if labels.is_pauli_setting(names[0]):
            if exposures is not None:
                raise InputError(
                    "exposures are for one projector a setting, not for Pauli settings"
                )
            settings = PauliSettings(names, _confusion_matrix(readout, len(names[0])))
            rows = [labels.outcome_counts(entry, name, reverse_bits) for name, entry in given]
            self._fill(settings, _with_shots(np.array(rows), shots, names))
            return
        if readout is not None or shots is not None:
            raise InputError("readout and shots are for Pauli settings, not for polarisations")
        kets = [reduce(np.kron, (labels.POLARISATIONS[p] for p in name)) for name in names]
        self._fill_projectors(names, np.array(kets), [entry for _, entry in given], exposures)

    @classmethod
    def from_povms(
        cls,
        povms: Iterable[MeasurementLike] | Mapping[str, MeasurementLike],
        counts: Iterable[RealLike] | Mapping[str, RealLike],
    ) -> Counts:
        """Counts of any measurements, in any dimension.

        Parameters
        ----------
        povms : sequence or mapping
            The effects `(outcomes, d, d)` of each setting. The numbers of outcomes may differ.
        counts : sequence or mapping
            For each setting, the count of each outcome.

        Returns
        -------
        Counts

        Examples
        --------
        >>> import numpy as np
        >>> from quantumkinf import Counts
        >>> Counts.from_povms([[np.diag(row) for row in np.eye(3)]], [[70, 20, 10]])
        Counts(1 setting, 100 shots, dimension 3)
        """
        named, tallies = _by_name(povms), _by_name(counts)
        if not named or len(named) != len(tallies):
            raise InputError(f"there are {len(named)} POVMs, and counts for {len(tallies)}")
        checked: list[Array] = []
        for name, povm in named.items():
            dimension = checked[0].shape[-1] if checked else None
            checked.append(as_measurement(povm, f"povms[{name}]", dimension))
        settings = ExplicitSettings(tuple(named), padded_effects(checked))
        values = np.zeros(settings.shape)
        rows = _in_order(tallies, named) if isinstance(counts, Mapping) else tallies.values()
        for place, (name, povm, row) in enumerate(zip(named, checked, rows, strict=True)):
            if np.shape(row) != (len(povm),):
                raise InputError(f"the setting {name} needs a list of {len(povm)} counts")
            for outcome, count in enumerate(row):
                values[place, outcome] = labels.checked_count(count, f"outcome {outcome} of {name}")
        return cls.from_arrays(settings, values)

    @classmethod
    def from_projectors(
        cls, projectors: MatrixLike, counts: RealLike, exposures: RealLike | None = None
    ) -> Counts:
        """Poisson counts behind one projector a setting, such as photon coincidences.

        The expected count of setting j is b · tⱼ · Tr Eⱼρ, for an unknown brightness b.

        Parameters
        ----------
        projectors : array
            Kets `(settings, d)`, which need not be normalised, or positive matrices
            `(settings, d, d)`.
        counts : array, shape (settings,)
        exposures : array, shape (settings,), optional
            The tⱼ: times, multiplied by detector efficiencies where those differ.

        Returns
        -------
        Counts

        Examples
        --------
        >>> from quantumkinf import Counts
        >>> counts = Counts.from_projectors([[1, 0], [0, 1]], [900, 200], exposures=[1, 2])
        >>> round(counts.mean([[1, 0], [0, 0]]), 3)
        0.9
        """
        given = as_numbers(projectors, "projectors")[0]
        if given.ndim not in (2, 3) or np.shape(counts) != given.shape[:1]:
            raise InputError(
                f"projectors has shape {given.shape} and counts {np.shape(counts)}; expected kets "
                "(settings, d) or matrices (settings, d, d), and one count for each"
            )
        made = cls.__new__(cls)
        made._fill_projectors(tuple(map(str, range(len(given)))), given, counts, exposures)
        return made

    @classmethod
    def from_qiskit(
        cls,
        result: QiskitResult,
        settings: Iterable[str] | None = None,
        readout: MatrixLike | None = None,
    ) -> Counts:
        """Counts from Qiskit's sampler, or from a `StateTomography` of qiskit-experiments.

        Qiskit's order is kept throughout: qubit 0 is the last letter, the last bit and the last
        tensor factor. Qiskit's states and operators can therefore serve as the effect unchanged.

        Parameters
        ----------
        result
            A sampler's result, with one circuit for each of `settings`. Without `settings`, the
            `ExperimentData` of a tomography in the Pauli basis, or the list from its `data()`.
        settings : sequence of str, optional
            The Pauli label of each circuit. Circuits with the same label are added.
        readout : array, optional
            As for `Counts`.

        Returns
        -------
        Counts

        Examples
        --------
        >>> from quantumkinf import Counts
        >>> data = [{"counts": {"00": 52, "11": 48}, "metadata": {"m_idx": [0, 1]}}]
        >>> Counts.from_qiskit(data).names
        ('XZ',)
        """
        if settings is None:
            return cls(labels.tomography_entries(result), readout=readout)
        circuits, names = list(result), [str(setting) for setting in settings]
        if len(circuits) != len(names) or not names:
            raise InputError(f"the result has {len(circuits)} circuits, for {len(names)} settings")
        totals: dict[str, Array] = {}
        for name, circuit in zip(names, circuits, strict=True):
            (name,) = labels.setting_names([name])
            totals[name] = totals.get(name, 0) + labels.outcome_counts(circuit, name, False)
        return cls(totals, readout=readout)

    @classmethod
    def from_arrays(
        cls, settings: Settings, values: Array, exposures: Array | None = None
    ) -> Counts:
        """Counts from the attributes of other counts, such as a simulated repeat of them.

        Parameters
        ----------
        settings : Settings
            The `settings` of a `Counts`.
        values : ndarray, shape (settings, outcomes)
        exposures : ndarray, shape (settings,), optional
            Used only for one projector a setting.

        Returns
        -------
        Counts

        Examples
        --------
        >>> from quantumkinf import Counts
        >>> counts = Counts({"Z": [90, 10]})
        >>> Counts.from_arrays(counts.settings, 10 * counts.values)
        Counts(1 setting, 1,000 shots, dimension 2)
        """
        made = cls.__new__(cls)
        made._fill(settings, np.array(values, float), exposures)
        return made

    @property
    def names(self) -> tuple[str, ...]:
        return self.settings.names

    @property
    def dimension(self) -> int:
        return self.settings.dimension

    @property
    def poisson(self) -> bool:
        return not self.settings.normalised

    @property
    def shots(self) -> Array:
        return self.values.sum(-1)

    @property
    def frequencies(self) -> Array:
        """The counts per shot, or per unit of exposure: `(settings, outcomes)`."""
        return self.values / self.exposures[:, None]

    def weights(self, effect: EffectLike, *, by_shots: bool = True) -> Array:
        """The weight of each outcome of each setting in the linear estimate of a mean.

        The weights satisfy Σ w_so E_so = F. Row s is thus an observable of setting s alone, and
        the means of the rows add up to Tr ρF. A constant row belongs to a setting that F does not
        need. With one projector a setting, divide Σ w·frequencies by the same sum for F = I.

        Parameters
        ----------
        effect : EffectLike
            The observable F.
        by_shots : bool
            Where several settings measure one term of F, share it in proportion to their shots,
            which lowers the variance. If False, share it equally, so that the weights depend on
            the settings alone.

        Returns
        -------
        ndarray, shape (settings, outcomes)

        Raises
        ------
        InputError
            If the settings do not span F.

        Examples
        --------
        >>> from quantumkinf import Counts
        >>> Counts({"Z": [90, 10], "X": [55, 45]}).weights([[1, 0], [0, -1]]).tolist()
        [[1.0, -1.0], [0.0, 0.0]]
        """
        matrix = as_observable(effect, "effect", self.dimension).matrix
        shots = self.exposures if by_shots else np.ones(len(self.names))
        return self.settings.weights(matrix, shots, "the effect")

    def mean(self, effect: EffectLike) -> float:
        """The linear estimate of Tr ρF. Noise can carry it outside the spectrum of F.

        Parameters
        ----------
        effect : EffectLike
            The observable F.

        Returns
        -------
        float

        Examples
        --------
        >>> from quantumkinf import Counts
        >>> round(Counts({"Z": [90, 10]}).mean([[1, 0], [0, -1]]), 3)
        0.8
        """
        total = float(np.vdot(self.weights(effect), self.frequencies))
        if not self.poisson:
            return total
        return total / float(np.vdot(self.weights(np.eye(self.dimension)), self.frequencies))

    def select(self, names: Iterable[str]) -> Counts:
        """The counts of some of the settings.

        Parameters
        ----------
        names : sequence of str

        Returns
        -------
        Counts

        Examples
        --------
        >>> from quantumkinf import Counts
        >>> Counts({"Z": [90, 10], "X": [55, 45]}).select(["X"])
        Counts(1 setting, 100 shots, dimension 2)
        """
        rows = np.array(_in_order({name: row for row, name in enumerate(self.names)}, names))
        return Counts.from_arrays(
            self.settings.select(rows), self.values[rows], self.exposures[rows]
        )

    def with_bits_reversed(self) -> Counts:
        """The counts with each outcome of a Pauli setting read from its other end.

        Returns
        -------
        Counts
            Other kinds of counts have no bits, and are returned as they are.

        Examples
        --------
        >>> from quantumkinf import Counts
        >>> Counts({"XZ": {"01": 7}}).with_bits_reversed().values.tolist()
        [[0.0, 0.0, 7.0, 0.0]]
        """
        if not isinstance(self.settings, PauliSettings):
            return self
        turned = Counts.from_arrays(self.settings, labels.with_bits_reversed(self.values))
        turned.notes = self.notes
        return turned

    def __add__(self, other: CountsLike) -> Counts:
        other = as_counts(other, "the counts to add")
        settings, rows = _union(self.settings, other.settings)
        values, exposures = np.zeros(settings.shape), np.zeros(settings.shape[0])
        for part, places in (self, np.arange(len(self.names))), (other, rows):
            np.add.at(values[:, : part.values.shape[1]], places, part.values)
            np.add.at(exposures, places, part.exposures)
        total = Counts.from_arrays(settings, values, exposures)
        total.notes = tuple(dict.fromkeys(self.notes + other.notes))
        return total

    def __radd__(self, other: CountsLike) -> Counts:
        # sum() starts from 0.
        return self if isinstance(other, int) and other == 0 else as_counts(other) + self

    def __repr__(self) -> str:
        settings = f"{len(self.names):,} setting{'s' * (len(self.names) > 1)}"
        total = f"{self.values.sum():,.0f} {'detections' if self.poisson else 'shots'}"
        return f"Counts({settings}, {total}, dimension {self.dimension})"

    def _fill(self, settings: Settings, values: Array, exposures: Array | None = None) -> None:
        if values.shape != settings.shape or not (values >= 0).all():
            raise InputError(f"the counts must be an array {settings.shape} of numbers ≥ 0")
        shots = values.sum(-1)
        self.settings, self.values, self.exposures = settings, values, shots
        if self.poisson:
            self.exposures = np.ones(len(values)) if exposures is None else exposures
        if not shots.any() or not self.exposures.all():
            empty = settings.names[int(shots.argmin())]
            raise InputError(f"the setting {empty} has no counts; measure it, or leave it out")
        if shots.max() <= 1 + _TYPED_SUM and (values % 1).any():
            raise InputError(
                "these are probabilities, not counts, and error bars depend on the number of "
                "shots; give the counts, or the shots of each setting (shots= in Python)"
            )

    def _fill_projectors(
        self, names: tuple[str, ...], projectors: Array, counts: Any, exposures: RealLike | None
    ) -> None:
        if projectors.ndim == 2:
            check_entries((*projectors.shape, projectors.shape[1]), "the projectors", "use fewer")
            norms = np.linalg.norm(projectors, axis=-1, keepdims=True)
            if not norms.all():
                raise InputError(f"the ket of projector {names[int(norms.argmin())]} is zero")
            kets = projectors / norms
            projectors = kets[:, :, None] * kets[:, None, :].conj()
        else:
            checked = as_observables(projectors, "projectors")
            if (checked.eigenvalues[:, 0] < -checked.tolerance * checked.norm).any():
                raise InputError("projectors must be kets or positive matrices")
            projectors = checked.matrix
        values = [labels.checked_count(n, name) for n, name in zip(counts, names, strict=True)]
        if exposures is not None:
            exposures = _for_each_setting(exposures, names, "exposures")
        settings = ExplicitSettings(names, projectors[:, None].astype(complex), normalised=False)
        self._fill(settings, np.array(values)[:, None], exposures)


def as_counts(given: CountsLike, name: str = "counts") -> Counts:
    """`given` as `Counts`. An error names the argument."""
    if isinstance(given, Counts):
        return given
    try:
        return Counts(given)
    except InputError as error:
        raise type(error)(f"{name}: {error}") from None


def _for_each_setting(given: Any, names: tuple[str, ...], what: str) -> Array:
    """A positive number for each setting, from one number, a list or a mapping."""
    if isinstance(given, Mapping):
        given = _in_order({labels.letters_of(name): entry for name, entry in given.items()}, names)
    numbers = as_reals(given, what)[0]
    if numbers.shape not in ((), (len(names),)) or numbers.min() <= 0:
        raise InputError(f"{what} must be {len(names)} positive numbers, one for each setting")
    return numbers * np.ones(len(names))


def _with_shots(values: Array, shots: Any, names: tuple[str, ...]) -> Array:
    """The counts, from rows that hold counts, probabilities or percentages of `shots`."""
    if shots is None:
        return values
    shots, sums = _for_each_setting(shots, names, "shots"), values.sum(-1)
    for whole in shots, 1, 100:
        if (abs(sums / whole - 1) <= _TYPED_SUM).all():
            counts = values * (shots / whole)[:, None]
            return counts.round() if np.array_equal(counts.round().sum(-1), shots) else counts
    row = int(abs(sums / shots - 1).argmax())
    raise InputError(
        f"the counts of {names[row]} add up to {sums[row]:g}, not to its {shots[row]:g} shots; "
        "if outcomes were discarded on purpose, leave out the shots"
    )


def _by_name(given: Any) -> dict[str, Any]:
    pairs = given.items() if isinstance(given, Mapping) else enumerate(given)
    return {str(name): entry for name, entry in pairs}


def _in_order(given: Mapping[str, Any], names: Iterable[str]) -> list[Any]:
    try:
        return [given[name] for name in names]
    except KeyError as missing:
        raise InputError(f"there is no entry for the setting {missing.args[0]}") from None


def _confusion_matrix(given: MatrixLike | None, qubits: int) -> Array | None:
    if given is None:
        return None
    matrices, d = as_reals(given, "readout")[0], 2**qubits
    if matrices.shape not in ((d, d), (qubits, 2, 2)):
        raise InputError(
            f"readout has shape {matrices.shape}; expected ({d}, {d}), or ({qubits}, 2, 2) with "
            "one matrix for each qubit"
        )
    if matrices.min() < 0 or abs(matrices.sum(-2) - 1).max() > _TYPED_SUM:
        by_rows = matrices.min() >= 0 and abs(matrices.sum(-1) - 1).max() <= _TYPED_SUM
        raise InputError(
            "each column of readout must hold probabilities that sum to 1: entry [i, j] is the "
            f"probability of reading i when the outcome is j{'; transpose it' * int(by_rows)}"
        )
    if abs(matrices.sum(-1) - 1).max() < abs(matrices.sum(-2) - 1).max() / 2 - 1e-12:
        raise InputError("the rows of readout sum to 1, but its columns must; transpose it")
    matrices = matrices / matrices.sum(-2, keepdims=True)
    matrix = reduce(np.kron, matrices) if matrices.ndim == 3 else matrices
    if np.linalg.cond(matrix) > _MAX_READOUT_CONDITION:
        raise InputError("readout is singular: some outcomes cannot be told apart")
    return matrix


def _union(first: Settings, second: Settings) -> tuple[Settings, Array]:
    """The settings of both, starting with those of `first`, and the places of `second`'s."""
    if (first.dimension, first.normalised) != (second.dimension, second.normalised):
        raise InputError(
            "counts can be added only if they have one dimension, and if both or neither have "
            "one projector a setting"
        )
    if (
        isinstance(first, PauliSettings)
        and isinstance(second, PauliSettings)
        and np.array_equal(first.rule.response, second.rule.response)
    ):
        places = {name: row for row, name in enumerate(dict.fromkeys(first.names + second.names))}
        same = len(places) == len(first.names)
        settings = first if same else PauliSettings(tuple(places), first.readout)
        return settings, np.array(_in_order(places, second.names))
    # A setting is the same only if its effects are, whatever its name.
    effects = padded_effects([*first.effects(), *second.effects()])
    kept = list(range(len(first.names)))
    names, rows = list(first.names), []
    known = {effects[row].round(12).tobytes(): row for row in kept}
    for row, name in enumerate(second.names, len(first.names)):
        rows.append(known.setdefault(effects[row].round(12).tobytes(), len(kept)))
        if rows[-1] == len(kept):
            kept.append(row)
            names.append(f"{name} ({len(kept)})" if name in names else name)
    return ExplicitSettings(tuple(names), effects[kept], first.normalised), np.array(rows)
