"""The chain K_inf ≤ V_n ≤ K^(n) ≤ D_inf for one state, each term computed on its own."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from quantumkinf.base.conversion import as_count
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.results import Result
from quantumkinf.base.types import ArmsLike, EffectLike, StateLike
from quantumkinf.blocks.envelope import BlockEnvelope, block_envelope, compressed
from quantumkinf.blocks.max_min import DEFAULT_STARTS, MaxMin, max_min_search
from quantumkinf.blocks.orbits import orbit_of
from quantumkinf.blocks.setting import FixedMeans, as_envelope_copies, as_setting

#: The n at which the envelope is computed: sparser as n grows, since it changes less and costs
#: more.
_ENVELOPE_COPIES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)


@dataclass(frozen=True, repr=False, eq=False)
class Chain(Result):
    """The four terms of K_inf ≤ V_n ≤ K^(n) ≤ D_inf, in nats per copy.

    Attributes
    ----------
    copies : int
        The number n of copies.
    k_inf, d_inf : float
        The two ends of the chain.
    max_min : MaxMin
        The search for V_n, against the whole half-space.
    envelope : BlockEnvelope
        K^(n).
    envelopes : tuple of BlockEnvelope
        The envelope for several numbers of copies, in ascending order.
    restricted : MaxMin or None
        The search against the slice or the list, if one was given.
    orbit_average : float or None
        The divergence of `measurement`, averaged over the orbit; None where K_inf is infinite.

    Examples
    --------
    >>> import numpy as np
    >>> from quantumkinf.blocks import block_chain
    >>> rho, effect = np.array([[0.5, 0.45], [0.45, 0.5]]), np.diag([1, 0])
    >>> chain = block_chain(rho, effect, 0.95, copies=1, starts=1, up_to=3)
    >>> [envelope.copies for envelope in chain.envelopes]
    [1, 2, 3]
    """

    copies: int
    k_inf: float
    max_min: MaxMin
    envelope: BlockEnvelope
    d_inf: float
    envelopes: tuple[BlockEnvelope, ...]
    restricted: MaxMin | None
    orbit_average: float | None

    in_nats: ClassVar[tuple[str, ...]] = ("value", "k_inf", "d_inf")

    @property
    def measurement(self) -> Array:
        """The best against the slice or the list, or else against the half-space."""
        return (self.restricted or self.max_min).measurement

    def heading(self) -> str:
        return f"K_inf <= V_{self.copies} <= K^({self.copies}) <= D_inf, in nats per copy"

    def table_columns(self) -> dict[str, Any]:
        return {
            "quantity": ["K_inf", f"V_{self.copies}", f"K^({self.copies})", "D_inf"],
            "value": [self.k_inf, self.max_min.value, self.envelope.value, self.d_inf],
            "status": ["bracketed", self.max_min.standing, self.envelope.standing, "bracketed"],
        }


def block_chain(
    rho: StateLike,
    effect: EffectLike,
    threshold: float,
    copies: int = 2,
    seed: int = 0,
    *,
    up_to: int | None = None,
    fixed: FixedMeans | None = None,
    alternatives: ArmsLike | None = None,
    outcomes: int | None = None,
    starts: int = DEFAULT_STARTS,
    workers: int = 1,
) -> Chain:
    """Compute each term of K_inf ≤ V_n ≤ K^(n) ≤ D_inf, as `quantumkinf search` does.

    V_n comes from `max_min_search`, and K^(n) from `block_envelope`. With `fixed` or
    `alternatives`, a second search runs against that smaller set.

    Parameters
    ----------
    rho : StateLike
        The state ρ of one copy, `(d, d)` or a ket.
    effect : EffectLike
        The reward observable F, `(d, d)`.
    threshold : float
        The mean μ, in the units of F.
    copies : int
        The number n of copies that are measured together.
    seed : int
        The seed of the random starts.
    up_to : int, optional
        Also compute the envelope for 1, 2, 3, 4, 6, 8, … copies, up to this many. By default,
        `copies`.
    fixed : list of (EffectLike, float), optional
        Keep σ to the slice of the half-space on which each of these observables has this mean.
    alternatives : ArmsLike, optional
        Let σ range over these states in place of the half-space. Not together with `fixed`.
    outcomes : int, optional
        The number of outcomes of a rank-one POVM, at least d^n. By default d^n: a projective basis.
    starts : int
        The number of Haar-random measurements to start from.
    workers : int
        The number of processes that share the starts. The result does not depend on it.

    Returns
    -------
    Chain
        The four terms, with the measurements and states that attain them.

    Raises
    ------
    InputError
        If an argument is wrong, or past a limit of either function.
    ConvergenceError
        If either search does not converge.

    Examples
    --------
    >>> import numpy as np
    >>> from quantumkinf.blocks import block_chain
    >>> rho, effect = np.array([[0.5, 0.45], [0.45, 0.5]]), np.diag([1, 0])
    >>> chain = block_chain(rho, effect, 0.95, copies=2, starts=1)
    >>> round(chain.max_min.value, 4), round(chain.envelope.value, 4), round(chain.d_inf, 4)
    (0.8304, 0.8718, 1.1173)
    """
    setting = as_setting(rho, effect, threshold)
    problem = setting.rho, setting.effect, threshold
    copies = as_count(copies, "copies")
    up_to = copies if up_to is None else as_count(up_to, "up_to")
    levels = compressed(setting)[0].rho.dimension if setting.solvable else 1
    as_envelope_copies(max(copies, up_to), levels)

    options: dict[str, Any] = {"outcomes": outcomes, "starts": starts, "workers": workers}
    search = partial(max_min_search, *problem, copies, seed, **options)
    is_restricted = fixed is not None or alternatives is not None
    restricted = search(fixed=fixed, alternatives=alternatives) if is_restricted else None
    whole = search()
    counts = sorted({copies, up_to, *(n for n in _ENVELOPE_COPIES if n < up_to)})
    envelopes = tuple(block_envelope(*problem, n, seed) for n in counts)
    envelope = envelopes[counts.index(copies)]
    has_orbit = setting.inside or setting.solvable
    average = orbit_of(setting).average(restricted or whole, copies) if has_orbit else None
    return Chain(
        copies, whole.k_inf, whole, envelope, envelope.d_inf, envelopes, restricted, average
    ).with_subsystems(setting.subsystems)
