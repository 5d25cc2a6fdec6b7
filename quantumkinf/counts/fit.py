"""The maximum-likelihood state of a source, from its counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from quantumkinf.base.errors import ConvergenceError, InputError
from quantumkinf.base.limits import check_dimension
from quantumkinf.base.linear_algebra import Array, dagger
from quantumkinf.base.results import Result, to_jsonable
from quantumkinf.base.settings import ExplicitSettings, PauliSettings, Settings
from quantumkinf.counts.counts import Counts, CountsLike, as_counts
from quantumkinf.counts.likelihood import maximise_likelihood
from quantumkinf.counts.model_check import ModelCheck, check_model

if TYPE_CHECKING:
    from qutip import Qobj

#: Seven qubits take seconds; eight would take a minute or more.
MAX_FIT_DIMENSION = 128
#: The gap in log-likelihood that ends the search. Shot noise alone moves it by about d²/2.
_GAP = 0.01
#: The gap that is enough for the check of the model, in units of √cells.
_CHECK_GAP = 0.1
#: The gap per count lies between these, so that few counts still give six digits, and that very
#: many ask for no more than float64 can certify.
_LARGEST_GAP_PER_COUNT, _SMALLEST_GAP_PER_COUNT = 1e-6, 1e-13
#: The search runs in stages, each scaled by the eigenvalues that the last one found. A stage is its
#: number of steps, and the uncertainty of those eigenvalues relative to the shot noise.
_STAGES = ((70, 1.0), (200, 0.1), (500, 0.01), (2000, 0.001), (20000, 0.001))
#: A drop in deviance of 2 ln 10⁶: the reversed order of bits must be a million times as likely.
_DECISIVE_DEVIANCE = 27.6
#: Directions that the projectors together reach less than this, relatively, are never detected.
_UNDETECTED = 1e-12
#: What `Compiled.for_work` needs: the NumPy time of a small fit, and the time to compile.
_NUMPY_SECONDS, _COMPILE_SECONDS = 0.01, 15.0


@dataclass(frozen=True, repr=False, eq=False)
class StateFit(Result):
    """A state of greatest likelihood.

    Attributes
    ----------
    state : ndarray, shape (d, d)
        The density matrix.
    log_likelihood : float
        Σ n ln p, over the counts n and their probabilities p. With one projector a setting, p is
        the share of all detections that is expected there.
    gap : float
        No state has a log-likelihood above `log_likelihood + gap`.
    determined : bool
        Whether the settings determine the state. If not, other states fit equally well.
    counts : Counts
        The counts that were fitted.
    expected : ndarray, shape (settings, outcomes)
        The counts that `state` predicts.
    check : ModelCheck
        Whether shot noise explains the difference between the two.

    Examples
    --------
    >>> from quantumkinf import fit_state
    >>> fit = fit_state({"X": [50, 50], "Y": [50, 50], "Z": [90, 10]})
    >>> fit.state.real.round(3).diagonal().tolist(), fit.determined
    ([0.9, 0.1], True)
    """

    state: Array
    log_likelihood: float
    gap: float
    determined: bool
    counts: Counts
    expected: Array

    columns: ClassVar[tuple[str, ...]] = ("log_likelihood", "gap")

    @cached_property
    def check(self) -> ModelCheck:
        counts, d = self.counts, self.counts.dimension
        total = counts.values.sum()
        # An eigenvalue worth less than one count is on the boundary, and is no free parameter.
        rank = int(np.count_nonzero(np.linalg.eigvalsh(self.state) * total > 1))
        # At the boundary the fit moves freely in rank² directions, and is partly held back in the
        # 2 · rank · (d − rank) that turn its support. Half of those are counted.
        parameters = max(min(rank * d, counts.settings.rank) - 1, 0)
        groups = 1 if counts.poisson else len(counts.names), -1
        return check_model(counts.values.reshape(groups), self.expected.reshape(groups), parameters)

    def heading(self) -> str:
        caveat = "" if self.determined else ", one of many since the settings do not determine it"
        return f"StateFit of dimension {len(self.state)}{caveat}; {self.check}"

    def to_dict(self) -> dict[str, Any]:
        names = "state", "log_likelihood", "gap", "determined", "check"
        return {name: to_jsonable(getattr(self, name)) for name in names}

    def to_qutip(
        self, name: str | None = None, dims: Sequence[Sequence[int]] | None = None
    ) -> "Qobj | list[Qobj]":
        return super().to_qutip(name or "state", dims)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """Lets a fit stand wherever a state is taken."""
        if not self.determined:
            raise InputError("the settings of this fit do not determine a state")
        return np.array(self.state, dtype, copy=copy)


def fit_state(counts: CountsLike) -> StateFit:
    """The state that makes the counts most likely, with a certificate of optimality.

    It maximises Σ nⱼ ln Tr Eⱼρ over density matrices. The certified gap is below 0.01, up to 1e11
    counts. The fit is biased for nearly pure states, so take means and their error bars from
    `estimate_constants`.

    Parameters
    ----------
    counts : Counts or mapping
        The counts of one source, on at most 7 qubits.

    Returns
    -------
    StateFit
        The `state`, its `log_likelihood` and `gap`, and a `check` of the model.

    Raises
    ------
    InputError
        If the counts fit a state only with the bits of their outcomes reversed.
    ConvergenceError
        If the gap could not be certified.

    Examples
    --------
    >>> from quantumkinf import fit_state
    >>> fit = fit_state({"Z": [10, 0], "X": [7, 3], "Y": [5, 5]})
    >>> round(fit.log_likelihood, 4), fit.gap < 0.01, fit.check.passed
    (-13.3214, True, True)
    >>> fit.state.real.round(3).tolist()
    [[0.982, 0.134], [0.134, 0.018]]
    """
    return checked_fit(as_counts(counts), "counts")


def compile_fit() -> None:
    """Compile the search now, or load it from the cache, so that every later fit is fast.

    This is never needed: fits run as NumPy code, and the search compiles itself once there have
    been enough of them to repay that. Call it before timing small fits.

    Examples
    --------
    >>> from quantumkinf.counts import compile_fit
    >>> compile_fit()  # doctest: +SKIP
    """
    search = maximise_likelihood.for_work(_COMPILE_SECONDS, _COMPILE_SECONDS)
    search(PauliSettings(("Z",)).rule, np.full(2, 0.5), np.eye(2, dtype=complex) / 2, 1.0, 1.0, 0)


def checked_fit(counts: Counts, name: str, for_check_only: bool = False) -> StateFit:
    """`fit_state`, with the name that errors give to the counts.

    A fit `for_check_only` ends once its deviance is right to a fraction of its own noise.
    """
    check_dimension(counts.dimension, name, MAX_FIT_DIMENSION)
    total = float(counts.values.sum())
    gap = (
        _CHECK_GAP * sqrt(counts.values.size)
        if for_check_only
        else min(_GAP, _LARGEST_GAP_PER_COUNT * total)
    )
    tolerance = max(gap / total, _SMALLEST_GAP_PER_COUNT)
    fit = _fit(counts, tolerance)
    if isinstance(counts.settings, PauliSettings) and counts.dimension > 2 and not fit.check.passed:
        other = _fit(counts.with_bits_reversed(), tolerance).check
        if other.passed and other.deviance < fit.check.deviance - _DECISIVE_DEVIANCE:
            raise InputError(
                f"{name}: these fit a state only with the bits of each outcome reversed (deviance "
                f"{other.deviance:,.0f} in place of {fit.check.deviance:,.0f}); Qiskit, for one, "
                "prints qubit 0 last. Add --reverse-bits (reverse_bits=True in Python), or drop it "
                "if you gave it"
            )
    return fit


def _fit(counts: Counts, tolerance: float) -> StateFit:
    values, settings = counts.values.ravel(), counts.settings
    start = settings.invert(counts.frequencies, counts.exposures)
    if counts.poisson:
        # With G = Σ tE, the effects G^-½ tE G^-½ are one POVM, on the state G^½ ρ G^½.
        effects = settings.effects() * counts.exposures[:, None, None, None]
        reach, vectors = np.linalg.eigh(effects.sum((0, 1)))
        kept = reach > _UNDETECTED * reach[-1]
        root, inverse_root = (vectors[:, kept] * reach[kept] ** power for power in (0.5, -0.5))
        povm = ExplicitSettings(
            ("all",), (dagger(inverse_root) @ effects @ inverse_root).swapaxes(0, 1)
        )
        state, probabilities, gap = _search(
            povm, values, dagger(root) @ start @ root / values.sum(), tolerance
        )
        state = inverse_root @ state @ dagger(inverse_root)
        state /= np.trace(state).real
        expected = probabilities.reshape(settings.shape) * values.sum()
    else:
        state, probabilities, gap = _search(settings, values, start, tolerance)
        expected = probabilities.reshape(settings.shape) * counts.exposures[:, None]
    log_likelihood = float(values @ np.log(probabilities + (values == 0)))
    return StateFit(state, log_likelihood, gap, settings.complete, counts, expected)


def _search(
    settings: Settings, values: Array, state: Array, tolerance: float
) -> tuple[Array, Array, float]:
    """The best state, its probabilities and its certified gap, starting near `state`."""
    total = float(values.sum())
    noise = sqrt(settings.dimension / total)
    search = maximise_likelihood.for_work(_NUMPY_SECONDS, _COMPILE_SECONDS)
    for steps, uncertainty in _STAGES:
        state, probabilities, gap = search(
            settings.rule, values / total, state, uncertainty * noise, tolerance, steps
        )
        if gap <= tolerance:
            return state, probabilities, max(float(gap), 0.0) * total
    raise ConvergenceError(
        f"the likelihood could be certified only to within {gap * total:.2g} of its maximum; "
        "this happens if an outcome with counts has a zero effect, or with 1e9 shots or more in "
        "settings that do not determine the state"
    )
