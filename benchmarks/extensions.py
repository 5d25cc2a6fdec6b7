"""Further constraints and Rényi orders, on one thread: python -m benchmarks.extensions

With no argument it prints all three tables. `speed`, `agreement` or `closing` prints one. The first
takes about 2 minutes, most of it for QICS on one Rényi problem of dimension 32.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numba
import numpy as np
import qics
import scipy.sparse as sp
from qics.vectorize import get_full_to_compact_op, mat_to_vec
from scipy.special import entr
from threadpoolctl import threadpool_limits

import quantumkinf as qk
from benchmarks.timing import best_time, duration, print_table
from quantumkinf.base.linear_algebra import complex_gaussian, random_isometry, random_state
from quantumkinf.solver.multipliers import compile_search

Problem = tuple[tuple, dict]


def constrained(rng: np.random.Generator, rho: np.ndarray, count: int) -> Problem:
    """The reward and `count` − 1 further constraints, which a random state meets with equality."""
    inside = random_state(rng, len(rho))
    pairs = []
    for _ in range(count):
        observable = complex_gaussian(rng, *rho.shape)
        observable = (observable + observable.conj().T) / (2 * np.sqrt(len(rho)))
        pairs.append((observable, np.vdot(observable, inside).real))
    pairs[0] = max(pairs[0], (-pairs[0][0], -pairs[0][1]), key=partial(_shortfall, rho))
    return (rho, *pairs[0]), {"fixed": pairs[1:2], "at_least": pairs[2:]}


def _shortfall(rho: np.ndarray, pair: tuple) -> float:
    return pair[1] - np.vdot(pair[0], rho).real


def any_state(rng: np.random.Generator, dimension: int) -> np.ndarray:
    """Of full rank, pure, of lower rank, or with eigenvalues spread over 12 decades."""
    kind = rng.integers(4)
    if kind < 3:
        return random_state(rng, dimension, [dimension, 1, rng.integers(1, dimension)][kind])
    spectrum, basis = 10 ** -rng.uniform(0, 12, dimension), random_isometry(rng, *[dimension] * 2)
    return (basis * spectrum / spectrum.sum()) @ basis.conj().T


# The peer, at its default tolerances and without iterative refinement, as in qics_baseline.py.


def _vector(matrix: np.ndarray) -> np.ndarray:
    return mat_to_vec(np.ascontiguousarray(matrix, complex)).ravel()


def _optimum(**model: object) -> float:
    info = qics.Solver(qics.Model(**model), verbose=0, ir=False).solve()
    if info["sol_status"] not in ("optimal", "near_optimal"):
        raise RuntimeError(f"QICS: {info['sol_status']}")
    return float(info["p_obj"])


def _shifted(rho: np.ndarray, *reward: object, fixed: list, at_least: list) -> list[np.ndarray]:
    """The matrices F − μ, with the inequalities first."""
    return [f - mu * np.eye(len(rho)) for f, mu in [reward, *at_least, *fixed]]


def qics_measured(rho: np.ndarray, *reward: object, fixed: list, at_least: list) -> float:
    """ln d − S(ρ) − min over λ of D(ρ‖ω/d), with ω = I − Σ λⱼ(Fⱼ − μⱼ)."""
    shifted, signs = _shifted(rho, *reward, fixed=fixed, at_least=at_least), 1 + len(at_least)
    d, size, count = len(rho), 2 * rho.size, len(shifted)
    G = np.zeros((1 + 2 * size + signs, 1 + count))
    G[0, 0], G[-signs:, 1 : 1 + signs] = -1, -np.eye(signs)
    G[1 + size : -signs, 1:] = np.transpose([_vector(matrix) for matrix in shifted])
    h = np.concatenate([[0], _vector(d * rho), _vector(np.eye(d)), np.zeros(signs)])
    cones = [qics.cones.QuantRelEntr(d, iscomplex=True), qics.cones.NonNegOrthant(signs)]
    least = _optimum(c=np.eye(1 + count)[:, :1], G=G, h=h[:, None], cones=cones) / d
    return np.log(d) - entr(np.linalg.eigvalsh(rho).clip(0)).sum() - least


def _second_argument(first: np.ndarray, more_rows: sp.csr_matrix | None = None) -> tuple:
    """G and h for a cone (t, X, Y) with X pinned, and the map from matrices to Y's variables."""
    pack = sp.csr_matrix(get_full_to_compact_op(len(first), True))
    blocks = [[sp.eye(1), None], [None, sp.csr_matrix(pack.T.shape)], [None, pack.T]]
    G = -sp.bmat(blocks + ([] if more_rows is None else [[None, more_rows @ pack.T]])).tocsr()
    h = np.zeros((G.shape[0], 1))
    h[1 : 1 + pack.shape[1], 0] = _vector(first)
    return G, h, lambda t, matrix: np.concatenate([[t], pack @ _vector(matrix)])


