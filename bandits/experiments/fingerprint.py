"""The key of stored runs: a hash of the data that a task holds and of the code that it can run.

Data counts by value, taken apart as `pickle` would. Code counts by where it comes from:

- this project's, by the source files of its module, of all that this imports, and of the core;
- an installed library's, by its name and version;
- the user's, by its definition and the values that it captures or names, and by the source of its
  module and of the user's other modules that this imports. The source of the running script is
  left out, so that asking for more runs there does not discard the earlier ones.

The bytes of a pickle will not do. They name an importable function without looking inside it, and
depend on the order of sets and on which equal strings happen to be one object.
"""

import ast
import copyreg
import dis
import gc
import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property, reduce
from importlib import metadata
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from quantumkinf.base.errors import InputError
from quantumkinf.base.jit import source_file, source_hash

#: Every run depends on these modules and libraries, whether or not its task names them.
_ALWAYS_USED = ("quantumkinf", "bandits.experiments.tasks")
_NUMERICAL_LIBRARIES = ("numpy", "scipy", "numba")
#: Every distribution of `scipy.stats` holds it. Its state differs in each process, and no run may
#: draw from it.
_GLOBAL_GENERATOR = np.random.mtrand._rand
_PLAIN_TYPES = (type(None), bool, int, float, complex, str, bytes, type(...), range)
#: The flag of a class that was made at run time, and is not built into Python or an extension.
_HEAP_TYPE = 1 << 9
#: Entries of a class that Python keeps for itself, and that do not change what the class does.
_BOOKKEEPING = frozenset(
    {"_abc_impl", "__dict__", "__weakref__", "__doc__", "__module__", "__slotnames__"}
    | {"__annotations__", "__dataclass_fields__", "__firstlineno__", "__orig_bases__"}
)


class UnreadableError(InputError):
    """Something has no fingerprint, since part of it, such as an open file, cannot be read."""


def fingerprint(value: object) -> str:
    """32 hex digits that change whenever the data in `value`, or the code that it reaches, does."""
    hasher = _Hasher()
    hasher.add(value)
    project = _project_hash(frozenset(filter(_is_ours, hasher.modules)))
    if project is None:
        raise UnreadableError("quantumkinf was edited after it was imported; start Python again")
    hasher.add([project, _users_sources(hasher.modules)])
    return hasher.digest.hexdigest()[:32]


class _Hasher:
    """Feeds objects to a hash, depth first, and notes the modules that their code comes from."""

    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        self.modules: set[str] = set()
        # Code is read once. Data is read wherever it occurs, unless it contains itself.
        self._seen: dict[int, tuple[int, object]] = {}

    def add(self, value: Any) -> None:
        if type(value) in _PLAIN_TYPES:
            self._write(repr(value))
        elif type(value) is np.ndarray and not value.dtype.hasobject:
            self._write(f"array {value.dtype} {value.shape}")
            self.digest.update(value.tobytes())
        elif id(value) in self._seen:
            self._write(f"again {self._seen[id(value)][0]}")
        else:
            self._seen[id(value)] = (len(self._seen), value)
            self._write(f"{type(value).__name__} (")
            for part in self._parts(value):
                self.add(part)
            self._write(")")
            if not isinstance(value, FunctionType | type | ModuleType):
                del self._seen[id(value)]

    def _write(self, text: str) -> None:
        self.digest.update(f"{len(text)}:{text}".encode(errors="backslashreplace"))

    def _parts(self, value: Any) -> Iterable[object]:
        if type(value) in (list, tuple):
            return value
        if type(value) in (dict, MappingProxyType):
            return value.items()
        if type(value) in (set, frozenset):
            return sorted(map(fingerprint, value))
        if isinstance(value, CodeType):  # Without its file name and line numbers.
            names = value.co_names, value.co_varnames, value.co_argcount, value.co_kwonlyargcount
            return value.co_code, value.co_consts, value.co_exceptiontable, names
        if isinstance(value, ModuleType):
            public = {name: each for name, each in vars(value).items() if name[:2] != "__"}
            return [self._installed(value.__name__) or public]
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if isinstance(value, type):
            installed = self._installed(value.__module__)
            # `make_dataclass` and the like give a user's class the name of their own module.
            is_built_in = not value.__flags__ & _HEAP_TYPE
            if installed and (
                is_built_in or _is_found(value, value.__module__, value.__qualname__)
            ):
                return installed, value.__qualname__
            members = {name: each for name, each in vars(value).items() if name not in _BOOKKEEPING}
            return value.__qualname__, value.__bases__, members
        return self._object_parts(value)

    def _function_parts(self, function: FunctionType) -> Iterator[object]:
        yield function.__qualname__, function.__defaults__, function.__kwdefaults__
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # A variable that has not been assigned yet.
                yield cell.cell_contents
        # A wrapper copies `__module__` from the function that it wraps, but keeps its own globals.
        installed = self._installed(function.__globals__.get("__name__", "__main__"))
        yield installed, function.__code__
        if not installed:
            yield vars(function)
            for step in _instructions(function.__code__):
                if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                    yield function.__globals__.get(step.argval)
                elif step.opname == "IMPORT_NAME":
                    imported = step.argval
                    self.modules.add(imported)
                elif step.opname == "IMPORT_FROM":
                    self.modules.add(f"{imported}.{step.argval}")

    def _object_parts(self, value: Any) -> Iterable[object]:
        if value is _GLOBAL_GENERATOR:
            return []
        if isinstance(value, MethodType):
            return value.__func__, value.__self__
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, cached_property):
            return [value.func]
        if hasattr(type(value), "py_func") or "py_func" in getattr(value, "__dict__", ()):
            # numba pickles its functions with a random identifier.
            return value.py_func, getattr(value, "targetoptions", None)
        try:
            reducer = copyreg.dispatch_table.get(type(value))
            recipe = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception as error:
            raise UnreadableError(
                f"it uses a {type(value).__name__}, which cannot be read"
            ) from error
        if not isinstance(recipe, str):
            return [list(part) if isinstance(part, Iterator) else part for part in recipe]
        # `pickle` knows it by name alone, as it does a ufunc or a function under `lru_cache`.
        if hasattr(value, "__wrapped__"):
            return recipe, value.__wrapped__
        module = getattr(value, "__module__", None) or type(value).__module__
        if (installed := self._installed(module)) and _is_found(value, module, recipe):
            return installed, recipe
        return recipe, gc.get_referents(value)  # The function inside `np.frompyfunc`, for one.

    def _installed(self, module: str) -> str | None:
        """A name for a module of this project or of a library, and None for one of the user's."""
        self.modules.add(module)
        if _is_ours(module):
            return module
        package = sys.modules.get(module.partition(".")[0])
        if module != "__main__" and _is_library(getattr(package, "__spec__", None)):
            return f"{module} {_version(module.partition('.')[0])}"
        return None


