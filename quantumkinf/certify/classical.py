"""Bounds on classical K_inf, the maximum of g(λ) = Σ p ln(1 − λa) over 0 ≤ λ ≤ 1/max a.

`law` holds balls around the probabilities p, and `excesses` balls around a = f − μ. The maximum
falls as any excess grows, so each bound is taken at one end of those balls.
"""

from collections.abc import Sequence

from flint import arb

from quantumkinf.certify.balls import BITS, dot, extra_bits

#: λ stops this many bits short of the end of its range, where a logarithm would diverge.
_END_MARGIN_BITS = 100
#: With t = λ · max a, g is of order t². Bisecting t to this width times t² gives g over 53 bits.
_BISECTION_WIDTH = 2.0**-70


def k_inf_below(law: Sequence[arb], excesses: Sequence[arb]) -> arb:
    """A lower bound: g at one λ near the maximum."""
    if not all(a.is_finite() for a in excesses):
        return arb(0)
    points = [a.upper() for a in excesses]
    return _tangent(law, points)[0] if max(points) > 0 else arb(0)


def k_inf_above(law: Sequence[arb], excesses: Sequence[arb]) -> arb:
    """An upper bound: the highest point, within the range of λ, of a tangent to the concave g."""
    points = [a.lower() for a in excesses]
    if not (all(a.is_finite() for a in points) and max(points) > 0):
        return arb.pos_inf()
    value, slope, share = _tangent(law, points)
    return value + (-slope * share).max(slope * (1 - share))


def _tangent(law: Sequence[arb], points: Sequence[arb]) -> tuple[arb, arb, arb]:
    """g, its slope in t = λ · max a, and t, close to the maximum."""
    top = max(points)
    scaled = [a / top for a in points]

    def slope(share: arb) -> arb:
        return dot(law, [a / (share * a - 1) for a in scaled])

    finer = arb(2) ** -(extra_bits() // 2)
    low, high = arb(0), 1 - finer * arb(2) ** -_END_MARGIN_BITS
    for _ in range(BITS + extra_bits()):
        middle = ((low + high) / 2).mid()
        low, high = (middle, high) if slope(middle) > 0 else (low, middle)
        if high - low < finer * _BISECTION_WIDTH * low * low:
            break
    return dot(law, [(-low * a).log1p() for a in scaled]), slope(low), low