def qics_umegaki(rho: np.ndarray, *reward: object, fixed: list, at_least: list) -> float:
    """min D(ρ‖σ) over the constrained states, in one relative-entropy cone."""
    shifted, signs = _shifted(rho, *reward, fixed=fixed, at_least=at_least), 1 + len(at_least)
    d = len(rho)
    G, h, row = _second_argument(d * rho, sp.csr_matrix([_vector(b) for b in shifted[:signs]]))
    A = np.array([row(0, matrix) for matrix in [np.eye(d), *shifted[signs:]]])
    cones = [qics.cones.QuantRelEntr(d, iscomplex=True), qics.cones.NonNegOrthant(signs)]
    b = d * np.eye(len(A))[:, :1]
    return _optimum(c=row(1, 0 * rho)[:, None], A=A, b=b, G=G, h=h, cones=cones) / d


def qics_renyi(rho: np.ndarray, sigma: np.ndarray, alpha: float) -> float:
    """Q = α Tr ρX^β + (1 − α) Tr σX at its extremum, with β = 1 − 1/α.

    For ρ of full rank, Tr ρX^β is the trace of an operator perspective. A singular ρ needs the
    slower cone that bounds the whole perspective.
    """
    if alpha < 0.5:
        return alpha / (1 - alpha) * qics_renyi(sigma, rho, 1 - alpha)
    d, power, (p, u) = len(rho), 1 - 1 / alpha, np.linalg.eigh(rho)
    if p[0] > 1e-9:
        whitened = u.conj().T @ sigma @ u / np.sqrt(np.outer(p, p))
        G, h, row = _second_argument(np.diag(d * p))
        cones = [qics.cones.OpPerspecTr(d, power, iscomplex=True)]
        least = (
            _optimum(c=row(alpha, abs(1 - alpha) * whitened)[:, None], G=G, h=h, cones=cones) / d
        )
    else:
        pack = sp.csr_matrix(get_full_to_compact_op(d, True))
        G = -sp.bmat([[pack.T, None], [sp.csr_matrix(pack.T.shape), None], [None, pack.T]]).tocsr()
        h = np.concatenate([_vector(0 * rho), _vector(np.eye(d)), _vector(0 * rho)])[:, None]
        c = np.concatenate([pack @ _vector(alpha * rho), pack @ _vector(abs(1 - alpha) * sigma)])
        cones = [qics.cones.OpPerspecEpi(d, power, iscomplex=True)]
        least = _optimum(c=c[:, None], G=G, h=h, cones=cones)
    return np.log(abs(least)) / (alpha - 1)


def _constrained_problem(rng: np.random.Generator, rho: np.ndarray) -> Problem:
    return constrained(rng, rho, 2 if len(rho) == 2 else 4)


def _renyi_problem(rng: np.random.Generator, rho: np.ndarray, alpha: float = 2) -> Problem:
    return (rho, random_state(rng, len(rho)), alpha), {}


QUANTITIES: dict[str, tuple[Callable, Callable, Callable]] = {
    "least D_M under constraints": (_constrained_problem, qk.k_inf, qics_measured),
    "least D under constraints": (_constrained_problem, qk.d_inf, qics_umegaki),
    "measured Rényi, order 2": (_renyi_problem, qk.renyi_divergence, qics_renyi),
}


def speed() -> Iterator[list[str]]:
    for name, (pose, ours, theirs) in QUANTITIES.items():
        for dimension in 2, 8, 16, 32:
            mine, other, error, count = 0.0, 0.0, 0.0, 3 if dimension < 16 else 1
            for seed in range(count):
                rng = np.random.default_rng(seed)
                arguments, options = pose(rng, random_state(rng, dimension))
                if dimension == 2 and not seed:  # both compile at their first call
                    theirs(*arguments, **options), ours(*arguments, **options)
                values: list[float] = []
                mine += best_time(partial(ours, *arguments, **options), 0.1) / count
                call = partial(theirs, *arguments, **options)
                other += best_time(partial(_keep, values, call), 0.2) / count
                error = max(error, abs(values[0] - ours(*arguments, **options).value))
            times = duration(mine), duration(other), f"{other / mine:.0f}×"
            yield [name, str(dimension), *times, f"{error:.0e}"]


