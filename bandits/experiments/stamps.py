"""Short texts that stand for installed code, so that a fingerprint need not read it."""

import hashlib
import importlib
import site
import sys
import sysconfig
from functools import cache
from pathlib import Path

from quantumkinf.version import __version__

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
