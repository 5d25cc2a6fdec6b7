"""The rounding rule on physical states, against closed forms.

Each problem is posed as it is, and again as it might really arrive: in float32, rounded, in another
basis, or with an offset or other units of reward. An answer must agree with the closed form, or
with a plain computation where rounding has changed the problem, or say that it is undetermined.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from functools import reduce
from math import inf, isfinite
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp, rel_entr

import quantumkinf as qk
from quantumkinf.base.linear_algebra import Array, dagger, from_spectrum, random_isometry

#: A refusal is an `InputError` for a rounded matrix that is no longer a state. A problem is
#: unsolved if the solver raises a `ConvergenceError`.
Verdict = Literal["right", "undetermined", "refused", "unsolved", "wrong"]
VERDICTS: tuple[Verdict, ...] = ("right", "undetermined", "refused", "unsolved", "wrong")

#: The relative accuracy that docs/constants.md promises without a warning, and with one.
_FLOAT64, _FLOAT32, _WARNED = 1e-6, 1e-3, 1e-2
#: Smaller divergences are held to the absolute accuracy that this value would have.
_SMALL_VALUE = 1e-2


class Exact(NamedTuple):
    """A state by its eigenvectors and the logarithms of its eigenvalues."""

    logarithms: Array
    vectors: Array

    @property
    def matrix(self) -> Array:
        return from_spectrum(np.exp(self.logarithms), self.vectors)

    def populations(self, basis: Array) -> Array:
        return abs(dagger(basis) @ self.vectors) ** 2 @ np.exp(self.logarithms)


class Trial(NamedTuple):
    """One answer of the library, judged."""

    quantity: str
    form: str
    problem: str
    verdict: Verdict


def trials(seed: int, count: int, most_levels: int = 100, most_qubits: int = 8) -> Iterator[Trial]:
    """`count` pairs of states and `count` bandits, each in every form."""
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        family = _FAMILIES[index % len(_FAMILIES)]
        name, rho, sigma, target = family(rng, most_levels, most_qubits)
        yield from _divergence_trials(name, rho, sigma, rng)
        yield from _constant_trials(name, rho, sigma, target, rng)


def tally(judged: Iterator[Trial] | list[Trial]) -> dict[tuple[str, str], Counter[Verdict]]:
    """The verdicts, counted by quantity and form."""
    counts: dict[tuple[str, str], Counter[Verdict]] = {}
    for trial in judged:
        counts.setdefault((trial.quantity, trial.form), Counter())[trial.verdict] += 1
    return counts


# Each family gives a name, two states, and orthonormal columns whose projector is the reward.

Problem = tuple[str, Exact, Exact, Array]


def _mixed(logarithms: Array, vectors: Array) -> Exact:
    return Exact(logarithms - logsumexp(logarithms), vectors)


def _pure(amplitudes: Array) -> Exact:
    return Exact(np.zeros(1), (amplitudes / np.linalg.norm(amplitudes))[:, None])


def _thermal(photons: float, levels: int) -> Exact:
    return _mixed(np.arange(levels) * np.log(photons / (photons + 1)), np.eye(levels))


def _against_thermal(name: str, rho: Exact, rng: np.random.Generator) -> Problem:
    levels, photons = len(rho.vectors), 10 ** rng.uniform(-0.7, 0.7)
    name = f"{name} against thermal {photons:.3g}, d = {levels}"
    return name, rho, _thermal(photons, levels), np.eye(levels)[:, :2]


def _coherent(rng: np.random.Generator, most_levels: int, _: int) -> Problem:
    n = np.arange(rng.integers(5, most_levels + 1))
    size = rng.uniform(0.2, 0.75 * np.sqrt(len(n)))
    amplitudes = np.exp(n * np.log(size) - gammaln(n + 1) / 2 + 1j * n * rng.uniform(0, 6))
    return _against_thermal(f"coherent {size:.3g}", _pure(amplitudes), rng)


def _squeezed(rng: np.random.Generator, most_levels: int, _: int) -> Problem:
    n, squeezing = np.arange(rng.integers(5, most_levels + 1)), rng.uniform(0.1, 1.5)
    sizes = np.exp(gammaln(n + 1) / 2 - gammaln(n / 2 + 1) + n / 2 * np.log(np.tanh(squeezing) / 2))
    amplitudes = sizes * np.array([1, 0, -1, 0])[n % 4]
    return _against_thermal(f"squeezed {squeezing:.3g}", _pure(amplitudes), rng)


def _two_thermal(rng: np.random.Generator, most_levels: int, _: int) -> Problem:
    photons, levels = 10 ** rng.uniform(-0.7, 0.7), int(rng.integers(5, most_levels + 1))
    return _against_thermal(f"thermal {photons:.3g}", _thermal(photons, levels), rng)


def _gibbs(rng: np.random.Generator, most_levels: int, _: int) -> Problem:
    """An open Ising chain at two transverse fields. The reward is a ground state's fidelity."""
    spins = int(rng.integers(2, most_levels.bit_length()))
    beta, field = 10 ** rng.uniform(-0.5, 0.8), rng.uniform(0.3, 1.5)

    def on(pauli: Any, *sites: int) -> Array:
        return reduce(np.kron, [pauli if site in sites else np.eye(2) for site in range(spins)])

    bonds = sum(on(np.diag([1, -1]), site, site + 1) for site in range(spins - 1))
    flips = sum(on(np.array([[0, 1], [1, 0]]), site) for site in range(spins))
    states = []
    for strength in field, field * (1 + 10 ** rng.uniform(-2, 0)):
        energies, vectors = np.linalg.eigh(-bonds - strength * flips)
        states.append(_mixed(-beta * energies, vectors))
    name = f"Gibbs, {spins} spins, beta {beta:.3g}, field {field:.3g}"
    return name, states[0], states[1], states[1].vectors[:, :1]


