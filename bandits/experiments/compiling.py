"""Compiling with numba, through a cache on disk that cannot go stale.

numba judges a cached function by its own file alone, and would go on serving it after an edit to
anything that it calls. So a loop is written as a closure over `jitable` functions, and `compiled`
names it after a fingerprint of all the code that it reaches.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from bandits.experiments.fingerprint import fingerprint

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _register(function: Callable[..., Any], **options: Any) -> None:
    register_jitable(**_OPTIONS, **options)(function)


def jitable(function: Function, **options: Any) -> Function:
    """Let compiled code call `function`, which stays plain Python for everyone else."""
    _register(function, **options)
    return function


def compiled(function: Function, name: str, **options: Any) -> Function:
    """`function` compiled at its first call, or loaded from the cache; `options` go to numba.

    Each call makes a new dispatcher, so keep the result, as with `functools.cache`.
    """
    source = cast(FunctionType, function)
    named = FunctionType(
        source.__code__, source.__globals__, name, source.__defaults__, source.__closure__
    )
    named.__qualname__ = f"{name}_{fingerprint((function, options), open_own_code=True)[:16]}"
    dispatcher = numba.njit(nogil=True, **_OPTIONS, **options)(named)
    with suppress(RuntimeError):  # Neither the installation nor the home folder can be written.
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


class _Notice(event.Listener):
    def __init__(self, callback: Callable[[], object]) -> None:
        self.callback = callback

    def on_start(self, event: object) -> None:
        self.callback()

    def on_end(self, event: object) -> None:
        pass


@contextmanager
def on_compile(callback: Callable[[], object]) -> Iterator[None]:
    """Call `callback` whenever numba starts on a function that it cannot load from the cache."""
    with event.install_listener("numba:compile", _Notice(callback)):
        yield
