"""Policies made from users' own functions, which numba compiles into the simulation loop."""

import re
from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from math import inf, isnan
from types import CellType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from bandits.experiments.fingerprint import UnreadableError, fingerprint, library_folders
from bandits.spectral.policies.interface import (
    Kernels,
    Policy,
    Setting,
    Streak,
    inlined,
    new_records,
    single_pull,
    totals,
)
from bandits.spectral.policies.kl_index import kl_ucb_index, sorted_index
from quantumkinf.base.conversion import as_real
from quantumkinf.base.errors import InputError
from quantumkinf.base.jit import jitable
from quantumkinf.base.linear_algebra import Array

UserFunction = Callable[..., Any]

#: Compiled functions and the kernels around them, by the fingerprint of the users' code. numba
#: treats globals as constants, and the fingerprint changes when one of them does.
_COMPILED: dict[str, tuple[tuple[Any, ...], Kernels]] = {}


class _UserPolicy(Policy):
    """A policy whose kernels call users' functions."""

    def __init__(self, functions: tuple[UserFunction, ...], name: str, compile: bool) -> None:
        for function in functions:
            if not callable(function):
                raise InputError(f"{type(self).__name__} takes functions, not {function!r}")
        self._functions, self._name, self._compile = functions, str(name), compile

    @property
    def name(self) -> str:
        return self._name

    def kernels(self) -> Kernels:
        return self._kernels_around(*self._functions)

    def kernels_to_compile(self, state: Any) -> Kernels | None:
        if not self._compile:
            return None
        functions, kernels = self._compiled
        for function, arguments in zip(functions, self._example_arguments(state), strict=True):
            if not function.overloads:
                _compile_or_explain(function, arguments)
        return kernels

    @abstractmethod
    def _kernels_around(self, *functions: UserFunction) -> Kernels: ...

    @abstractmethod
    def _example_arguments(self, state: Any) -> list[tuple[Any, ...]]:
        """For each of the functions, arguments of the types with which the kernels call it."""

    @cached_property
    def _compiled(self) -> tuple[tuple[Any, ...], Kernels]:
        _teach_numba_the_kl_index()
        functions = tuple(_for_numba(function, {}) for function in self._functions)
        entry = functions, self._kernels_around(*functions)
        with suppress(UnreadableError):
            entry = _COMPILED.setdefault(fingerprint((type(self), self._functions)), entry)
        return entry

    def __getstate__(self) -> dict[str, Any]:
        """A copy looks up its compiled code afresh."""
        return {name: value for name, value in vars(self).items() if name != "_compiled"}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


class _IndexState(NamedTuple):
    counts: Array
    shown: Array  #: `counts` as a read-only view, for the user's function
    values: Array
    tried: Array  #: (arms,) whether an outcome has arrived
    untried: Array  #: (1,) the number of arms from which none has
    #: For a rising index, each arm's `bound`: its index at the round `until`, `window` rounds after
    #: that bound was computed. It is empty otherwise.
    bounds: Array
    latest: Array  #: (1,) the arm that was chosen last
    parameters: tuple[float, ...]


