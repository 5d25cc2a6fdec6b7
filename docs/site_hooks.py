"""What MkDocs adds to the Markdown pages: the reference, the changelog, examples and MathML."""

import html
import re
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType

from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
LIBRARIES = ("quantumkinf", "bandits", "proofs_check")

#: How the Markdown extension arithmatex leaves a formula in the HTML.
FORMULA = re.compile(r'(<(span|div) class="arithmatex">)\\[(\[](.*?)\\[)\]](</\2>)', re.S)
FUNCTION_NAME = re.compile(r"\\(ln|log|exp|sin|cos|sinh|cosh)(?![a-z_^])")

#: The names of what the functions accept, such as `StateLike`, to which the reference links.
TYPES_PAGE = "reference/types.md"
TYPES = (
    "# Types of arguments\n\n::: quantumkinf.base.types\n    options: {show_root_heading: false}"
)


def on_config(config: MkDocsConfig) -> None:
    """List the pages of the reference in the navigation."""
    sys.path.insert(0, str(ROOT))
    (reference,) = (section["Reference"] for section in config.nav if "Reference" in section)
    reference.extend(f"reference/{package}.md" for package, _ in public_names())
    reference.append(TYPES_PAGE)


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Add the reference, and the files outside docs/ that the pages link to."""
    for package, names in public_names():
        page = reference_page(package, names)
        files.append(File.generated(config, f"reference/{package}.md", content=page))
    files.append(File.generated(config, TYPES_PAGE, content=TYPES))
    changelog = (ROOT / "CHANGELOG.md").read_text("utf-8").replace("](docs/", "](")
    files.append(File.generated(config, "changelog.md", content=changelog))
    for example in ROOT.glob("examples/**/*.*"):
        address = example.relative_to(ROOT).as_posix()
        files.append(File.generated(config, address, abs_src_path=str(example)))


def on_page_markdown(markdown: str, **_: object) -> str:
    """Point the links that leave docs/ at the site's copies."""
    markdown = markdown.replace("](../CHANGELOG.md", "](changelog.md")
    return markdown.replace("](../examples/", "](examples/")


def on_page_content(content: str, **_: object) -> str:
    """Turn LaTeX into MathML, which browsers draw without a script."""

    def to_mathml(match: re.Match[str]) -> str:
        opening, tag, latex, closing = match.groups()
        display = "block" if tag == "div" else "inline"
        # The converter leaves no space around the name of a function, as LaTeX does.
        spaced = FUNCTION_NAME.sub(r"{\\,\g<0>\\,}", html.unescape(latex))
        return opening + convert(spaced, display=display) + closing

    return FORMULA.sub(to_mathml, content)


def public_names() -> Iterator[tuple[str, list[str]]]:
    """Each package with the names of its `__all__` that its parent does not export too."""
    markers = (marker for name in LIBRARIES for marker in ROOT.glob(f"{name}/**/__init__.py"))
    packages = [".".join(marker.parent.relative_to(ROOT).parts) for marker in markers]
    exported: dict[str, list[str]] = {}
    for package in sorted(packages, key=lambda name: (LIBRARIES.index(name.split(".")[0]), name)):
        module, parent = import_module(package), package.rpartition(".")[0]
        exported[package] = getattr(module, "__all__", [])
        names = [
            name
            for name in exported[package]
            if not name.startswith("_")
            and f"{package}.{name}" not in packages
            and not (name in exported.get(parent, []) and is_shared(name, module, parent))
        ]
        if names:
            yield package, names


def is_shared(name: str, module: ModuleType, parent: str) -> bool:
    """Whether a name means the same object in a package and in its parent."""
    return getattr(module, name) is getattr(import_module(parent), name)


def reference_page(package: str, names: list[str]) -> str:
    """The Markdown that asks mkdocstrings for each name: functions first, then the rest."""
    ordered = sorted(names, key=lambda name: (not name.islower(), name.isupper(), name))
    entries = [f"::: {package}.{name}" for name in ordered]
    introduction = re.sub(
        r"docs/([\w-]+\.md)", r"[\g<0>](../\1)", import_module(package).__doc__ or ""
    )
    return "\n\n".join([f"# {package}", introduction, *entries])
