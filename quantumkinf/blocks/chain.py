"""The chain K_inf ≤ V_n ≤ K^(n) ≤ D_inf for one state, each link computed on its own."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from quantumkinf.base.conversion import as_count
from quantumkinf.base.results import Result
from quantumkinf.blocks.envelope import BlockEnvelope, block_envelope
from quantumkinf.blocks.max_min import DEFAULT_STARTS, MaxMin, max_min_search
from quantumkinf.blocks.orbits import orbit_of
from quantumkinf.blocks.regions import compressed
from quantumkinf.blocks.setting import as_envelope_copies, as_setting

#: K^(n) bends ever less, and costs ever more, as n grows.
_LADDER = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)


@dataclass(frozen=True, repr=False, eq=False)
class Chain(Result):
    """K_inf, the search for V_n, the envelope and D_inf, in nats per copy."""

    copies: int
    k_inf: float
    max_min: MaxMin  #: against the whole half-space
    envelope: BlockEnvelope
    d_inf: float
    envelopes: tuple[BlockEnvelope, ...]  #: by ascending copies
    restricted: MaxMin | None  #: against the slice or the list, if one was given
    orbit_average: float | None  #: of `measurement`; None where K_inf is infinite

    @property
    def measurement(self) -> Any:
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
    rho: Any,
    effect: Any,
    threshold: Any,
    copies: int = 2,
    seed: int = 0,
    *,
    up_to: int | None = None,
    fixed: Any = None,
    alternatives: Any = None,
    outcomes: int | None = None,
    starts: int = DEFAULT_STARTS,
    workers: int = 1,
) -> Chain:
    """`max_min_search` beside `block_envelope`, which is also computed on a ladder of n `up_to`.

    With `fixed` or `alternatives`, a second search faces that restricted adversary.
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
    ladder = sorted({copies, up_to, *(n for n in _LADDER if n < up_to)})
    envelopes = tuple(block_envelope(*problem, n, seed) for n in ladder)
    envelope = envelopes[ladder.index(copies)]
    has_orbit = setting.inside or setting.solvable
    average = orbit_of(setting).average(restricted or whole, copies) if has_orbit else None
    return Chain(
        copies, whole.k_inf, whole, envelope, envelope.d_inf, envelopes, restricted, average
    )
