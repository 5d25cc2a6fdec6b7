"""K_inf and D_inf of a ket or a spectrum under a large sparse observable, with nothing dense.

Each is solved for the two small matrices of `solver.low_rank.lanczos`. The inner one gives the
value, the upper bound and the witness, and the outer one the lower bound.
"""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from quantumkinf.base.brackets import MAX_WIDTH, Certificate
from quantumkinf.base.conversion import common_subsystems
from quantumkinf.base.errors import ConvergenceError, LimitError
from quantumkinf.base.limits import (
    MAX_DIMENSION,
    MAX_SOLVER_DIMENSION,
    MAX_SPARSE_RANK,
    check_entries,
)
from quantumkinf.base.linear_algebra import Array, dagger, from_spectrum
from quantumkinf.base.observables import as_observable
from quantumkinf.base.results import to_jsonable
from quantumkinf.base.rounding import round_off
from quantumkinf.base.sparse import SparseObservable, as_sparse_observable
from quantumkinf.base.states import Spectrum, States
from quantumkinf.base.types import EffectLike, RealLike
from quantumkinf.confusing_sets.halfspace import HalfSpace, HalfSpaceGradients, half_space
from quantumkinf.solver.low_rank.lanczos import KrylovSpace, TopEigenpair, top_eigenpair

#: Lanczos steps before the first bracket. Each later round adds half as many as there have been.
_FIRST_STEPS = 32
#: The width at which a bracket is accepted, apart from what round-off in F adds.
_WIDTH = 3e-11

#: `solve_k_inf` or `solve_d_inf`.
Solver = Callable[[HalfSpace], Any]


def large_observable(states: States, effect: EffectLike) -> SparseObservable | None:
    """The checked effect, if the problem is large and both it and the states can stay factored."""
    if states.dimension <= MAX_SOLVER_DIMENSION or states.entries is not None:
        return None
    if states.weights.shape[-1] > MAX_SPARSE_RANK and states.dimension <= MAX_DIMENSION:
        return None
    observable = as_sparse_observable(effect, "effect", states.dimension)
    if observable is None:
        return None
    if (rank := states.weights.shape[-1]) > MAX_SPARSE_RANK:
        raise LimitError(
            f"a state has {rank} eigenvectors; past dimension {MAX_DIMENSION} the limit is "
            f"{MAX_SPARSE_RANK}"
        )
    subsystems = common_subsystems("rho", states.subsystems, "effect", observable.subsystems)
    return observable._replace(subsystems=subsystems)


class Reduced(NamedTuple):
    """The solutions on a subspace, with lower bounds that hold in the whole space."""

    results: list[Any]  #: one for each solver
    space: KrylovSpace