def _keep(values: list[float], call: Callable[[], float]) -> None:
    values.append(call())


def agreement(count: int = 20) -> Iterator[list[str]]:
    """Half of the states are singular."""
    quantities = dict(list(QUANTITIES.items())[:2])
    for alpha in 0.3, 0.6, 2, 5:
        parts = partial(_renyi_problem, alpha=alpha), qk.renyi_divergence, qics_renyi
        quantities[f"measured Rényi, order {alpha}"] = parts
    for name, (pose, ours, theirs) in quantities.items():
        errors = []
        for seed in range(count):
            rng = np.random.default_rng([1, seed])
            dimension = rng.integers(2, 6)
            rank = rng.integers(1, dimension) if seed % 2 else dimension
            arguments, options = pose(rng, random_state(rng, dimension, rank))
            try:
                errors.append(
                    abs(theirs(*arguments, **options) - ours(*arguments, **options).value)
                )
            except RuntimeError as error:
                if isinstance(error, qk.ConvergenceError):
                    raise
        yield [name, f"{len(errors)} of {count}", f"{np.median(errors):.0e}", f"{max(errors):.0e}"]


def _graded_constraints(rng: np.random.Generator, rho: np.ndarray) -> Problem:
    return constrained(rng, rho, rng.integers(2, min(rho.size, 7)))


def _graded_orders(low: float, high: float, rng: np.random.Generator, rho: np.ndarray) -> Problem:
    """Orders from `low` to `high`, spread evenly in the logarithm of their distance from ½."""
    distance = np.exp(rng.uniform(*np.log(sorted([abs(low - 0.5), abs(high - 0.5)]))))
    alpha, dimension = 0.5 + np.sign(low - 0.5) * distance, len(rho)
    rank = rng.integers(1, dimension + 1) if alpha < 1 else dimension
    if np.linalg.eigvalsh(rho)[0] > 1e-15:  # a dense matrix would not fix the value to 1e-9
        rho = qk.Spectrum(*np.linalg.eigh(rho))
    return (rho, random_state(rng, dimension, rank), alpha), {}


def _renyi_half_space(rng: np.random.Generator, rho: np.ndarray) -> Problem:
    return constrained(rng, rho, 1)[0], {"alpha": 0.5 + 10 ** rng.uniform(-6, 6)}


def closing(count: int = 1000) -> Iterator[list[str]]:
    """A quarter of the states each are of full rank, pure, of lower rank, and steeply graded."""
    kinds = {
        "least D_M, 2 to 6 constraints": (_graded_constraints, qk.k_inf),
        "least D, 2 to 6 constraints": (_graded_constraints, qk.d_inf),
        "K_inf of order 0.500001 to 1e6": (_renyi_half_space, qk.k_inf),
    }
    for orders in (0.001, 0.49), (0.500001, 0.51), (0.51, 20), (20, 1e6):
        name = "measured Rényi, order {:g} to {:g}".format(*orders)
        kinds[name] = partial(_graded_orders, *orders), qk.renyi_divergence
    for name, (pose, ours) in kinds.items():
        widths = []
        for seed in range(count):
            rng = np.random.default_rng([2, seed])
            arguments, options = pose(rng, any_state(rng, rng.choice([2, 3, 4, 6, 8, 12])))
            try:
                found = ours(*arguments, **options)
                widths.append(found.upper - found.lower)
            except qk.ConvergenceError:
                pass
        closed = sum(width <= 1e-9 for width in widths)
        yield [name, *map(str, (closed, len(widths) - closed, count - len(widths)))]


TABLES = {
    "speed": ("Beside QICS", ["quantity", "d", "ours", "QICS", "ratio", "difference"], speed),
    "closing": ("1000 random problems each", ["kind", "within 1e-9", "wider", "raised"], closing),
    "agreement": (
        "Differences from QICS",
        ["quantity", "solved by QICS", "median", "largest"],
        agreement,
    ),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", qk.UndeterminedWarning)
    numba.set_num_threads(1)  # QICS has parallel loops
    qk.compile_solver()
    compile_search()
    with threadpool_limits(1):
        for table in sys.argv[1:] or TABLES:
            title, header, rows = TABLES[table]
            print_table(title, header, rows())