def _depolarised(kind: str) -> Callable[[np.random.Generator, int, int], Problem]:
    def family(rng: np.random.Generator, _: int, most_qubits: int) -> Problem:
        qubits = int(rng.integers(2, most_qubits + 1))
        target = np.zeros((2**qubits, 1))
        target[[0, -1] if kind == "GHZ" else 2 ** np.arange(qubits)] = 1
        vectors = np.linalg.qr(target, "complete")[0]
        errors = 10 ** rng.uniform(-4, -1) * np.array([rng.uniform(2, 8), 1])
        others = len(target) - 1
        rho, sigma = (Exact(np.log([1 - e, *[e / others] * others]), vectors) for e in errors)
        return f"{kind}, {qubits} qubits, errors {errors.round(6)}", rho, sigma, vectors[:, :1]

    return family


_FAMILIES = _coherent, _squeezed, _two_thermal, _gibbs, _depolarised("GHZ"), _depolarised("W")


# The forms in which a problem arrives, and the verdict on each answer.


def _single(matrix: Array) -> Array:
    return matrix.astype(np.complex64)


def _rotated(unitary: Array, *matrices: Array) -> list[Array]:
    return [unitary @ matrix @ dagger(unitary) for matrix in matrices]


def _divergence_trials(
    name: str, rho: Exact, sigma: Exact, rng: np.random.Generator
) -> Iterator[Trial]:
    populations = rho.populations(sigma.vectors)
    exact = np.exp(rho.logarithms) @ rho.logarithms - populations @ sigma.logarithms
    # Measuring the eigenbasis of σ bounds D_M from below, and D bounds it from above.
    counted = rel_entr(populations, 1).sum() - populations @ sigma.logarithms
    dense, unitary = [rho.matrix, sigma.matrix], random_isometry(rng, *sigma.vectors.shape)
    rounded = [matrix.round(rng.integers(6, 15)) for matrix in dense]
    forms: dict[str, list[Any]] = {
        "as it is": dense,
        "as a rotated spectrum": [
            qk.Spectrum(np.exp(state.logarithms), unitary @ state.vectors) for state in (rho, sigma)
        ],
        "float32": list(map(_single, dense)),
        "rounded": [matrix / matrix.trace().real for matrix in rounded],
        "rotated": _rotated(unitary, *dense),
        "rotated, float32": list(map(_single, _rotated(unitary, *dense))),
    }
    for form, pair in forms.items():
        accuracy = _FLOAT32 if "float32" in form else _FLOAT64
        may_differ = form in ("float32", "rounded")
        for quantity, least in ("relative_entropy", exact), ("measured_relative_entropy", counted):
            verdict = _judge_divergence(quantity, pair, least, exact, accuracy)
            if verdict == "wrong" and may_differ:
                verdict = _judge_divergence(quantity, pair, *_as_given(quantity, pair), accuracy)
            yield Trial(quantity, form, name, verdict)


