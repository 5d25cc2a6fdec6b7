"""What all figures share: their panels, the styles of their curves, legends, and saving.

Sizes, fonts and colours come from the user's matplotlib settings, which nothing here changes.
"""

import textwrap
from collections.abc import Sequence
from io import BytesIO
from math import ceil
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.transforms import offset_copy

from quantumkinf.base.errors import InputError
from quantumkinf.base.latex import latex_numbers, latex_text
from quantumkinf.base.writing import PathLike, write_file

#: One matplotlib `Axes`, or several in a sequence or an array.
type AxesLike = Axes | Sequence[Axes] | np.ndarray
type LegendEntries = list[tuple[Artist, str]]

K_INF, D_INF = r"K_{\mathrm{inf}}", r"D_{\mathrm{inf}}"

#: Publishers refuse Type 3 fonts, which are matplotlib's default. Type 42 is TrueType.
_TRUETYPE: dict[Any, Any] = {"pdf.fonttype": 42, "ps.fonttype": 42}
#: Settings for one column of a journal, for `matplotlib.rc_context` or `matplotlib.style.use`.
COLUMN_STYLE: dict[Any, Any] = {
    "figure.figsize": (3.4, 2.6),
    "figure.constrained_layout.use": True,
    "font.size": 8,
    "axes.titlesize": "medium",
    "figure.titlesize": "medium",
    "legend.fontsize": 7,
    "lines.linewidth": 1.1,
    "lines.markersize": 5,
    "savefig.dpi": 300,
    **_TRUETYPE,
}

#: Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
#: There is one more marker than there are colours, so a pair repeats only after 56 curves.
_MARKERS = "os^DvPX*"
_MARKERS_ON_A_CURVE = 5
_LONGEST_NAME = 80
#: A line of this many letters fits a journal's column at matplotlib's default font size.
_LETTERS_IN_A_LINE = 32
#: The least width of a panel, and the depth of the ticks and label below it, in font sizes.
_PANEL_WIDTH, _AXIS_DEPTH = 20, 3.6
#: A legend may take this share of a panel's height from the curves. Otherwise it goes below.
_LEGEND_SHARE = 0.35
_DOTS_PER_INCH = 150


class _Figure(Figure):
    """A figure that pyplot does not hold, shows in a notebook, and embeds TrueType fonts."""

    def savefig(self, fname: Any, **options: Any) -> None:
        # `PdfPages` embeds its fonts when it is closed, and they must match those of the pages.
        with matplotlib.rc_context({} if hasattr(fname, "get_pagecount") else _TRUETYPE):
            super().savefig(fname, **options)

    def _repr_png_(self) -> bytes:
        return figure_bytes(self, "png")


def panel_for(ax: Axes | None, *, aspect: float | None = None) -> tuple[Figure, Axes]:
    """The user's axes with their figure, or else a new figure with one panel."""
    if not (ax is None or isinstance(ax, Axes)):
        raise InputError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    figure, (panel,) = panels_for(ax, 1, aspect=aspect)
    return figure, panel