class IndexPolicy(_UserPolicy):
    """The policy that pulls the arm of highest `index(counts, values, t)`, at compiled speed.

    An arm from which no outcome has arrived yet is pulled first. Ties are broken at random.

    Parameters
    ----------
    index
        A function of one arm's `counts` (floats, shape `(L,)`) on the distinct eigenvalues `values`
        (ascending, in the units of the reward) and of the round `t`, which counts from 1. It
        returns a float. It may use what numba supports of `math` and NumPy, and call your other
        functions.
    *parameters
        Numbers that are passed to `index` after `t`. Other values need no new compilation.
    name
        The label in results. By default it is the function's name, with any parameters.
    rising
        Declares that the index never falls as `t` grows with the counts fixed. The choices are then
        the same, but an arm that is far behind is scored only now and then.
    compile
        If false, `index` runs as plain Python and may call any library.

    Raises
    ------
    InputError
        At the start of a simulation if numba cannot compile `index`, naming the line, and during
        one if `index` returns NaN.

    Examples
    --------
    >>> import numpy as np
    >>> from bandits import spectral
    >>> def ucb(counts, values, t, alpha):
    ...     pulls = counts.sum()
    ...     return counts @ values / pulls + np.sqrt(alpha * np.log(t) / pulls)
    >>> learner = spectral.Learner(spectral.IndexPolicy(ucb, 0.5), arms=2, effect=[0, 1])
    >>> learner.update(0, 0, copies=10)
    >>> learner.update(1, 1, copies=10)
    >>> learner.policy, learner.select()
    ('ucb(0.5)', 1)
    """

    def __init__(
        self,
        index: Callable[..., float],
        *parameters: float,
        name: str | None = None,
        rising: bool = False,
        compile: bool = True,
    ) -> None:
        self.rising = bool(rising)
        self.parameters = tuple(as_real(value, "a parameter of index") for value in parameters)
        listed = ", ".join(repr(value).removesuffix(".0") for value in self.parameters)
        default_name = _name_of(index) + (f"({listed})" if listed else "")
        super().__init__((index,), name or default_name, compile)

    def start(self, setting: Setting) -> _IndexState:
        counts = np.zeros((setting.arms, len(setting.values)))
        shown, values = _read_only(counts), _read_only(setting.values)
        tried, untried = np.zeros(setting.arms, dtype=bool), np.array([setting.arms])
        # The order of the arms then affects ties, and a Learner does not save that order.
        skips = self.rising and not setting.stepwise
        bounds = new_records(setting.arms if skips else 0, ("bound", "until", "window"))
        latest = np.zeros(1, dtype=np.int64)
        return _IndexState(counts, shown, values, tried, untried, bounds, latest, self.parameters)

    def _example_arguments(self, state: _IndexState) -> list[tuple[Any, ...]]:
        return [(state.shown[0], state.values, 1.0, *state.parameters)]

    def _kernels_around(self, *functions: UserFunction) -> Kernels:
        (index,) = functions

        @inlined
        def select(
            state: _IndexState, time: int, completed: int, rng: np.random.Generator
        ) -> Streak:
            best, highest, ties = 0, -inf, 0
            untried = state.untried[0] > 0
            arms, rising = len(state.counts), len(state.bounds) > 0 and not untried
            # The latest choice goes first, as the others are most likely to be behind it.
            first = state.latest[0] if rising else 0
            for place in range(first, first + arms):
                arm = place if place < arms else place - arms
                if rising and _is_behind(state.bounds[arm], time, highest):
                    continue
                if untried:
                    score = 0.0 if state.tried[arm] else 1.0
                else:
                    score = index(state.shown[arm], state.values, float(time), *state.parameters)
                if score > highest:
                    best, highest, ties = arm, score, 1
                elif score == highest:
                    ties += 1
                    if rng.random() * ties < 1:  # Each of the tied arms is equally likely.
                        best = arm
                elif isnan(score):
                    raise InputError(
                        "the index of an arm is NaN; a variance that round-off has made negative "
                        "is a common cause"
                    )
                elif rising:
                    known = state.bounds[arm]
                    # The window doubles if the last bound lasted, and shrinks if it did not.
                    known["window"] = (
                        2 * known["window"] + 1 if time > known["until"] else known["window"] // 4
                    )
                    known["until"] = until = time + known["window"]
                    known["bound"] = index(state.shown[arm], state.values, until, *state.parameters)
            state.latest[0] = best
            return single_pull(best)

        return Kernels(select, _note_outcomes)


@inlined
def _is_behind(known: np.void, time: int, highest: float) -> bool:
    return time <= known["until"] and known["bound"] < highest


@inlined
def _note_outcomes(state: _IndexState, arm: int, rng: np.random.Generator) -> None:
    if len(state.bounds):
        state.bounds[arm]["until"] = state.bounds[arm]["window"] = 0
    if not state.tried[arm] and totals(state.counts, state.values, arm)[0] > 0:
        state.tried[arm] = True
        state.untried[0] -= 1


class _MemoryState(NamedTuple):
    counts: Array
    reported: Array  #: the counts that the user's `update` has been given
    values: Array
    memory: Any


