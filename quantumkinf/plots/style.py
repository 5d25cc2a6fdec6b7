"""The look of every figure. Nothing here touches pyplot or matplotlib's global settings."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from quantumkinf.base.writing import write_file

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
K_INF_COLOUR, D_INF_COLOUR = COLOURS[:2]
GUIDE_COLOUR = "#555555"
_LONGEST_LABEL = 80


class _NotebookFigure(Figure):
    """Jupyter draws a plain `Figure` only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def new_figure(
    rows: int = 1, columns: int = 1, *, panel_size: tuple[float, float] = (6.0, 4.0)
) -> tuple[Figure, list[Axes]]:
    """A figure and its styled panels, row by row; `panel_size` is in inches."""
    width, height = panel_size
    figure = _NotebookFigure(figsize=(width * columns, height * rows), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False).flat)
    for panel in panels:
        panel.set_prop_cycle(color=COLOURS)
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(color="#E6E6E6", linewidth=0.6)
        panel.set_axisbelow(True)
    return figure, panels


def plain(text: object) -> str:
    """A user's name as a title or label: dollar signs do not start a formula."""
    line = "".join(filter(str.isprintable, " ".join(str(text).split())))
    if len(line) > _LONGEST_LABEL:  # the end of a name often holds its number
        line = f"{line[: _LONGEST_LABEL // 2]}…{line[-_LONGEST_LABEL // 2 :]}"
    return line.replace("$", r"\$")


def add_legend(panel: Axes, entries: Sequence[tuple[Artist, str]], location: Any = "best") -> None:
    """A legend of (artist, name) pairs. Names stay text, those that begin with "_" included."""
    artists = [artist for artist, _ in entries]
    legend = panel.legend(artists, [" "] * len(entries), loc=location, frameon=False)
    for label, (_, name) in zip(legend.get_texts(), entries, strict=True):
        label.set_text(plain(name))


def save_figure(figure: Figure, path: str | Path) -> Path:
    """Write a figure at 150 dots per inch, making its folder if need be.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
        The figure.
    path : str or Path
        The file, whose suffix gives the format. A file that is there already is replaced.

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
    image = BytesIO()
    figure.savefig(image, format=Path(path).suffix[1:] or None, dpi=150)
    return write_file(path, image.getvalue())
