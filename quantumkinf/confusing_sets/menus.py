"""What can be learnt about an arm when only some measurements, a *menu*, are available.

With Pⱼρ the outcome law of setting j and Λ the states with Tr σF ≥ μ, the best rate is

    G = max over weights w of min over σ in Λ of Σ wⱼ KL(Pⱼρ‖Pⱼσ)
      = min over σ in Λ of maxⱼ KL(Pⱼρ‖Pⱼσ).

A primal-dual interior-point method solves the second form, and its multipliers are the weights.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np

from quantumkinf.base.conversion import as_real
from quantumkinf.base.errors import ConvergenceError, InputError, LimitError
from quantumkinf.base.linear_algebra import Array, dagger, from_coordinates, to_coordinates
from quantumkinf.base.observables import (
    Observable,
    as_measurement,
    as_observable,
    merge_levels,
    spectral_laws,
)
from quantumkinf.base.results import Result, supported_digits
from quantumkinf.base.rounding import round_off
from quantumkinf.base.settings import (
    PauliSettings,
    Settings,
    all_pauli_settings,
    padded_effects,
)
from quantumkinf.base.states import States, as_arms, as_state, require_whole_states
from quantumkinf.base.types import ArmsLike, EffectLike, StateLike
from quantumkinf.confusing_sets.k_inf import k_inf
from quantumkinf.divergences.umegaki import kl_terms

#: "pauli" for all 3ⁿ Pauli settings; a list of some, such as ["XX", "ZZ"]; one POVM
#: `(outcomes, d, d)`; POVMs in a list or by name; or a `Counts`, for the settings that it has.
type MenuLike = Any

#: A step solves a dense system of d² unknowns, which takes seconds at this dimension.
MAX_MENU_DIMENSION = 64
#: The width of the bracket at which the search ends: relative, or else in nats.
_TARGET, _TARGET_NATS = 1e-7, 4e-15
#: The widest bracket that is returned, where round-off ends the search sooner.
_WIDEST, _WIDEST_NATS = 1e-6, 1e-12
#: Each setting is one more unknown of that system.
MAX_MENU_SETTINGS = 4096
#: Most problems take 5 to 12 steps.
_MAX_STEPS = 100
#: How far a step goes towards the boundary: the further, the better its trial step did.
_STEP_SHARES = 0.9, 0.995


@dataclass(frozen=True, repr=False, eq=False)
class MenuRate(Result):
    """The best rate of a menu of measurements, in nats a shot.

    Attributes
    ----------
    value, lower, upper : float
        The rate G, and bounds on it. It is 0 if the menu cannot tell ρ from a state of Λ.
    settings : tuple of str
        The names of the settings.
    weights : ndarray, shape (settings,)
        The share of the shots that each setting should get. These attain `lower`.
    witness : ndarray, shape (d, d)
        A state of Λ that holds every setting down to `upper`.
    k_inf : float
        The rate of the spectral measurement, which no menu exceeds.
    price : float
        K_inf / G: how many times as many shots the menu needs. NaN where both are 0 or infinite.

    Examples
    --------
    >>> from quantumkinf import menu_rate
    >>> rate = menu_rate([[0.5, 0], [0, 0.5]], "Z", 0.9)
    >>> rate.settings, rate.weights.round(3).tolist()
    (('X', 'Y', 'Z'), [0.0, 0.0, 1.0])
    """

    value: float
    lower: float
    upper: float
    settings: tuple[str, ...]
    weights: Array
    witness: Array
    k_inf: float
    price: float

    columns: ClassVar[tuple[str, ...]] = ("value", "lower", "upper", "k_inf", "price")
    in_nats: ClassVar[tuple[str, ...]] = ("value", "lower", "upper", "k_inf")

    def __float__(self) -> float:
        return self.value


@dataclass(frozen=True, repr=False, eq=False)
class MenuConstants(Result):
    """The regret constant of a menu of measurements.

    Attributes
    ----------
    constant, lower, upper : float
        Σ gap / G over the arms that are not best, and bounds on it. It takes the place of the
        single-copy constant, and is infinite if the menu is blind to some arm.
    gaps : dict of str to float
        Each arm's gap to the best mean.
    rates : dict of str to MenuRate
        Each arm's rate against the best mean.

    Examples
    --------
    >>> from quantumkinf import menu_constants
    >>> found = menu_constants({"A": [0.8, 0.6], "B": [0.6, 0.8]}, "Z")
    >>> round(found.rates["B"].price, 3)
    1.0
    """

    constant: float
    lower: float
    upper: float
    gaps: dict[str, float]
    rates: dict[str, MenuRate]

    in_nats: ClassVar[tuple[str, ...]] = ("rate", "k_inf")
    per_nat: ClassVar[tuple[str, ...]] = ("constant", "lower", "upper")

    def printed_totals(self) -> dict[str, str]:
        return {"constant": supported_digits(self.constant, self.lower, self.upper)}

    def heading(self) -> str:
        return f"MenuConstants: constant {self.constant:.7g}"

    def table_columns(self) -> dict[str, Any]:
        rates = self.rates.values()
        return {
            "name": list(self.rates),
            "gap": list(self.gaps.values()),
            "rate": [rate.value for rate in rates],
            "k_inf": [rate.k_inf for rate in rates],
            "price": [rate.price for rate in rates],
        }


def menu_rate(
    rho: StateLike, effect: EffectLike, threshold: float, menu: MenuLike = "pauli"
) -> MenuRate:
    """The best rate at which a menu of measurements shows that Tr ρF is below a threshold.

        G = max over w of min over {σ : Tr σF ≥ μ} of Σ wⱼ KL(Pⱼρ‖Pⱼσ)

    To show that a mean is above θ, pass −F and −θ.

    Parameters
    ----------
    rho : StateLike
        One state, of dimension at most 64 (32 with all Pauli settings).
    effect : EffectLike
        The reward observable F.
    threshold : float
        The mean μ.
    menu : MenuLike
        "pauli" for all 3ⁿ Pauli settings; a list of some, such as ["XX", "ZZ"]; one POVM
        `(outcomes, d, d)`; POVMs in a list or by name; or a `Counts`, for its settings.

    Returns
    -------
    MenuRate
        G in nats, between bounds that agree to 1e-6 relatively or to 1e-12, the `weights` of the
        `settings`, and the `price` K_inf / G.

    Raises
    ------
    InputError
        If the menu is not a list of measurements on the state's dimension.
    ConvergenceError
        If the bounds could not be brought that close.

    Examples
    --------
    >>> import numpy as np
    >>> from quantumkinf import menu_rate
    >>> bell = np.outer([1, 0, 0, 1], [1, 0, 0, 1]) / 2
    >>> rate = menu_rate(0.9 * bell + 0.1 * (np.eye(4) - bell) / 3, bell, 0.95)
    >>> round(rate.value, 6), round(rate.price, 3)
    (0.013458, 1.535)
    >>> [name for name, weight in zip(rate.settings, rate.weights) if weight > 0.1]
    ['XX', 'YY', 'ZZ']
    """
    state = as_state(rho, "rho", limit=MAX_MENU_DIMENSION)
    observable = as_observable(effect, "effect", state.dimension)
    return _rate(
        state, observable, as_real(threshold, "threshold"), *_as_menu(menu, state.dimension)
    )


def menu_constants(
    arms: ArmsLike | States, effect: EffectLike, menu: MenuLike = "pauli"
) -> MenuConstants:
    """The least regret per ln T of the policies that measure only the settings of a menu.

    It is Σ gap / G over the arms that are not best, with G the `menu_rate` at the best mean. This
    is a lower bound; no policy of this package is shown to attain it with several settings.

    Parameters
    ----------
    arms : ArmsLike
        The states, in a sequence or by name.
    effect : EffectLike
        The reward observable F.
    menu : MenuLike
        As for `menu_rate`.

    Returns
    -------
    MenuConstants

    Examples
    --------
    >>> import numpy as np
    >>> from quantumkinf import menu_constants
    >>> arms = [np.diag([0.5, 0.5]), np.diag([0.95, 0.05])]
    >>> round(menu_constants(arms, np.diag([1, 0]), ["Z"]).constant, 4)
    0.5419
    >>> menu_constants(arms, np.diag([1, 0]), ["X", "Y"]).constant
    inf
    """
    states = as_arms(arms, limit=MAX_MENU_DIMENSION)
    require_whole_states(states, "arms")
    observable = merge_levels(as_observable(effect, "effect", states.dimension), states)
    bandit = spectral_laws(states, observable)
    names = list(map(str, arms if isinstance(arms, Mapping) else range(len(bandit.gaps))))
    settings = _as_menu(menu, states.dimension)
    rates = [
        # A best arm is in the half-space, whatever round-off did to its mean.
        _rate(states.pick(arm), observable, bandit.best_mean if gap else None, *settings)
        for arm, gap in enumerate(bandit.gaps)
    ]
    worse = bandit.gaps > 0
    bounds = np.array([(rate.value, rate.upper, rate.lower) for rate in rates])[worse]
    with np.errstate(divide="ignore"):
        constant, lower, upper = (bandit.gaps[worse, None] / bounds).sum(0).tolist()
    gaps = dict(zip(names, bandit.gaps.tolist(), strict=True))
    return MenuConstants(constant, lower, upper, gaps, dict(zip(names, rates, strict=True)))


def _as_menu(menu: MenuLike, dimension: int) -> tuple[tuple[str, ...], Array]:
    """The names of the settings, and their effects `(settings, outcomes, d, d)`."""
    settings = getattr(menu, "settings", None)
    if isinstance(settings, Settings):
        if not settings.normalised or settings.dimension != dimension:
            raise InputError(f"the counts given as menu must be of POVMs in dimension {dimension}")
        return settings.names, settings.effects()
    if isinstance(menu, str):
        qubits = max(dimension.bit_length() - 1, 1)
        menu = all_pauli_settings(qubits) if menu == "pauli" else menu.replace(",", " ").split()
    if not np.iterable(menu) or not (
        named := dict(menu.items() if isinstance(menu, Mapping) else enumerate(menu))
    ):
        raise InputError('menu must be "pauli", or a list of Pauli settings or of POVMs')
    if all(isinstance(word, str) for word in named.values()):
        names = tuple(dict.fromkeys(word.upper() for word in named.values()))
        for name in names:
            if name.strip("XYZ") or 2 ** len(name) != dimension:
                raise InputError(
                    f"{name[:60]!r} in the menu is no Pauli setting in dimension {dimension}; "
                    "write X, Y or Z for each qubit, or give POVMs"
                )
        return names, _pauli_effects(names)
    first = next(iter(named.values()))
    if len(first.shape if hasattr(first, "shape") else np.shape(first)) == 2:
        named = {0: list(named.values())}
    povms = [as_measurement(povm, f"menu[{name!r}]", dimension) for name, povm in named.items()]
    return tuple(map(str, named)), padded_effects(povms)


@lru_cache(maxsize=1)
def _pauli_effects(names: tuple[str, ...]) -> Array:
    return PauliSettings(names).effects()


def _rate(
    state: States,
    observable: Observable,
    threshold: float | None,
    names: tuple[str, ...],
    effects: Array,
) -> MenuRate:
    """`menu_rate` for checked arguments. No threshold means that the state is in Λ."""
    if len(names) > MAX_MENU_SETTINGS:
        raise LimitError(f"the menu has {len(names):,} settings; the limit is {MAX_MENU_SETTINGS}")
    uniform = np.full(len(names), 1 / len(names))
    spectral = None if threshold is None else k_inf(state, observable, threshold)
    if threshold is None or spectral is None or spectral.value == 0:
        return MenuRate(0.0, 0.0, 0.0, names, uniform, state.matrices, 0.0, np.nan)
    if np.isnan(spectral.witness).any():  # No state reaches the threshold.
        return MenuRate(np.inf, np.inf, np.inf, names, uniform, spectral.witness, np.inf, np.nan)

    laws = np.tensordot(effects, state.matrices, ([2, 3], [1, 0])).real
    laws[laws < round_off(1)] = 0
    values, basis = observable.centred, observable.eigenvectors
    if np.isfinite(spectral.value):
        costs = (values[-1] - values) / (values[-1] - (threshold - observable.offset))
    else:  # The threshold is the largest eigenvalue, so Λ is the states of its eigenspace.
        basis = basis[:, merge_levels(observable).level_starts[-1] :]
        costs = np.zeros(basis.shape[1])
    rows = to_coordinates(dagger(basis) @ effects @ basis).reshape(laws.size, -1)
    impossible = (laws > 0) & (abs(rows).max(-1) < round_off(len(basis))).reshape(laws.shape)
    if impossible.any():  # Such an outcome rules out all of Λ at once.
        weights = impossible.any(-1) / impossible.any(-1).sum()
        return MenuRate(np.inf, np.inf, np.inf, names, weights, spectral.witness, np.inf, np.nan)

    # The witness of K_inf holds every setting down to K_inf, so the search starts beside it.
    scale = min(spectral.value, 1.0)
    interior = np.diag(1 / (2 * len(costs) * np.maximum(costs, 1)))
    interior[-1, -1] += 1 - np.trace(interior)
    mixing = 0.2 * np.sqrt(scale)  # This changes a divergence by a fraction of itself.
    start = (1 - mixing) * dagger(basis) @ spectral.witness @ basis + mixing * interior
    lower, upper, weights, witness = 0.0, np.inf, uniform, start
    for point in _interior_points(_Problem(laws, rows, costs), start, scale):
        if point.lower > lower:
            lower, weights = point.lower, point.weights
        if point.upper < upper:
            upper, witness = point.upper, point.sigma
        if upper - lower <= max(_TARGET * upper, _TARGET_NATS):
            break
    if not upper - lower <= max(_WIDEST * lower, _WIDEST_NATS):
        raise ConvergenceError(
            f"the menu's rate could be bracketed only to [{lower:.9g}, {upper:.9g}]; "
            "mixing a little of the identity into the state helps"
        )
    upper = max(upper, lower)
    value = min(upper, spectral.value) if lower > 0 else 0.0
    price = spectral.value / value if value else np.inf
    witness = basis @ witness @ dagger(basis)
    return MenuRate(value, min(lower, value), upper, names, weights, witness, spectral.value, price)


class _Problem(NamedTuple):
    """Minimise t, where each KL(Pⱼρ‖Pⱼσ) ≤ t, Tr σW ≤ 1, Tr σ = 1 and σ is positive."""

    laws: Array  #: (settings, outcomes), of ρ
    rows: Array  #: (cells, d²): the coordinates of each effect, in the eigenbasis of F
    costs: Array  #: (d,): the eigenvalues of W = (f_max − F)/(f_max − μ)


class _Point(NamedTuple):
    lower: float
    upper: float
    weights: Array
    sigma: Array


def _interior_points(problem: _Problem, sigma: Array, scale: float) -> Iterator[_Point]:
    """The iterates of Mehrotra's method with the HKM direction, each with its bounds.

    Every σ is in Λ, so its largest divergence is an upper bound. By Jensen's inequality, any
    weights w, any λ ≥ 0 and y = Pρ/Pσ give the lower bound

        Σ wⱼ KL(Pⱼρ‖Pⱼσ) − ln λ_max(Σ wⱼ yⱼₒ Eⱼₒ + λ(I − W)).

    The inequalities are numbered with the settings first and Tr σW ≤ 1 last. The iterates end
    when round-off makes a matrix singular.
    """
    laws, rows, costs = problem
    settings, d = len(laws), len(costs)
    # The derivatives of the inequalities in σ's entries and in t.
    jacobian = np.zeros((settings + 1, d * d + 1))
    jacobian[:-1, -1], jacobian[-1, :-1] = -1, np.diag(costs).ravel()
    curved = np.empty_like(rows)  # Its Gram matrix is the Hessian of Σ wⱼ KL.
    for step in range(_MAX_STEPS):
        entries = to_coordinates(sigma)
        predicted = (rows @ entries).reshape(laws.shape).clip(np.finfo(float).tiny)
        slopes = (predicted - laws) / predicted
        divergences = kl_terms(laws, predicted).sum(-1)
        jacobian[:-1, :-1] = (slopes[:, None] @ rows.reshape(settings, -1, d * d))[:, 0]
        unspent = 1 - jacobian[-1, :-1] @ entries
        if step == 0:  # Start on the central path, with t a little above every divergence.
            level = 1.2 * divergences.max() + 0.1 * scale
            slacks = np.append(level - divergences, unspent)
            complementarity = 1 / (1 / slacks[:-1]).sum()
            multipliers, dual = complementarity / slacks, complementarity * np.linalg.inv(sigma)

        normalised = multipliers / multipliers[:-1].sum()
        payoff = from_coordinates(-(normalised @ jacobian)[:-1])
        excess = np.linalg.eigvalsh(payoff)[-1] + normalised[-1]
        lower = normalised[:-1] @ divergences - np.log1p(excess) - round_off(1)
        yield _Point(float(lower), float(divergences.max()), normalised[:-1], sigma)

        roots = np.sqrt(multipliers[:-1, None] * laws) / predicted
        np.multiply(rows, roots.reshape(-1, 1), out=curved)
        residuals = np.append(divergences - level, -unspent) + slacks
        try:
            system = _NewtonSystem(
                curved.T @ curved, jacobian, residuals, sigma, dual, slacks, multipliers
            )
            move = system.mehrotra_step()
        except np.linalg.LinAlgError:
            return
        sigma, dual, level = sigma + move.sigma, dual + move.dual, level + move.level
        slacks, multipliers = slacks + move.slacks, multipliers + move.multipliers


class _Move(NamedTuple):
    sigma: Array
    dual: Array  #: of Z, the multiplier of σ ⪰ 0
    level: float  #: of t
    slacks: Array
    multipliers: Array


class _NewtonSystem:
    """The linearised optimality conditions at one iterate, factorised once for both directions."""

    def __init__(
        self,
        hessian: Array,
        jacobian: Array,
        residuals: Array,
        sigma: Array,
        dual: Array,
        slacks: Array,
        multipliers: Array,
    ) -> None:
        from scipy.linalg.lapack import dgetrf

        self.jacobian, self.residuals = jacobian, residuals
        self.sigma, self.dual, self.slacks, self.multipliers = sigma, dual, slacks, multipliers
        self.inverse_roots = np.linalg.inv(np.linalg.cholesky(np.array([sigma, dual])))
        self.inverse = dagger(self.inverse_roots[0]) @ self.inverse_roots[0]
        d, size = len(sigma), len(hessian)
        # The map X ↦ (Z X σ⁻¹ + σ⁻¹ X Z)/2, in coordinates.
        product = 0.5 * dual[:, None, :, None] * self.inverse.T[None, :, None, :]
        barrier = product.real + product.imag.transpose(0, 1, 3, 2)
        barrier += (product.real - product.imag.transpose(0, 1, 3, 2)).transpose(1, 0, 3, 2)
        # The unknowns are the entries of σ, then t, the multiplier of Tr σ = 1, and the others.
        # Eliminating those others would square the condition number, and lose rates below 1e-6.
        matrix = np.diag(np.concatenate([np.zeros(size + 2), -slacks / multipliers]))
        matrix[:size, :size] = hessian + barrier.reshape(size, size)
        matrix[size + 1, : size : d + 1] = matrix[: size : d + 1, size + 1] = 1
        matrix[size + 2 :, : size + 1], matrix[: size + 1, size + 2 :] = jacobian, jacobian.T
        *self.factors, singular = dgetrf(matrix)
        if singular or not np.isfinite(self.factors[0]).all():
            raise np.linalg.LinAlgError

    def mehrotra_step(self) -> _Move:
        """A trial step towards the optimum sets the centring and the second-order correction."""
        gap = self._complementarity(0, None)
        trial = self._direction(np.zeros_like(self.slacks), np.zeros_like(self.sigma))
        left = self._complementarity(min(self._longest(trial), 1), trial) / gap
        target = left**2 * gap / (len(self.slacks) + len(self.sigma))
        move = self._direction(
            target - trial.slacks * trial.multipliers,
            target * self.inverse - trial.dual @ trial.sigma @ self.inverse,
        )
        share = min(max(1 - left, _STEP_SHARES[0]), _STEP_SHARES[1])
        length = min(share * self._longest(move), 1)
        return _Move._make(length * part for part in cast(Any, move))

    def _direction(self, products: Array, centring: Array) -> _Move:
        """The step after which each slack · multiplier is `products`, and Z is about `centring`."""
        from scipy.linalg.lapack import dgetrs

        size = self.sigma.size
        centring = 0.5 * (centring + dagger(centring))
        parts = (
            to_coordinates(centring),
            (-1, 1 - self.sigma.trace().real),
            -products / self.multipliers - self.residuals,
        )
        # The system is solved for the multipliers' changes, so their present pull is on the right.
        right = np.concatenate(parts)
        right[: size + 1] -= self.multipliers @ self.jacobian
        right[size + 2 :] += self.slacks
        solution = dgetrs(*self.factors, right)[0]
        change = from_coordinates(solution[:size])
        coupling = self.dual @ change @ self.inverse
        dual = centring - 0.5 * (coupling + dagger(coupling)) - self.dual
        slacks = -self.residuals - self.jacobian @ solution[: size + 1]
        return _Move(change, dual, solution[size], slacks, solution[size + 2 :])

    def _longest(self, move: _Move) -> float:
        """The length at which the move reaches the boundary."""
        relative = self.inverse_roots @ np.array(move[:2]) @ dagger(self.inverse_roots)
        fall = min(
            np.linalg.eigvalsh(relative).min(),
            (move.slacks / self.slacks).min(),
            (move.multipliers / self.multipliers).min(),
        )
        return -1 / fall if fall < 0 else np.inf

    def _complementarity(self, length: float, move: _Move | None) -> float:
        """Tr σZ + Σ slack · multiplier, after going `length` along `move`."""
        if move is None:
            return float(np.vdot(self.sigma, self.dual).real + self.slacks @ self.multipliers)
        matrices = np.vdot(self.sigma + length * move.sigma, self.dual + length * move.dual).real
        slacks = self.slacks + length * move.slacks
        return float(matrices + slacks @ (self.multipliers + length * move.multipliers))