def _as_given(quantity: str, pair: list[Array]) -> tuple[float, float]:
    """Bounds for the entries as they are, where rounding has made the problem a different one."""
    rho, sigma = (matrix.astype(complex) for matrix in pair)
    eigenvalues, vectors = np.linalg.eigh(sigma / sigma.trace())
    populations = np.diag(dagger(vectors) @ rho @ vectors).real / rho.trace().real
    counted = rel_entr(populations, eigenvalues).sum()
    spectrum = np.linalg.eigvalsh(rho / rho.trace()).clip(0)
    exact = counted - rel_entr(populations, 1).sum() + rel_entr(spectrum, 1).sum()
    return exact if quantity == "relative_entropy" else counted, exact


def _judge_divergence(
    quantity: str, pair: list[Any], least: float, most: float, accuracy: float
) -> Verdict:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", qk.UndeterminedWarning)
        try:
            found = getattr(qk, quantity)(*pair)
        except qk.InputError:
            return "refused"
        except qk.ConvergenceError:
            return "unsolved"
    warned = any(warning.category is qk.UndeterminedWarning for warning in caught)
    lower, upper = getattr(found, "lower", found), getattr(found, "upper", found)
    if warned and lower == inf:
        return "undetermined"
    slack = (_WARNED if warned else accuracy) * max(most, _SMALL_VALUE) if isfinite(most) else 0
    if not (lower <= most + slack and upper >= least - slack):
        return "wrong"
    return "undetermined" if warned else "right"


def _constant_trials(
    name: str, rho: Exact, sigma: Exact, target: Array, rng: np.random.Generator
) -> Iterator[Trial]:
    """Under a projector the rewards are coin flips, so K_inf is a divergence of two coins."""
    worse, best = sorted(state.populations(target).sum() for state in (rho, sigma))

    def constant(worse: float, best: float) -> float:
        return (best - worse) / (rel_entr(worse, best) + rel_entr(1 - worse, 1 - best))

    arms, effect = [rho.matrix, sigma.matrix], target @ dagger(target)
    identity, decimals = np.eye(len(effect)), int(rng.integers(4, 15))
    *turned, turned_effect = _rotated(random_isometry(rng, *effect.shape), *arms, effect)
    offset, scale = 10.0 ** rng.integers(1, 10), 10 ** rng.uniform(-30, 30)
    # Each form has its arms, its effect, its unit of reward, and how far it can move a mean.
    forms = {
        "as it is": (arms, effect, 1, 0),
        "float32": (list(map(_single, arms)), _single(effect), 1, 1e-7),
        "rotated": (turned, turned_effect, 1, 0),
        "rotated, float32": (list(map(_single, turned)), _single(turned_effect), 1, 1e-7),
        "rotated, effect rounded": (turned, turned_effect.round(decimals), 1, 10.0**-decimals),
        "offset": (arms, effect + offset * identity, 1, 2e-16 * offset),
        "rescaled": (arms, scale * effect, scale, 0),
    }
    for form, (states, reward, unit, error) in forms.items():
        try:
            found = qk.regret_constants(states, reward)
        except qk.ConvergenceError:
            yield Trial("single_copy", form, name, "unsolved")
            continue
        # An error in the effect turns its eigenvectors, which moves means by less near 0 and 1.
        if "effect" in form or form == "offset":
            moves = [
                error * (4 * np.sqrt(mean * (1 - mean)) + len(effect) * error)
                for mean in (worse, best)
            ]
        else:
            moves = [error, error]
        corners = [
            constant(*np.clip([worse + a * moves[0], best + b * moves[1]], 0, 1 - 1e-16))
            for a in (-1, 1)
            for b in (-1, 1)
        ]
        slack = _FLOAT64 + (4 * error if "effect" in form else 0)
        is_right = (
            min(corners) * (1 - slack) <= found.single_copy / unit <= max(corners) * (1 + slack)
        )
        says_so = any("undetermined" in note for note in found.notes)
        yield Trial(
            "single_copy",
            form,
            name,
            "right" if is_right else "undetermined" if says_so else "wrong",
        )