@cache
def _is_ours(module: str) -> bool:
    return source_file(module) is not None


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _is_found(value: object, module: str, name: str) -> bool:
    """Whether `value` really is what `module` has under this dotted name."""
    with suppress(AttributeError, KeyError):
        return reduce(getattr, name.split("."), sys.modules[module]) is value
    return False


@cache
def _project_hash(modules: frozenset[str]) -> str | None:
    sources = source_hash([*_ALWAYS_USED, *modules])
    return sources and " ".join([sources, *map(metadata.version, _NUMERICAL_LIBRARIES)])


@cache
def _version(package: str) -> str:
    with suppress(metadata.PackageNotFoundError):
        installed = metadata.distribution(package)
        # Installed from a folder or a repository, it may change without a new version number.
        if installed.read_text("direct_url.json"):
            return str(installed.read_text("RECORD"))
        return installed.version
    return str(vars(sys.modules[package]).get("__version__", ""))


def _is_library(spec: Any) -> bool:
    if spec is None:
        return False
    place = spec.origin or next(iter(spec.submodule_search_locations or ()), "")
    return place in ("built-in", "frozen") or place.startswith(library_folders())


@cache
def library_folders() -> tuple[str, ...]:
    """Where Python's own modules and installed libraries are."""
    return sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()


def _users_sources(modules: Iterable[str]) -> list[tuple[str, str]]:
    """The hashed source of the user's among `modules`, and of the user's modules they import."""
    hashes: dict[str, str] = {}
    waiting, seen = set(modules), {"__main__"}
    while waiting := waiting - seen:
        module = waiting.pop()
        seen.add(module)
        package = module.partition(".")[0]
        # A name may be no module at all, or belong to an optional one that is not installed.
        with suppress(ImportError, ValueError, AttributeError, OSError, SyntaxError):
            if _is_ours(package) or _is_library(find_spec(package)):
                continue
            spec = find_spec(module)
            if spec and spec.origin:
                hashes[module], imports = _read_module(Path(spec.origin).read_bytes(), spec.origin)
                waiting |= {resolve_name(name, spec.parent) for name in imports}
    return sorted(hashes.items())


@cache
def _read_module(content: bytes, file_name: str) -> tuple[str, list[str]]:
    """A hash of a module without its comments and layout, and the names that it imports."""
    if not file_name.endswith(".py"):  # A compiled extension.
        return hashlib.sha256(content).hexdigest(), []
    tree, imports = ast.parse(content), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent = "." * node.level + (node.module or "")
            separator = "." if node.module else ""
            imports += [parent, *(parent + separator + alias.name for alias in node.names)]
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest(), imports
