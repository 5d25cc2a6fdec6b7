"""Scalar code over the rows of a stack: as it is for a few rows, and compiled for many."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from quantumkinf.base.linear_algebra import Array

#: Fewer entries than this are done sooner than numba loads.
_COMPILE_FROM = 1000

Function = Callable[..., Any]


def run_rows(kernel: Function, helpers: Sequence[Any], answers: Array, *arguments: Array) -> None:
    """Call `kernel(answers, *arguments)`, which fills in `answers` and may call `helpers`."""
    if arguments[0].size < _COMPILE_FROM:
        kernel(answers, *[array.tolist() for array in arguments])
    else:
        _compiled(kernel, *helpers)(answers, *(np.array(array, order="C") for array in arguments))


@cache
def _register(function: Function) -> None:
    """Let compiled code call `function`."""
    from numba.extending import register_jitable

    register_jitable(function)


@cache
def _compiled(kernel: Function, *helpers: Function) -> Function:
    from numba import njit

    for helper in helpers:
        _register(helper)
    compiled = njit(kernel)
    with suppress(RuntimeError):  # no folder for the cache can be written
        compiled.enable_caching()
    return compiled
