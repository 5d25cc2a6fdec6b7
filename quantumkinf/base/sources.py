"""Which of this project's source files a module depends on, and a hash of their contents.

Compiled code and stored runs are both kept under this hash, so an edit to any source that can
change them makes them be computed again.
"""

import hashlib
import re
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path

_PACKAGES = ("quantumkinf", "bandits")
_ROOT = Path(__file__).parents[2]
_IMPORTED_AT = time.time()
#: An absolute import, which is the only kind in this project. Parsing takes 30 times as long.
_IMPORT = re.compile(r"^[ \t]*(?:from|import) ([\w.]+)(?: import (\([^)]*\)|.*))?", re.MULTILINE)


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
    return None if _IMPORTED_AT < path.stat().st_mtime <= time.time() else text


@cache
def _imported_files(path: Path) -> list[Path]:
    modules = []
    for module, names in _IMPORT.findall(_text(path) or ""):
        if module.startswith(_PACKAGES):
            modules += [module, *(f"{module}.{name}" for name in re.findall(r"\w+", names))]
    return [path for path in map(source_file, modules) if path]
