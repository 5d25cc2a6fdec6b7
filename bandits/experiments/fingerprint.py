"""A digest of what an object would compute, the same in every process."""

import copyreg
import dis
import hashlib
import importlib
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from quantumkinf.base.errors import InputError
from quantumkinf.version import __version__

# Short texts that stand for installed code, so that a fingerprint need not read it.


OWN_PACKAGES = ("bandits", "quantumkinf")


def stamp_of(module: str, open_own_code: bool) -> str | None:
    """What stands for all the code in `module`, or None if it must be read."""
    if module.partition(".")[0] not in OWN_PACKAGES:
        return _library_stamp(module)
    if open_own_code:
        return None
    package = ".".join(module.split(".")[:2]) if module.startswith("bandits.") else None
    return f"{module} {_source_stamp(package) if package else __version__}"


@cache
def _source_stamp(package: str) -> str:
    """This release and a digest of the sources of one of its sub-packages."""
    folder = Path(str(importlib.import_module(package).__file__)).parent
    sources = b"".join(path.read_bytes() for path in sorted(folder.rglob("*.py")))
    return f"{__version__}+{hashlib.sha256(sources).hexdigest()[:12]}"


def _library_stamp(module: str) -> str | None:
    name = module.partition(".")[0]
    package = sys.modules.get(name)
    origin = getattr(getattr(package, "__spec__", None), "origin", None)
    if name == "__main__" or origin is None:
        return None
    if origin in ("built-in", "frozen") or origin.startswith(_library_folders()):
        return f"{module} {vars(package).get('__version__', '')}"
    return None


@cache
def _library_folders() -> tuple[str, ...]:
    return (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


# What functions, classes and other objects are made of, as far as it bears on what they do.


_BOOKKEEPING = frozenset(
    {"_abc_impl", "__dict__", "__weakref__", "__doc__", "__module__", "__slotnames__"}
    | {"__annotations__", "__dataclass_fields__", "__firstlineno__", "__orig_bases__"}
)


class OpaqueError(InputError):
    """An object holds something, such as an open file, whose content cannot be read."""


def public_names(namespace: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in namespace.items() if not name.startswith("__")}


def class_members(cls: type) -> dict[str, object]:
    return {name: value for name, value in vars(cls).items() if name not in _BOOKKEEPING}


def code_parts(code: CodeType) -> list[object]:
    """The code without its file name and line numbers, so that moving it changes nothing."""
    names = [code.co_names, code.co_varnames, code.co_argcount, code.co_kwonlyargcount]
    return [code.co_code, code.co_consts, code.co_exceptiontable, *names]


def closure_contents(function: FunctionType) -> list[object]:
    contents = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # A variable that has not been assigned yet.
            contents.append(cell.cell_contents)
    return contents


def references(code: CodeType, namespace: dict[str, Any]) -> Iterator[object]:
    """The globals that `code` reads and the modules that it imports."""
    instructions = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for position, step in enumerate(instructions):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in namespace:
            yield namespace[step.argval]
        elif step.opname == "IMPORT_NAME":
            level, names = (earlier.argval for earlier in instructions[position - 2 : position])
            with suppress(ImportError):
                yield __import__(step.argval, namespace, None, names, level)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from references(constant, namespace)


def object_parts(value: Any) -> list[object]:
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, cached_property):
        return [value.func]
    if hasattr(type(value), "py_func") or "py_func" in getattr(value, "__dict__", ()):
        return [value.py_func]  # numba pickles its functions with a random identifier.
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception as error:
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        raise OpaqueError(f"it uses a {type(value).__name__}, which cannot be read") from error
    if isinstance(recipe, str):  # Known by its name alone, as a function under `lru_cache` is.
        return [recipe, getattr(value, "__module__", None), getattr(value, "__wrapped__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]


# A pickle will not do: it names an importable function without looking inside it, and its bytes
# depend on the order of sets and on which equal strings happen to be one object.


_PLAIN = (type(None), bool, int, float, complex, str, bytes, type(...), range)


def fingerprint(value: object, *, open_own_code: bool = False) -> str:
    """32 hex digits that change whenever the code or the data reachable from `value` does.

    Users' functions, classes and modules are read through: bytecode, defaults, closures and the
    globals that they name. Installed libraries count by name and version, and this package by
    its sources, or function by function if `open_own_code`.
    """
    reader = _Reader(open_own_code)
    reader.read(value)
    return reader.digest.hexdigest()[:32]


class _Reader:
    """Feeds an object graph to a hash, depth first."""

    def __init__(self, open_own_code: bool) -> None:
        self.digest = hashlib.sha256()
        self.open_own_code = open_own_code
        # Code is read once; data is read wherever it occurs, unless it contains itself.
        self.seen: dict[int, tuple[int, object]] = {}

    def write(self, text: str) -> None:
        self.digest.update(f"{len(text)}:{text}".encode(errors="backslashreplace"))

    def read(self, value: Any) -> None:
        if type(value) in _PLAIN:
            self.write(repr(value))
        elif type(value) is np.ndarray and not value.dtype.hasobject:
            self.write(f"array {value.dtype} {value.shape}")
            self.digest.update(value.tobytes())
        elif id(value) in self.seen:
            self.write(f"again {self.seen[id(value)][0]}")
        else:
            self.seen[id(value)] = (len(self.seen), value)
            self.write(f"{type(value).__name__} (")
            for part in self.parts(value):
                self.read(part)
            self.write(")")
            if not isinstance(value, FunctionType | type | ModuleType):
                del self.seen[id(value)]

    def parts(self, value: Any) -> Any:
        """What `value` is made of."""
        if type(value) in (list, tuple):
            return value
        if type(value) in (dict, MappingProxyType):
            return value.items()
        if type(value) in (set, frozenset):
            return sorted(map(fingerprint, value))
        if isinstance(value, CodeType):
            return code_parts(value)
        if isinstance(value, FunctionType | type | ModuleType):
            return self.definition_parts(value)
        return object_parts(value)

    def definition_parts(self, value: Any) -> list[object]:
        if isinstance(value, ModuleType):
            stamp = stamp_of(value.__name__, self.open_own_code)
            return [value.__name__, stamp or public_names(vars(value))]
        if isinstance(value, type):
            stamp = stamp_of(value.__module__, self.open_own_code)
            return [value.__qualname__, stamp or (value.__bases__, class_members(value))]
        # A wrapper borrows `__module__` from what it wraps, but keeps its own globals.
        stamp = stamp_of(value.__globals__.get("__name__", "__main__"), self.open_own_code)
        carried = [value.__qualname__, closure_contents(value)]
        if stamp:
            return [*carried, stamp, value.__code__.co_name]
        code = [value.__code__, value.__defaults__, value.__kwdefaults__, vars(value)]
        return [*carried, *code, *references(value.__code__, value.__globals__)]
