"""A digest of what an object would compute, the same in every process.

A pickle will not do: it names an importable function without looking inside it, and its bytes
depend on the order of sets and on which equal strings happen to be one object.
"""

import hashlib
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from bandits.experiments.anatomy import (
    class_members,
    closure_contents,
    code_parts,
    object_parts,
    public_names,
    references,
)
from bandits.experiments.stamps import stamp_of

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
