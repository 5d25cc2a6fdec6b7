"""Every public function and class has a numpydoc docstring that is complete and has an example."""

import dataclasses
import inspect
import re
from enum import EnumType
from importlib import import_module
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = [
    ".".join(marker.parent.relative_to(ROOT).parts)
    for library in ("quantumkinf", "bandits", "proofs_check")
    for marker in sorted(ROOT.glob(f"{library}/**/__init__.py"))
]


def public_objects(module):
    """The functions and classes of `__all__`, and those of the plain modules that it lists."""
    for name in getattr(module, "__all__", []):
        member = getattr(module, name)
        if inspect.ismodule(member) and member.__name__ not in PACKAGES:
            yield from public_objects(member)
        elif member is Any:  # an alias such as StateLike
            continue
        elif inspect.isclass(member) or inspect.isfunction(inspect.unwrap(member)):
            yield f"{module.__name__}.{name}", member


def sections(docstring):
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def listed_names(section):
    """The names that head the entries of a section, as in `lower, upper : float`."""
    heads = re.findall(r"^(\S[^:\n]*)", section, re.M)
    return {name.strip(" *") for head in heads for name in head.split(",")}


def described_names(member):
    """The parameters and attributes that a docstring lists; a class inherits its bases' lists."""
    owners = member.__mro__ if inspect.isclass(member) else [member]
    found = [sections(inspect.cleandoc(owner.__doc__ or "")) for owner in owners]
    titles = "Parameters", "Other Parameters", "Attributes"
    return listed_names("\n".join(parts.get(title, "") for parts in found for title in titles))


def omissions(member):
    """What the docstring lacks. An exception or a warning needs only a description."""
    docstring = inspect.cleandoc(member.__doc__ or "")
    generated = dataclasses.is_dataclass(member) and docstring.startswith(f"{member.__name__}(")
    if not docstring or generated:
        return ["a docstring"]
    if inspect.isclass(member) and issubclass(member, BaseException):
        return []
    found, signature = sections(docstring), inspect.signature(member)
    is_called = not (isinstance(member, EnumType) or getattr(member, "_is_protocol", False))
    names = signature.parameters if is_called else []
    described = described_names(member)
    missing = [f"`{name}`" for name in names if name not in described and name[0] != "_"]
    has_result = not inspect.isclass(member) and signature.return_annotation not in (None, "None")
    if has_result and not {"Returns", "Yields"} & found.keys():
        missing.append("Returns")
    if ">>>" not in found.get("Examples", ""):
        missing.append("Examples")
    return missing


@pytest.mark.parametrize("package", PACKAGES)
def test_public_names_are_documented(package):
    lacking = [
        f"{name} lacks {', '.join(missing)}"
        for name, member in public_objects(import_module(package))
        if (missing := omissions(member))
    ]
    assert not lacking, "\n".join(lacking)


def test_omissions_are_found():
    def halve(number, exactly) -> float:
        """Half of a number.

        Parameters
        ----------
        number : float
            Not `exactly` described.
        """

    assert omissions(halve) == ["`exactly`", "Returns", "Examples"]