def solve_reduced(
    solvers: Sequence[Solver],
    state: States,
    observable: SparseObservable,
    threshold: RealLike,
    top: TopEigenpair,
) -> Reduced:
    """Extend the Krylov space of one state until the bracket of each solver is narrow."""
    present = state.weights > 0
    state = replace(state, weights=state.weights[present], vectors=state.vectors[:, present])
    space, steps = KrylovSpace(observable, state.vectors, top), 0

    def posed(matrix: Array, error: float) -> HalfSpace:
        small = as_observable(matrix, "effect")
        small = small._replace(offset=small.offset + observable.offset, error=error)
        vectors = np.eye(len(matrix), len(state.weights))
        return half_space(replace(state, vectors=vectors, subsystems=None), small, threshold)

    while True:
        more = max(steps // 2, _FIRST_STEPS)
        space.grow(more)
        steps += more
        matrices = space.enclosing_matrices()
        inner, outer = posed(matrices.inner, observable.error), posed(matrices.outer, 0.0)
        solvable, results = inner.solvable.reshape(inner.shape), []
        for solve in solvers:
            found = solve(inner)
            lower = np.where(solvable, np.minimum(solve(outer).lower, found.lower), found.lower)
            # The multiplier is the derivative of the value in a shift of F.
            widths = np.where(solvable, found.lower, 0) - np.where(solvable, lower, 0)
            unexplained = widths - 2 * np.where(solvable, found.multiplier, 0) * matrices.margin
            if unexplained.max() > (_WIDTH if space.can_grow else MAX_WIDTH):
                break
            results.append(replace(found, lower=lower if lower.ndim else float(lower)))
        else:
            return Reduced(results, space)
        if not space.can_grow:
            raise ConvergenceError(
                f"{space.size} Lanczos vectors, the most that fit, bracket the value only to "
                f"{widths.max():.2g}: the top eigenvalues of effect are too close together"
            )


class Factored:
    """What a result does differently when its witness is too large to hold as a matrix.

    Its `certificate` is the witness as a spectrum of k vectors, with the multiplier.
    """

    certificate: Certificate

    @classmethod
    def solve(
        cls, solver: Solver, state: States, observable: SparseObservable, threshold: RealLike
    ) -> Self:
        """The result of `solver` for one state, and for one threshold or many."""
        if state.shape:
            raise LimitError(
                f"rho is a stack of shape {state.shape}; past dimension {MAX_SOLVER_DIMENSION} the "
                "limit is one state for each call with a sparse effect, so loop over them"
            )
        top = top_eigenpair(observable)
        (small,), space = solve_reduced([solver], state, observable, threshold, top)
        eigenvalues, vectors = _leading_spectrum(small.witness, int((state.weights > 0).sum()))
        check_entries((*eigenvalues.shape, state.dimension), "the witnesses of all the thresholds")
        result = cls.__new__(cls)
        vars(result).update(
            {part.name: getattr(small, part.name) for part in fields(small)},
            certificate=Certificate(eigenvalues, space.lift(vectors), small.multiplier),
            subsystems=observable.subsystems,
            _problem=(solver, state, observable, threshold),
        )
        del vars(result)["witness"]
        return result

    @cached_property
    def witness(self) -> Array:
        eigenvalues, vectors, _ = self.certificate
        shape = *vectors.shape[:-1], vectors.shape[-2]
        check_entries(shape, "the witness", "use .witness_spectrum instead")
        return from_spectrum(eigenvalues, vectors)

    @property
    def witness_spectrum(self) -> Spectrum:
        return Spectrum(*self.certificate[:2])

    @cached_property
    def gradients(self) -> HalfSpaceGradients:
        return self._dense.gradients

    @cached_property
    def _dense(self) -> Any:
        """The same problem with a dense F, for the attributes that need all of its eigenvectors."""
        solver, state, observable, threshold = vars(self)["_problem"]
        return solver(half_space(state, observable.dense(), threshold))

    def to_dict(self) -> dict[str, Any]:
        """Every field as plain data, except the dense witness."""
        names = (part.name for part in fields(self) if part.name != "witness")  # type: ignore[arg-type]
        return {name: to_jsonable(getattr(self, name)) for name in names}


def _leading_spectrum(witnesses: Array, rank: int) -> tuple[Array, Array]:
    """Each state on its eigenvectors above round-off and on ρ's, the first `rank` axes."""
    is_missing, witnesses = np.isnan(witnesses[..., 0, :1]), np.nan_to_num(witnesses)
    eigenvalues, vectors = np.linalg.eigh(witnesses)
    count = max(int((eigenvalues > round_off(1)).sum(-1).max()), 1)
    support = np.broadcast_to(np.eye(vectors.shape[-1], rank), (*vectors.shape[:-1], rank))
    frame = np.linalg.qr(np.concatenate([support, vectors[..., -count:]], -1))[0]
    eigenvalues, vectors = np.linalg.eigh(dagger(frame) @ witnesses @ frame)
    eigenvalues = eigenvalues.clip(round_off(1))
    eigenvalues /= eigenvalues.sum(-1, keepdims=True)
    return np.where(is_missing, np.nan, eigenvalues), frame @ vectors