class CompiledPolicy(_UserPolicy):
    """A policy with a state of its own, such as EXP3 or a sliding window, at compiled speed.

    Parameters
    ----------
    start
        `start(arms, values, horizon)` returns the memory of a new run: an array, or a tuple or
        named tuple of arrays and constants. `values` are the distinct eigenvalues, ascending. It
        runs as plain Python.
    select
        `select(memory, t, rng)` returns the arm to pull in round `t`, which counts from 1. `rng` is
        a NumPy generator, and must be the only source of random numbers. It is compiled.
    update
        `update(memory, arm, reward)` changes the arrays of `memory` in place. It is called once
        for each shot, when the outcome arrives. It is compiled.
    name
        The label in results. By default it is the name of `select`.
    compile
        If false, all three functions run as plain Python.

    Raises
    ------
    InputError
        At the start of a simulation if numba cannot compile a function, naming the line, and
        during one if `select` returns no arm.

    Examples
    --------
    >>> import numpy as np
    >>> from bandits import spectral
    >>> def start(arms, values, horizon):
    ...     return np.full(arms, values[-1])
    >>> def select(averages, t, rng):
    ...     return averages.argmax()
    >>> def update(averages, arm, reward):
    ...     averages[arm] += 0.1 * (reward - averages[arm])
    >>> policy = spectral.CompiledPolicy(start, select, update, name="recent")
    >>> learner = spectral.Learner(policy, arms=2, effect=[0, 1])
    >>> learner.update(0, 0)
    >>> learner.select()
    1
    """

    depends_only_on_counts = False

    def __init__(
        self,
        start: Callable[[int, Array, int], Any],
        select: Callable[[Any, int, np.random.Generator], int],
        update: Callable[[Any, int, float], None],
        name: str | None = None,
        compile: bool = True,
    ) -> None:
        super().__init__((select, update), name or _name_of(select), compile)
        self._new_memory = start

    def start(self, setting: Setting) -> _MemoryState:
        counts = np.zeros((setting.arms, len(setting.values)))
        memory = self._new_memory(setting.arms, setting.values.copy(), setting.horizon)
        if self._compile and not isinstance(memory, np.ndarray | tuple):
            raise InputError(
                f"start must return an array or a tuple of arrays, not a {type(memory).__name__}"
            )
        return _MemoryState(counts, counts.copy(), setting.values, memory)

    def _example_arguments(self, state: _MemoryState) -> list[tuple[Any, ...]]:
        return [(state.memory, 1, np.random.default_rng(0)), (state.memory, 0, 0.0)]

    def _kernels_around(self, *functions: UserFunction) -> Kernels:
        choose, learn = functions

        @inlined
        def select(
            state: _MemoryState, time: int, completed: int, rng: np.random.Generator
        ) -> Streak:
            arm = choose(state.memory, time, rng)
            if not 0 <= arm < len(state.counts) or arm != int(arm):
                raise InputError("select must return an arm: a whole number from 0 to arms - 1")
            return single_pull(int(arm))

        @inlined
        def update(state: _MemoryState, arm: int, rng: np.random.Generator) -> None:
            # A job's outcomes come as counts. A random order gives them the law of single shots.
            counts, reported = state.counts[arm], state.reported[arm]
            new = 0.0
            for level in range(len(counts)):
                new += counts[level] - reported[level]
            for left in range(int(new), 0, -1):
                place, level = (rng.random() * left if left > 1 else 0.0), 0
                while place >= counts[level] - reported[level]:
                    place -= counts[level] - reported[level]
                    level += 1
                reported[level] += 1
                learn(state.memory, arm, state.values[level])

        return Kernels(select, update)


def _name_of(function: UserFunction) -> str:
    return getattr(function, "__name__", type(function).__name__).strip("<>")


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def _for_numba(function: UserFunction, made: dict[FunctionType, Any]) -> Any:
    """A numba version of `function`, in which the user's helpers are numba versions too."""
    import numba

    function = getattr(function, "py_func", function)
    if not isinstance(function, FunctionType):
        raise InputError(
            f"numba compiles only functions written with def or lambda, not {function!r}; "
            "pass compile=False to run it as Python"
        )

    def converted(value: Any) -> Any:
        if not isinstance(value, FunctionType) or value is kl_ucb_index:
            return value
        if value.__code__.co_filename.startswith(library_folders()):
            return value  # numba has its own versions of the library functions that it supports.
        return made.get(value) or _for_numba(value, made)

    namespace = dict(function.__globals__)
    cells = tuple(CellType() for _ in function.__closure__ or ())
    clone = FunctionType(function.__code__, namespace, None, function.__defaults__, cells)
    # Bounds are checked, so that a wrong index is an error and not a wrong number.
    options: dict[str, Any] = {"error_model": "numpy", "boundscheck": True, "_nrt": True}
    made[function] = numba.njit(**options)(clone)
    for name in set(function.__code__.co_names) & set(namespace):
        namespace[name] = converted(namespace[name])
    for cell, original in zip(cells, function.__closure__ or (), strict=True):
        cell.cell_contents = converted(original.cell_contents)
    return made[function]


@cache
def _teach_numba_the_kl_index() -> None:
    from numba.extending import overload

    jitable(sorted_index)  # This also registers the kernels that it calls.
    overload(kl_ucb_index, strict=False)(lambda counts, values, threshold: sorted_index)


def _compile_or_explain(function: Any, arguments: tuple[Any, ...]) -> None:
    """Compile a user's function on its own, so that an error is about that function alone."""
    import numba

    try:
        function.compile(tuple(map(numba.typeof, arguments)))
    except Exception as error:  # numba reports unsupported code with errors of many types.
        text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
        code = function.py_func.__code__
        places = re.findall(r'File "([^"]+)", line (\d+)', text)
        own_places = [place for place in places if not place[0].startswith(library_folders())]
        file, line = own_places[0] if own_places else (code.co_filename, code.co_firstlineno)
        lines = [line for line in text.splitlines() if line and not line.startswith("Failed in")]
        raise InputError(
            f"numba cannot compile {code.co_name} at line {line} of {file}: "
            f"{lines[0].rstrip(':.') if lines else type(error).__name__}. "
            "Rewrite that line, or pass compile=False to run it as Python"
        ) from None
