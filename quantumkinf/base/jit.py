"""Compiling with numba, through one cache on disk that cannot go stale.

Mark every function that compiled code calls with `jitable`, and wrap the entry point with
`compiled`. Neither imports numba, which is loaded at the first compiled call.

numba's own cache judges a function by its file alone, and would go on serving it after an edit to
anything that it calls. Here the key covers the function's module, the modules of the functions in
its closure, and all that these import from this project. A closure over a user's own function is
compiled once in each process and never cached, since any global that it reads may have changed.
Stored runs are kept under the same `source_hash`.
"""

import hashlib
import pickle
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from types import FunctionType
from typing import Any, cast

import numpy as np

from quantumkinf.base import IMPORTED_AT
from quantumkinf.base.errors import InputError
from quantumkinf.base.writing import write_file

#: Division by zero gives inf or nan, as in NumPy, so compiled code needs no checks for it.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
#: About the time that it takes to import numba and load a function from the cache.
_LOAD_SECONDS = 0.5

_PACKAGES = ("quantumkinf", "bandits")
_ROOT = Path(__file__).parents[2]
#: An absolute import, which is the only kind in this project. Parsing takes 30 times as long.
_IMPORT = re.compile(r"^[ \t]*(?:from|import) ([\w.]+)(?: import (\([^)]*\)|.*))?", re.MULTILINE)

_unregistered: list[tuple[Callable[..., Any], dict[str, Any]]] = []
_listeners: list[Callable[[], object]] = []


