import numpy as np
import pytest

import quantumkinf as qk
from quantumkinf.blocks import block_chain
from tests.blocks.plain import BELL, BUILT_IN, EFFECT, RHO, I, X, Y, Z, random_problem

QUTRIT, LARGE = (random_problem(np.random.default_rng(0), dimension) for dimension in (3, 17))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: qk.max_min_search(*BUILT_IN, 6), r"2\^6 dimensions; the limit for a search is 36"),
        (lambda: qk.max_min_search(*QUTRIT, 10**18), "the limit for a search"),
        (lambda: qk.max_min_search(*BUILT_IN, outcomes=10**9), "the limit is 177"),
        (lambda: qk.max_min_search(*BUILT_IN, starts=10**9), "the limit is 1,000"),
        (lambda: qk.max_min_search(*LARGE, 1), "dimension 17; the limit is 16"),
        (lambda: qk.worst_case(BELL, *BUILT_IN, 9), "the limit for a given measurement is 256"),
        (lambda: qk.worst_case(np.broadcast_to(I / 1e5, (10**5, 2, 2)), *BUILT_IN), "8,192"),
        (lambda: qk.block_envelope(*BUILT_IN, 49), "the limit is 48"),
        (lambda: qk.block_envelope(*QUTRIT, 12), "the limit for the envelope is 140"),
        (lambda: qk.block_envelope(RHO, EFFECT, 1 - 1e-9, 16), "is 15 copies"),
        (lambda: qk.worst_case(np.broadcast_to(0.0, (300, 256, 256)), *BUILT_IN), "limit is 256"),
        (lambda: block_chain(*BUILT_IN, up_to=10**6), "the limit is 48"),
    ],
)
def test_limits(call, message):
    with pytest.raises(qk.LimitError, match=message):
        call()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"copies": 3}, "dimension 4, but with copies=3"),
        ({"copies": 0}, "copies must be at least 1"),
        ({"copies": 1.5}, "whole number"),
        ({"fixed": (Y, 0)}, "list of .observable, value. pairs"),
        ({"fixed": [(np.eye(3), 0)]}, r"fixed\[0\] has dimension 3"),
        ({"fixed": [(X, 0.9)]}, "the slice is empty"),
        ({"fixed": [(Y, 0), (Y, 0.1)]}, "the slice is empty"),
        ({"fixed": [(Z, 0.5)]}, "the slice is empty"),
        ({"fixed": [(Y, 0)], "alternatives": [RHO]}, "not both"),
        ({"alternatives": []}, "alternatives is empty"),
        ({"alternatives": [np.eye(3) / 3]}, "alternatives have dimension 3"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(qk.InputError, match=message):
        qk.worst_case(BELL, *BUILT_IN, **options)


def test_bad_arguments():
    with pytest.raises(qk.InputError, match="do not sum to the identity"):
        qk.worst_case(BELL[:3], *BUILT_IN)
    with pytest.raises(qk.InputError, match="one number"):
        qk.block_envelope(RHO, EFFECT, [0.9, 0.95])
    with pytest.raises(qk.InputError, match="outcomes must be at least 4"):
        qk.max_min_search(*BUILT_IN, outcomes=3)
