"""The measured, sandwiched and Petz Rényi divergences. docs/extensions.md has the formulas."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from math import inf, log
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from quantumkinf.base.brackets import MAX_WIDTH, Certificate, MeasuredBracket, require_narrow
from quantumkinf.base.conversion import as_order
from quantumkinf.base.errors import InputError, UndeterminedWarning
from quantumkinf.base.limits import MAX_DIMENSION, MAX_SOLVER_DIMENSION
from quantumkinf.base.linear_algebra import Array, dagger, flattened, shaped, squared_modulus
from quantumkinf.base.rounding import DOUBLE, SINGLE, round_off
from quantumkinf.base.states import States
from quantumkinf.base.types import StateLike
from quantumkinf.divergences.support import support_of
from quantumkinf.divergences.umegaki import as_pair
from quantumkinf.solver import newton

#: A bracket wider than this share of the value, or of 0.01 nats, comes with a warning.
_ACCURACY = {DOUBLE: 1e-6, SINGLE: 1e-3}
#: An overlap of two eigenvectors above this is never put down to round-off.
_LARGEST_TILT = 1e-8
#: Graded singular values are computed in bands of this range in their logarithm, so that none
#: underflows. Columns further than `_BAND_MARGIN` outside a band change it by less than round-off.
_BAND, _BAND_MARGIN = 200.0, 25.0


@dataclass(frozen=True, repr=False, eq=False)
class RenyiDivergence(MeasuredBracket):
    """A Rényi divergence in nats and, for the measured one, an optimal measurement.

    Attributes
    ----------
    value, lower, upper : float or ndarray
        The divergence and its bounds. They include what round-off in the eigenvalues of the states
        can change, where that exceeds 1e-9. Otherwise the bounds of a closed form equal its value.
    alpha : float
        The order.
    kind : str
        "measured", "sandwiched" or "petz".
    basis, measurement : ndarray
        For the measured kind, the vectors of an optimal measurement as columns, and its effects.

    Examples
    --------
    >>> import quantumkinf as qk
    >>> found = qk.renyi_divergence([[0.5, 0], [0, 0.5]], [[0.9, 0], [0, 0.1]], 2)
    >>> found.kind, round(float(found.value), 6)  # ln(25/9)
    ('measured', 1.021651)
    """

    alpha: float
    kind: str

    columns: ClassVar[tuple[str, ...]] = ("value", "lower", "upper")

    def heading(self) -> str:
        return f"RenyiDivergence: {self.kind}, of order {self.alpha:g}"

    @property
    def basis(self) -> Array:
        if self.kind != "measured":
            raise AttributeError(f"no measurement attains the {self.kind} divergence")
        return self.certificate.eigenvectors


def renyi_divergence(
    rho: StateLike,
    sigma: StateLike,
    alpha: float,
    kind: Literal["measured", "sandwiched", "petz"] = "measured",
) -> RenyiDivergence:
    """The Rényi divergence of order α between two states, in nats. It is ln Q / (α − 1), with

        measured:    Q = Σ p^α q^(1−α), for the outcome laws p and q of the best measurement
        sandwiched:  Q = Tr (σ^γ ρ σ^γ)^α,  γ = (1 − α)/2α
        petz:        Q = Tr ρ^α σ^(1−α)

    The orders 0, 1 and inf are limits. At α = 1 these are D_M, D and D. At α = ½ the first two are
    −ln of the fidelity ‖√ρ √σ‖₁², and at α = inf they are D_max.

    Parameters
    ----------
    rho, sigma : StateLike, shape (..., d, d)
        Two states, or stacks of states that broadcast together.
    alpha : float
        The order, from 0 to inf.
    kind : {"measured", "sandwiched", "petz"}
        Which divergence.

    Returns
    -------
    RenyiDivergence
        With `value`, `lower` and `upper`, and for the measured kind `basis` and `measurement`.
        For α ≥ 1 the value is inf unless ρ lies in the support of σ. For α < 1 it is inf only for
        orthogonal states.

    Raises
    ------
    InputError
        If an argument is no state, the two do not match in dimension, α is negative, or `kind` is
        unknown.
    ConvergenceError
        If the solver could not bring the bounds on a measured divergence together.

    Warns
    -----
    UndeterminedWarning
        If round-off in the small eigenvalues of a dense matrix leaves fewer than six digits
        (three for float32).

    Examples
    --------
    >>> import numpy as np
    >>> import quantumkinf as qk
    >>> rho, sigma = [[0.5, 0.45], [0.45, 0.5]], np.diag([0.95, 0.05])
    >>> for kind in "measured", "sandwiched", "petz":
    ...     print(f"{qk.renyi_divergence(rho, sigma, 2, kind):.6f}")
    1.803879
    1.963108
    2.254058
    """
    alpha = as_order(alpha)
    if not (isinstance(kind, str) and kind.lower() in _KINDS):
        raise InputError(f"kind must be one of {', '.join(map(repr, _KINDS))}, not {kind!r}")
    name = kind.lower()
    limit = MAX_SOLVER_DIMENSION if name == "measured" else MAX_DIMENSION
    first, second, shape = as_pair(rho, sigma, limit)
    sides = zip(_spectra(first, shape), _spectra(second, shape), strict=True)
    outside = undetermined = np.zeros(shape, bool)
    if alpha >= 1 and not (second.eigenvalues > second.eigenvalue_errors()).all():
        support = support_of(second, first, first.populations_in(second.eigenvectors))
        outside, undetermined = support.infinite, support.undetermined
    flags = (flattened(np.asarray(flag), shape, 0) for flag in (outside, undetermined))
    found = [
        _bracket(_KINDS[name], alpha, *pair, *flag)
        for pair, *flag in zip(sides, *flags, strict=True)
    ]
    value, lower, upper, eigenvalues, basis = (
        shaped(np.array(part), shape) for part in zip(*found, strict=True)
    )
    accuracy = _ACCURACY[max(first.precision, second.precision)]
    if np.any(upper > lower + accuracy * np.maximum(lower, 1e-2)):
        warnings.warn(
            "The Rényi divergence is determined to few digits, as its `lower` and "
            "`upper` show: it depends on eigenvalues near the round-off of a matrix's entries. "
            "Pass the states as quantumkinf.Spectrum(eigenvalues, eigenvectors), computed from "
            "their definitions.",
            UndeterminedWarning,
            stacklevel=2,
        )
    result = RenyiDivergence(value, lower, upper, Certificate(eigenvalues, basis), alpha, name)
    return result.with_subsystems(first.subsystems or second.subsystems)


def exponential_mean(weights: Array, terms: Array, rate: float) -> float:
    """ln(Σ wᵢ e^(rate · tᵢ)) / rate, for weights that sum to 1, and its limits at 0 and ±inf.

    It keeps its digits as the rate tends to 0, and does not overflow for a large one.
    """
    weights, terms = weights[weights > 0], terms[weights > 0]
    if rate == 0:
        return float(weights @ terms)
    extreme = float(terms.max() if rate > 0 else terms.min())
    if abs(rate) == inf or abs(extreme) == inf:
        return extreme
    exponents = rate * (terms - extreme)
    excess = float(weights @ np.expm1(exponents))
    return (
        extreme + (np.log1p(excess) if excess > -0.5 else log(weights @ np.exp(exponents))) / rate
    )


def classical_renyi(p: Array, q: Array, alpha: float) -> float:
    """The Rényi divergence of a law p from non-negative weights q."""
    return exponential_mean(p, _log(p + (p == 0)) - _log(q), alpha - 1)


class _Spectrum(NamedTuple):
    """One state. Eigenvalues that cannot be told from zero are zero."""

    eigenvalues: Array  #: ascending
    eigenvectors: Array
    floors: Array  #: the least that each eigenvalue can be
    ceilings: Array  #: and the most; zero on a kernel that a clear gap separates from the support
    error: float  #: the largest round-off in an eigenvalue

    def is_rough(self) -> bool:
        """Whether round-off in the eigenvalues can move a divergence by more than `MAX_WIDTH`."""
        return bool((self.ceilings > (1 + MAX_WIDTH) * self.eigenvalues).any())

    def tilts(self) -> Array:
        """The angle by which round-off can have turned each eigenvector out of its eigenspace."""
        spacings = abs(self.eigenvalues[:, None] - self.eigenvalues)
        gaps = np.where(spacings > 2 * self.error, spacings, inf).min(-1)
        return np.minimum(self.error / gaps, _LARGEST_TILT)


class _Found(NamedTuple):
    """A divergence, with the spectrum of the optimal X where it is a measured one."""

    value: float
    lower: float
    upper: float
    eigenvalues: Array = np.empty(0)
    basis: Array = np.empty((0, 0))


_Kind = Callable[[_Spectrum, _Spectrum, float], _Found]


def _spectra(states: States, shape: tuple[int, ...]) -> list[_Spectrum]:
    eigenvalues, errors = states.eigenvalues, states.eigenvalue_errors()
    resolved, error = eigenvalues > errors, errors.max(-1, keepdims=True)
    floors, ceilings = (eigenvalues - errors) * resolved, eigenvalues + errors
    if not resolved.all():
        # As in `support_of`, a gap is clear if the support keeps half of the digits.
        least = np.where(resolved, eigenvalues, inf).min(-1, keepdims=True)
        ceilings *= resolved | (least < np.sqrt(error * eigenvalues[..., -1:]))
        eigenvalues = eigenvalues * resolved
    vectors = flattened(states.eigenvectors, shape, 2)
    spectra = (flattened(part, shape, 1) for part in (eigenvalues, floors, ceilings, error))
    return [
        _Spectrum(values, basis, low, high, largest[0])
        for basis, values, low, high, largest in zip(vectors, *spectra, strict=True)
    ]


def _bracket(
    kind: _Kind, alpha: float, rho: _Spectrum, sigma: _Spectrum, outside: bool, undetermined: bool
) -> _Found:
    """One divergence, and how far it moves as the eigenvalues move within their round-off.

    Every kind falls as an eigenvalue of σ grows and, below order 1, as one of ρ grows.
    """

    def moved(end: str) -> _Found:
        first = rho._replace(eigenvalues=getattr(rho, end)) if alpha < 1 else rho
        return kind(first, sigma._replace(eigenvalues=getattr(sigma, end)), alpha)

    if outside:
        certificate = np.where(sigma.eigenvalues > 0, 1.0, inf), sigma.eigenvectors
        return _Found(inf, inf, inf, *(certificate if kind is _measured else ()))
    if undetermined:
        found = moved("ceilings")._replace(value=inf, upper=inf)
    else:
        found = kind(rho, sigma, alpha)
        if sigma.is_rough() or (alpha < 1 and rho.is_rough()):
            lower, upper = moved("ceilings").lower, moved("floors").upper
            found = found._replace(lower=min(lower, found.lower), upper=max(upper, found.upper))
    value, lower, upper = (max(figure, 0.0) for figure in found[:3])
    return found._replace(value=value, lower=lower, upper=upper)


def _log(numbers: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.log(numbers)


def _overlaps(rho: _Spectrum, sigma: _Spectrum, alpha: float) -> Array:
    """⟨qⱼ|pᵢ⟩ at [j, i], with those that round-off explains set to zero.

    From order 1 on, `support_of` has found ρ to lie in the support of σ, so the kernel's are too.
    """
    overlaps = dagger(sigma.eigenvectors) @ rho.eigenvectors
    noise = round_off(len(overlaps)) * (abs(sigma.eigenvectors).T @ abs(rho.eigenvectors))
    overlaps[abs(overlaps) <= noise + sigma.tilts()[:, None] + rho.tilts()] = 0
    if alpha >= 1:
        overlaps[sigma.eigenvalues == 0] = 0
    return overlaps


def _factor(rho: _Spectrum, sigma: _Spectrum, alpha: float) -> Array:
    """A with AA† = ρ in the eigenbasis of σ, and a column for each positive eigenvalue of ρ."""
    return (_overlaps(rho, sigma, alpha) * np.sqrt(rho.eigenvalues))[:, rho.eigenvalues > 0]


def _petz(rho: _Spectrum, sigma: _Spectrum, alpha: float) -> _Found:
    """The classical divergence between pᵢ |⟨qⱼ|pᵢ⟩|² and qⱼ |⟨qⱼ|pᵢ⟩|²."""
    weights = squared_modulus(_overlaps(rho, sigma, alpha))
    laws = weights * rho.eigenvalues, weights * sigma.eigenvalues[:, None]
    value = classical_renyi(laws[0].ravel(), laws[1].ravel(), alpha)
    return _Found(value, value, value)


def _sandwiched(rho: _Spectrum, sigma: _Spectrum, alpha: float) -> _Found:
    """Q is Σ s^2α over the singular values s of σ^γ A. Both Σ s² and the rest are means."""
    factor, logarithms = _factor(rho, sigma, alpha), _log(sigma.eigenvalues)
    populations = squared_modulus(factor).sum(-1)
    seen = (populations > 0) & (sigma.eigenvalues > 0)
    if not seen.any():
        return _Found(inf, inf, inf)
    if alpha < 0.5:
        powers = _graded_powers(factor[seen], (1 - alpha) * logarithms[seen], alpha)
        value = float(np.logaddexp.reduce(powers)) / (alpha - 1)
        return _Found(value, value, value)
    rate = 1 - 1 / alpha
    mean = exponential_mean(populations, -logarithms, rate)  # ln Σ s² = rate · mean
    scales = np.exp(-0.5 * rate * (logarithms[seen] + mean))
    shares = np.linalg.svd(scales[:, None] * factor[seen], compute_uv=False) ** 2
    value = mean + exponential_mean(shares, _log(shares), alpha - 1)
    return _Found(value, value, value)


def _graded_powers(rows: Array, levels: Array, alpha: float) -> Array:
    """ln s^2α for the singular values s of the `rows`, once each is scaled by e^(level / 2α).

    At a small order those scales span far more than float64 can hold, and every s counts.
    Gram–Schmidt, always on the largest scaled row, gives the matrix as (well conditioned) ·
    (diagonal) · (unitary), where the diagonal is held by its logarithm.
    """
    noise = 100 * round_off(len(rows)) ** 2 * squared_modulus(rows).sum(-1)
    columns: list[Array] = []
    pivots: list[float] = []
    while len(pivots) < rows.shape[1]:
        sizes = squared_modulus(rows).sum(-1)
        live = sizes > noise
        if not live.any():
            break
        heights = np.where(live, levels + alpha * np.log(np.where(live, sizes, 1)), -inf)
        top = heights.argmax()
        column = live * (rows @ rows[top].conj()) / sizes[top]
        rows = rows - np.outer(column, rows[top])
        pivots.append(heights[top])
        if alpha > 0:
            columns.append(column * np.exp(np.where(live, levels - levels[top], 0) / (2 * alpha)))
    powers = np.array(pivots)
    if alpha == 0:
        return powers
    matrix, depths = np.array(columns).T, (powers[0] - powers) / (2 * alpha)
    bands = np.cumsum(np.diff(depths, prepend=0) > _BAND_MARGIN) + depths // _BAND
    triangle = np.linalg.qr(matrix).R
    for band in np.unique(bands):
        own = bands == band
        least, most = depths[own].min(), depths[own].max()
        near = (depths >= least - _BAND_MARGIN) & (depths <= most + _BAND_MARGIN)
        block = triangle[np.ix_(near, near)] * np.exp(least - depths[near])
        values = np.linalg.svd(block, compute_uv=False)[own[near]]
        powers[own] = pivots[0] + 2 * alpha * (np.log(values) - least)
    return powers


def _measured(rho: _Spectrum, sigma: _Spectrum, alpha: float) -> _Found:
    """Below order ½ the states change places. X is infinite on the kernel of σ."""
    if alpha == 0:  # test for the support of ρ
        return _petz(rho, sigma, 0)._replace(eigenvalues=rho.eigenvalues, basis=rho.eigenvectors)
    if alpha < 0.5:
        found = _measured_from_half(sigma, rho, 1 - alpha, -alpha)
        value, lower, upper = (alpha / (1 - alpha) * figure for figure in found[:3])
        return found._replace(value=value, lower=lower, upper=upper)
    return _measured_from_half(rho, sigma, alpha, alpha - 1)


def _measured_from_half(rho: _Spectrum, sigma: _Spectrum, alpha: float, excess: float) -> _Found:
    """For α ≥ ½. The `excess` is α − 1, with all its digits."""
    overlaps, kept = _overlaps(rho, sigma, -inf if excess < 0 else alpha), sigma.eigenvalues > 0
    factor, weights = overlaps * np.sqrt(rho.eigenvalues), sigma.eigenvalues[kept]
    spectrum, offset = rho.eigenvalues, 0.0
    eigenvalues, basis = np.full(len(kept), inf), sigma.eigenvectors.astype(factor.dtype)
    if not kept.all():
        vectors, roots, _ = np.linalg.svd(factor[kept], full_matrices=False)
        inside, beyond = roots @ roots, squared_modulus(factor[~kept]).sum()
        if not inside:
            return _Found(inf, inf, inf, np.where(kept, 1.0, inf), basis)
        offset = -np.log1p(beyond / inside) * alpha / excess if beyond else 0.0
        roots *= np.arange(len(roots)) < np.count_nonzero(spectrum)
        factor, spectrum = vectors * roots / np.sqrt(inside), roots[::-1] ** 2 / inside
    if alpha == 0.5:
        found = _fidelity_measurement(factor, weights)
    elif 1 - 1 / alpha == 1:
        found = _max_measurement(factor, weights)
    else:
        found = _solved_measurement(factor, spectrum, weights, excess / alpha, excess)
    eigenvalues[kept], basis[:, kept] = found.eigenvalues, basis[:, kept] @ found.basis
    return _Found(
        found.value + offset, found.lower + offset, found.upper + offset, eigenvalues, basis
    )


def _fidelity_measurement(factor: Array, weights: Array) -> _Found:
    """−ln of the fidelity, attained by the eigenbasis of σ^-½ (σ^½ ρ σ^½)^½ σ^-½."""
    roots = np.sqrt(weights)[:, None]
    vectors, values, _ = np.linalg.svd(roots * factor)
    basis, sizes, _ = np.linalg.svd(vectors * np.sqrt(values) / roots)
    value = -2 * log(values.sum())
    return _Found(value, value, value, sizes**2 / values.sum(), basis)


def _max_measurement(factor: Array, weights: Array) -> _Found:
    """D_max, attained by any basis with the vector v of the largest ⟨v|ρ|v⟩ / ⟨v|σ|v⟩."""
    roots = np.sqrt(weights)[:, None]
    vectors, values, _ = np.linalg.svd(factor / roots)
    basis, triangle = np.linalg.qr(vectors[:, :1] / roots, "complete")
    value = 2 * log(values[0])
    return _Found(value, value, value, squared_modulus(triangle[:, 0]), basis)


def _solved_measurement(
    factor: Array, spectrum: Array, weights: Array, power: float, excess: float
) -> _Found:
    """The lower bound is what the basis attains. The upper is ln(Tr ρX^β)/β and the width."""
    found = newton.solve(newton.Problem(factor[None], spectrum[None], weights[None], power=power))
    require_narrow(found.width, weights[-1] / weights[:1], "the measured Rényi divergence")
    law, eigenvalues = found.populations[0], found.eigenvalues[0]
    lower = exponential_mean(law, _log(law / found.prices[0]), excess)
    upper = exponential_mean(law, _log(eigenvalues), power) + found.width[0]
    return _Found(lower, lower, max(upper, lower), eigenvalues, found.basis[0])


_KINDS: dict[str, _Kind] = {"measured": _measured, "sandwiched": _sandwiched, "petz": _petz}
