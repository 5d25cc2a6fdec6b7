"""The page that `analyze` writes: one HTML file that needs no other, and no network."""

import re
import shlex
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from hashlib import file_digest, sha256
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from quantumkinf.base.latex import shortened
from quantumkinf.base.results import cell_text, printable
from quantumkinf.base.writing import check_output, write_file
from quantumkinf.counts import EstimatedConstants
from quantumkinf.files import Instance
from quantumkinf.files.array_files import Location
from quantumkinf.version import __version__
from quantumkinf_cli.commands.constants import MEANING
from quantumkinf_cli.commands.verify import ArmsCheck
from quantumkinf_cli.constants_files import Constants
from quantumkinf_cli.instance_arguments import InstanceArguments

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bandits.spectral import Summary

REPORT_FILE = "report.html"
#: Matrices are printed up to this dimension, and for this many arms.
_SHOWN_DIMENSION, _SHOWN_STATES = 4, 12
_SHOWN_LEVELS = 16
_DIGITS, _BOUND_DIGITS = 10, 14
_LIBRARIES = ("numpy", "scipy", "numba", "matplotlib")
_SEAL = re.compile(rb"<!-- quantumkinf sha256 (\w+) -->\n\Z")


class Analysis(NamedTuple):
    """All that `analyze` was given, and all that it found."""

    arguments: InstanceArguments
    instance: Instance
    constants: Constants
    collapse: ArmsCheck | None
    simulation: "Summary"
    figures: Mapping[str, "Figure"]


def check_report_output(folder: Path) -> None:
    """Raise if `write_report` would refuse the folder."""
    check_output(folder / REPORT_FILE, _foreign_page)


def write_report(analysis: Analysis, folder: Path, suffix: str) -> Path:
    """Write the page. Its last line is a checksum, by which a later run knows it as unedited."""
    from jinja2 import Environment, StrictUndefined

    from quantumkinf.plots.style import figure_bytes

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"cell": cell_text, "bracket": _bracket, "matrix": _matrix_cells}
    environment.globals |= {"digits": _DIGITS}
    template = files("quantumkinf_cli").joinpath("report.html.jinja").read_text("utf-8")
    page = environment.from_string(template).render(
        analysis._asdict(),
        estimated=isinstance(analysis.constants, EstimatedConstants),
        meaning=MEANING,
        inputs=_inputs(analysis),
        images={
            stem: b64encode(figure_bytes(figure, "svg")).decode()
            for stem, figure in analysis.figures.items()
        },
        command=_command(analysis, suffix),
        versions={"quantumkinf": __version__} | {name: version(name) for name in _LIBRARIES},
    )
    content = f"{page}\n".encode(errors="backslashreplace")
    seal = f"<!-- quantumkinf sha256 {sha256(content).hexdigest()} -->\n"
    return write_file(folder / REPORT_FILE, content + seal.encode(), _foreign_page)


def _foreign_page(path: Path) -> str | None:
    content = path.read_bytes().replace(b"\r\n", b"\n")  # git may have changed the line ends.
    seal = _SEAL.search(content)
    is_ours = seal and seal[1].decode() == sha256(content[: seal.start()]).hexdigest()
    return None if is_ours else "a page that quantumkinf did not write, or your edits to one"


def _inputs(analysis: Analysis) -> dict[str, Any]:
    instance, minimise = analysis.instance, analysis.arguments.minimise
    effect = 0 - instance.effect if minimise else instance.effect
    observable = instance.checked_effect
    levels = np.sort(observable.eigenvalues[observable.level_starts] * (-1 if minimise else 1)) + 0
    levels[abs(levels) < 1e-12 * observable.width] = 0
    left_out = {*instance.partial_arms, *instance.measured}
    whole = [(name, arm) for name, arm in instance.arms.items() if name not in left_out]
    is_small = len(effect) <= _SHOWN_DIMENSION
    return {
        "files": list(_checksums(analysis.arguments)),
        "dimension": len(effect),
        "levels": levels.tolist(),
        "all_levels_shown": len(levels) <= _SHOWN_LEVELS,
        "effect": effect if is_small else None,
        "states": whole if is_small and len(whole) <= _SHOWN_STATES else [],
    }


def _checksums(arguments: InstanceArguments) -> Iterable[tuple[str, str]]:
    for given in arguments.files:
        path = Location.parse(given).path
        if path.is_file():
            with path.open("rb") as file:
                yield str(given), file_digest(file, "sha256").hexdigest()
        else:
            yield str(given), "-"


def _command(analysis: Analysis, suffix: str) -> str:
    """The command line that gives the same results."""
    arguments, summary = analysis.arguments, analysis.simulation
    options = {field.name: getattr(arguments, field.name) for field in fields(arguments)}
    words = ["quantumkinf", "analyze", *map(str, options.pop("files"))]
    options |= {name: getattr(summary, name) for name in ("horizon", "runs", "seed")}
    for name, value in (options | {"format": suffix, "out": "reproduced"}).items():
        if value is not None and value is not False:
            words.append(f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}"))
    return printable(shlex.join(words))


def _bracket(bounds: Sequence[float] | None) -> str:
    if bounds is None:
        return "-"
    lower, upper = (repr(float(bound)) for bound in bounds)
    ends = shortened(lower, _BOUND_DIGITS, "lower"), shortened(upper, _BOUND_DIGITS, "upper")
    return f"[{', '.join(ends)}]"


def _matrix_cells(matrix: np.ndarray) -> list[list[str]]:
    def text(entry: complex) -> str:
        real, imaginary = f"{entry.real + 0:.6g}", f"{entry.imag:+.6g}i"
        return real if not entry.imag else (real if entry.real else "") + imaginary

    cleaned = np.asarray(matrix, complex)
    noise = 1e-14 * abs(cleaned).max()
    cleaned = cleaned.real * (abs(cleaned.real) > noise) + 1j * cleaned.imag * (
        abs(cleaned.imag) > noise
    )
    return [[text(entry) for entry in row] for row in cleaned]