def panels_for(
    ax: AxesLike | None, count: int, *, aspect: float | None = None
) -> tuple[Figure, list[Axes]]:
    """At most `count` of the user's axes with their figure, or else a new figure of `count` panels.

    A new figure has the width in the user's settings, and as many columns as stay readable. A panel
    has the shape in those settings, unless `aspect` gives its height over its width.
    """
    if ax is not None:
        given = list(np.ravel(np.array(ax, dtype=object)))
        if not given or not all(isinstance(each, Axes) for each in given):
            raise InputError("ax must be a matplotlib Axes, or a sequence of them")
        return _root(given[0]), given[:count]
    width, height = matplotlib.rcParams["figure.figsize"]
    fitting = int(72 * width / (_PANEL_WIDTH * matplotlib.rcParams["font.size"]))
    rows = ceil(count / max(fitting, 1))
    columns = ceil(count / rows)
    panel_height = height / columns**0.5 if aspect is None else aspect * width / columns
    figure = _Figure(figsize=(width, rows * panel_height), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def colour(place: int) -> Any:
    """The colour of curve number `place`: from the user's cycle, if they have set one."""
    cycle = matplotlib.rcParams["axes.prop_cycle"]
    if cycle == matplotlib.rcParamsDefault["axes.prop_cycle"]:
        return _COLOURS[place % len(_COLOURS)]
    colours = cycle.by_key().get("color", [matplotlib.rcParams["text.color"]])
    return colours[place % len(colours)]


def curve_style(place: int, points: int = 1) -> dict[str, Any]:
    """The keywords of `Axes.plot` for curve number `place`, which has so many `points`.

    A few markers tell the curves apart in grey. They are staggered, since curves may coincide.
    """
    step = max(points // _MARKERS_ON_A_CURVE, 1) if points > 3 * _MARKERS_ON_A_CURVE else 1
    cycle = list(matplotlib.rcParams["axes.prop_cycle"])
    return {
        "marker": _MARKERS[place % len(_MARKERS)],
        "markersize": 0.75 * matplotlib.rcParams["lines.markersize"],
        "markevery": (int(step * (0.5 + 0.382 * place)) % step, step),
        **cycle[place % len(cycle)],
        "color": colour(place),
    }


def guide_style(dashes: Any = "--", **changes: Any) -> dict[str, Any]:
    """The keywords of `Axes.plot` for a line that comes from theory, or marks a place."""
    width = 0.75 * matplotlib.rcParams["lines.linewidth"]
    ink = matplotlib.rcParams["text.color"]
    style = {"color": ink, "alpha": 0.75, "linestyle": dashes, "linewidth": width, "marker": ""}
    return style | changes


def plain(text: object) -> str:
    """A user's name for a title or label. It stays text, and is broken into lines if it is long."""
    line = "".join(filter(str.isprintable, " ".join(str(text).split())))
    if len(line) > _LONGEST_NAME:  # The end of a name often holds its number.
        line = f"{line[: _LONGEST_NAME // 2]}…{line[-_LONGEST_NAME // 2 :]}"
    lines = textwrap.fill(line, _LETTERS_IN_A_LINE, break_on_hyphens=False)
    return latex_text(lines) if matplotlib.rcParams["text.usetex"] else lines.replace("$", r"\$")


def number(value: float, digits: int = 4) -> str:
    """A number for use inside a formula, with a power of ten or ∞ set as such."""
    return latex_numbers(f"{value:.{digits}g}").strip("$").removeprefix(r"1\times")


def add_legend(panel: Axes, entries: Sequence[tuple[Artist, str]], *, below: bool = False) -> None:
    """A legend that covers no curve; call it last. Users' names must have been through `plain`.

    It goes in an upper corner, and the vertical axis is extended if the curves need that. If they
    would lose too much room, or with `below`, it goes under the panel.
    """
    figure = _root(panel)
    if (
        isinstance(figure, _Figure)
        and figure.get_suptitle()
        and (engine := figure.get_layout_engine())
    ):
        engine.execute(figure)  # The title leaves the panel less height than it has until now.
    corners = ("upper left", "upper right")
    covered = [_covered_share(panel, _legend(panel, entries, loc=corner)) for corner in corners]
    share = min(covered)
    # Without a layout engine, a legend outside its panel may fall off the figure.
    if (below or share > _LEGEND_SHARE) and figure.get_layout_engine():
        _legend_below(panel, entries)
        return
    _legend(panel, entries, loc=corners[covered.index(share)])
    if share and not below:
        top = 1 / (1 - min(share, 2 * _LEGEND_SHARE))
        panel.set_ylim(top=(panel.transAxes - panel.transData).transform((0, top))[1])


def add_shared_legend(
    panels: Sequence[Axes], entries: Sequence[tuple[Artist, str]], *, below: bool = False
) -> None:
    """One legend for several panels: under our own figure, or in the first of the user's axes."""
    figure = _root(panels[0])
    if not isinstance(figure, _Figure):
        add_legend(panels[0], entries, below=below)
        return
    legend = _widest_legend(figure, entries, figure.bbox.width, loc="outside lower center")
    figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)


def figure_bytes(figure: Figure, suffix: str | None) -> bytes:
    """The content of a file in the format `suffix`, with no Type 3 font."""
    image, resolution = BytesIO(), matplotlib.rcParams["savefig.dpi"]
    if resolution == "figure":
        resolution = max(figure.dpi, _DOTS_PER_INCH)
    with matplotlib.rc_context(_TRUETYPE):
        figure.savefig(image, format=suffix, dpi=resolution)
    return image.getvalue()


def save_figure(figure: Figure, path: PathLike) -> Path:
    """Write any matplotlib figure, with TrueType in place of Type 3 fonts in PDF and EPS.

    An image has the resolution of the setting `savefig.dpi` or, by default, 150 dots per inch.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
        The figure.
    path : str or Path
        The file, whose suffix gives the format. Its folder is made if need be, and a file that is
        there already is replaced.

    Returns
    -------
    Path
        The file written.

    Examples
    --------
    >>> import quantumkinf as qk
    >>> rho, effect = [[0.5, 0.45], [0.45, 0.5]], [[1, 0], [0, 0]]
    >>> qk.plots.save_figure(qk.plots.plot_qubit(rho, effect, 0.95), "figures/qubit.pdf").exists()
    True
    """
    return write_file(path, figure_bytes(figure, Path(path).suffix[1:] or None))


def _root(panel: Axes) -> Figure:
    return panel.figure.figure


def _legend(owner: Axes | Figure, entries: Sequence[tuple[Artist, str]], **options: Any) -> Legend:
    for name, ours in ("fontsize", "small"), ("frameon", False), ("labelspacing", 0.3):
        setting: Any = f"legend.{name}"
        if matplotlib.rcParams[setting] == matplotlib.rcParamsDefault[setting]:
            options[name] = ours
    legend = owner.legend([artist for artist, _ in entries], [" "] * len(entries), **options)
    # The texts are set afterwards, because matplotlib leaves out a label that begins with "_".
    for label, (_, text) in zip(legend.get_texts(), entries, strict=True):
        label.set_text(text)
    return legend


def _widest_legend(
    owner: Axes | Figure, entries: Sequence[tuple[Artist, str]], width: float, **options: Any
) -> Legend:
    """The legend with the most columns, up to three, that fits in `width` pixels."""
    for columns in 3, 2:
        legend = _legend(owner, entries, ncols=columns, columnspacing=1, **options)
        if legend.get_window_extent().width <= width:
            return legend
        legend.remove()
    return _legend(owner, entries, **options)


def _legend_below(panel: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    figure = _root(panel)
    depth = _AXIS_DEPTH * float(panel.xaxis.label.get_fontsize())
    under = offset_copy(panel.transAxes, figure, y=-depth, units="points")
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": under}
    width = panel.get_position(original=True).width * panel.figure.bbox.width
    legend = _widest_legend(panel, entries, width, borderaxespad=0, borderpad=0.1, **place)
    if isinstance(figure, _Figure) and panel is figure.axes[0]:
        height = legend.get_window_extent().height / figure.dpi
        figure.set_figheight(figure.get_figheight() + height)


def _covered_share(panel: Axes, legend: Legend) -> float:
    """By what share the curves must shrink towards the bottom to pass under `legend`."""
    panel.autoscale_view()
    box = legend.get_window_extent().transformed(panel.transAxes.inverted()).padded(0.03)
    if box.width > 1:
        return 1
    across, highest = np.linspace(box.x0, box.x1), 0.0
    for line in panel.lines:
        points = (line.get_transform() - panel.transAxes).transform(line.get_xydata())
        x, y = points[np.isfinite(points).all(axis=1)].T
        if len(x) > 1 and x[0] == x[-1]:  # A vertical line reaches the top at any scale.
            continue
        heights = np.interp(across, x, y, left=0, right=0) if len(x) else []
        highest = max([highest, *heights, *y[(box.x0 <= x) & (x <= box.x1)]])
    return max(0, 1 - box.y0 / min(highest, 1)) if highest else 0
