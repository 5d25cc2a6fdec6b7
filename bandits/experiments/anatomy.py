"""What functions, classes and other objects are made of, as far as it bears on what they do."""

import copyreg
import dis
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from types import CodeType, FunctionType, MethodType
from typing import Any

from quantumkinf.errors import InputError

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