def jitable[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Let compiled code call `function`, which stays plain Python for every other caller.

    With the option `loops`, compiled code calls that function in its place: the same operation,
    written in loops where `function` has NumPy calls. Other `options` go to numba.
    """
    _unregistered.append((function, options))
    if "numba" in sys.modules:
        _register_with_numba()
    return function


def jitable_alone[Function: Callable[..., Any]](function: Function) -> Function:
    """`jitable`, for a function in the middle of a deep tree of calls.

    numba optimises each function together with everything that it calls, so the leaves of a tree
    are optimised again at every level. This function is optimised alone, and with its callees only
    in the entry point. That halves the time that the Newton solver takes to compile.
    """
    return jitable(function, alone=True)


def compiled[**Arguments, Result](
    function: Callable[Arguments, Result], name: str | None = None, **options: Any
) -> Compiled[Arguments, Result]:
    """`function`, compiled at its first call or loaded from the cache.

    `name` labels its files in the cache, and `options` go to numba. Each call returns a new object
    that has to be loaded again, so keep the result, as with `functools.cache`.

    The option `single_threaded` states that the function starts no threads. Its arrays then need no
    lock on their reference counts, which is half of the time of a solve on a qubit. Several threads
    may still call it at once, since each call counts its own references. Users' code keeps it.
    """
    return Compiled(function, name or function.__name__, options)


@contextmanager
def on_compile(callback: Callable[[], object]) -> Iterator[None]:
    """Call `callback` whenever a function that is not in the cache starts to be compiled."""
    _listeners.append(callback)
    try:
        yield
    finally:
        _listeners.remove(callback)


class Compiled[**Arguments, Result]:
    """A function that runs compiled when called. `py_func` is the same source as plain Python."""

    def __init__(
        self, function: Callable[Arguments, Result], name: str, options: dict[str, Any]
    ) -> None:
        self.py_func = function
        self._name = name
        self._options = options
        self._python_seconds = 0.0

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return self.dispatcher(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.py_func, self._name, self._options)

    def for_work(self, seconds: float, compile_seconds: float) -> Callable[Arguments, Result]:
        """The plain function until there has been enough work, and then the compiled one.

        `seconds` estimates what the coming call would take in plain Python, and `compile_seconds`
        what compiling takes. The switch comes when the estimates add up to the cost of switching,
        which is far less if the cache holds the function. That at most doubles the time of the
        better choice in hindsight. The cache keeps the sum between processes, since a script that
        is run again and again also repays compiling. Compiling is announced to the callbacks of
        `on_compile` or, if there are none, to the logger "quantumkinf".
        """
        self._python_seconds += seconds
        if self._python_seconds < _LOAD_SECONDS and "dispatcher" not in vars(self):
            return self.py_func
        disk = self.dispatcher._cache
        if self.dispatcher.overloads or disk.was_filled:
            return self.dispatcher
        if disk.python_seconds + self._python_seconds < compile_seconds:
            if self._python_seconds >= _LOAD_SECONDS:
                disk.add_python_seconds(self._python_seconds)
                self._python_seconds = 0.0
            return self.py_func
        if not _listeners:
            import logging

            logging.getLogger("quantumkinf").warning(
                "quantumkinf is compiling %s, which takes about %.0f s. Later runs will reuse it.",
                self._name,
                compile_seconds,
            )
        return self.dispatcher

    @cached_property
    def dispatcher(self) -> Any:
        """numba's own object for the function. Calling it directly saves 0.2 µs a call."""
        import llvmlite
        import numba

        from quantumkinf.base.jit_pipelines import SingleThreadedPipeline

        _register_with_numba()
        source = cast(FunctionType, self.py_func)
        modules: set[str] = set()
        versions = sys.version, np.__version__, numba.__version__, llvmlite.__version__
        variant = _short_hash((_describe(source, modules), self._options, versions))
        is_ours = all(map(source_file, modules))
        sources = source_hash([__name__, *modules]) if is_ours else None
        # numba names machine code after the function, and closures would share one name.
        named = FunctionType(
            source.__code__, source.__globals__, self._name, source.__defaults__, source.__closure__
        )
        named.__qualname__ = f"{self._name}_{variant}"
        options: dict[str, Any] = {"nogil": True} | _OPTIONS | self._options
        if options.pop("single_threaded", False) and is_ours:
            options["pipeline_class"] = SingleThreadedPipeline
        dispatcher: Any = numba.njit(**options)(named)
        dispatcher._cache = _DiskCache(named, sources)
        return dispatcher

    @property
    def _numba_type_(self) -> Any:
        """Lets other compiled code call this function."""
        return self.dispatcher._numba_type_


def _register_with_numba() -> None:
    while _unregistered:
        function, options = _unregistered.pop()
        _register(function, **options)


@cache
def _register(
    function: Callable[..., Any],
    loops: Callable[..., Any] | None = None,
    inline: str = "never",
    alone: bool = False,
    **options: Any,
) -> None:
    from numba.extending import overload

    from quantumkinf.base.jit_pipelines import PartPipeline

    if alone:
        options["pipeline_class"] = PartPipeline
    settings: Any = _OPTIONS | options
    register: Any = overload(function, settings, strict=False, inline=cast(Any, inline))
    register(lambda *_, **__: loops or function)


def _describe(value: Any, modules: set[str]) -> object:
    """What tells one closure from another. Adds the modules that define its parts to `modules`."""
    value = getattr(value, "py_func", value)
    if isinstance(value, FunctionType):
        modules.add(value.__globals__.get("__name__", "__main__"))
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        parts = [part for part in (*captured, value.__defaults__) if part is not value]
        place = value.__module__, value.__qualname__, value.__code__.co_firstlineno
        return place, [_describe(part, modules) for part in parts]
    if isinstance(value, tuple):
        return getattr(value, "_fields", ()), [_describe(part, modules) for part in value]
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if not isinstance(value, int | float | complex | str | np.generic | None):
        # A class counts by its module. Any other object is unknown, which turns the cache off.
        modules.add(value.__module__ if isinstance(value, type) else "")
    return value


def _short_hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


class _DiskCache:
    """The machine code of one function, with the interface of `numba.core.caching.Cache`.

    Each signature has one file, which starts with a checksum, so a damaged file is never run and
    processes that compile at the same time share no index. numba chooses the folder.
    """

    def __init__(self, function: FunctionType, sources: str | None) -> None:
        from numba.core.caching import CompileResultCacheImpl

        self.cache_path: Path | None = None
        self._name = function.__qualname__
        self._prefix = f"{self._name}-{_short_hash(sources)}"
        if sources:
            with suppress(RuntimeError):  # Neither the installation nor the home can be written.
                self._format = CompileResultCacheImpl(function)
                self.cache_path = Path(self._format.locator.get_cache_path())
        self.was_filled = any(path.name.startswith(self._prefix) for path in self._files())
        #: The work that the function has done as plain Python, in this process and earlier ones.
        self.python_seconds = 0.0
        if self.cache_path:
            self._work_file = self.cache_path / f"{self._name}.work"
            with suppress(OSError, ValueError):
                self.python_seconds = float(self._work_file.read_text())

    def add_python_seconds(self, seconds: float) -> None:
        self.python_seconds += seconds
        if self.cache_path:
            with suppress(InputError):
                write_file(self._work_file, repr(self.python_seconds))

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        if self.cache_path:
            with suppress(OSError):
                content = self._file(signature, context.codegen()).read_bytes()
                checksum, payload = content[:32], content[32:]
                if hashlib.sha256(payload).digest() == checksum:
                    saved_signature, code = pickle.loads(payload)
                    if saved_signature == signature:
                        return self._format.rebuild(context, code)
        for listener in _listeners:
            listener()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        from numba.core.serialize import dumps

        if self.cache_path and self._format.check_cachable(result):
            payload = dumps((signature, self._format.reduce(result)))
            with suppress(OSError, InputError):  # On a full disk, the next process compiles again.
                checksum = hashlib.sha256(payload).digest()
                write_file(self._file(signature, result.codegen), checksum + payload)
                self._work_file.unlink(missing_ok=True)
                for path in self._files():
                    if not path.name.startswith(self._prefix):
                        path.unlink()

    def _files(self) -> list[Path]:
        """The function's files, including those compiled from earlier sources."""
        return list(self.cache_path.glob(f"{self._name}-*.nbc")) if self.cache_path else []

    def _file(self, signature: Any, codegen: Any) -> Path:
        target = _short_hash((str(signature), codegen.magic_tuple()))
        return cast(Path, self.cache_path) / f"{self._prefix}-{target}.nbc"


def source_file(module: str) -> Path | None:
    """The file of the module with this dotted name, or None if it is not one of this project's."""
    if module.partition(".")[0] not in _PACKAGES:
        return None
    stem = _ROOT.joinpath(*module.split("."))
    candidates = stem / "__init__.py", stem.with_suffix(".py")
    return next((path for path in candidates if path.is_file()), None)


def source_files(modules: Iterable[str]) -> list[Path]:
    """The files of `modules` and of all that they import from this project, however indirectly."""
    waiting = [path for path in map(source_file, modules) if path]
    found = set()
    while waiting:
        path = waiting.pop()
        if path not in found:
            found.add(path)
            waiting += _imported_files(path)
    return sorted(found)


def source_hash(modules: Iterable[str]) -> str | None:
    """A hash of `source_files(modules)`.

    It is None if one of them was edited while this process ran, since the code in memory may then
    be either version.
    """
    digest = hashlib.sha256()
    for path in source_files(modules):
        text = _text(path)
        if text is None:
            return None
        digest.update(text.encode() + b"\0")
    return digest.hexdigest()


@cache
def _text(path: Path) -> str | None:
    text = path.read_text(encoding="utf-8")
    return None if IMPORTED_AT < path.stat().st_mtime <= time.time() else text


@cache
def _imported_files(path: Path) -> list[Path]:
    modules = []
    for module, names in _IMPORT.findall(_text(path) or ""):
        if module.startswith(_PACKAGES):
            modules += [module, *(f"{module}.{name}" for name in re.findall(r"\w+", names))]
    return [path for path in map(source_file, modules) if path]
