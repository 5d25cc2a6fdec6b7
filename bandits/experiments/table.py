"""An experiment's Dataset, filled as runs finish."""

import numpy as np
import xarray as xr

from bandits.experiments.tasks import FORMAT_VERSION, Columns, Layout
from quantumkinf.version import __version__


class Table:
    """The arrays of the result, filled in any order; `keys` are the tasks' fingerprints."""

    def __init__(
        self, layout: Layout, labels: list[str], keys: list[str], runs: int, seed: int
    ) -> None:
        self.layout, self.labels, self.keys, self.seed = layout, labels, keys, seed
        self.done = np.zeros((len(labels), runs), dtype=bool)
        self.arrays: Columns = {}

    def fill(self, task: int, runs: list[int], columns: Columns) -> None:
        for name in self.layout.variables:
            rows = columns[name]
            if name not in self.arrays:
                self.arrays[name] = np.zeros(self.done.shape + self.layout.shape(name), rows.dtype)
            widest = np.promote_types(self.arrays[name].dtype, rows.dtype)
            self.arrays[name] = self.arrays[name].astype(widest, copy=False)
            self.arrays[name][task, runs] = rows
        self.done[task, runs] = True

    def dataset(self) -> xr.Dataset:
        """Before any run has finished, this is the description of the experiment alone."""
        layout = self.layout
        measured = {
            name: ((layout.dimension, "run", *layout.variables[name]), array)
            for name, array in self.arrays.items()
        }
        return xr.Dataset(
            {**measured, **layout.instance},
            coords={
                layout.dimension: self.labels,
                "fingerprint": (layout.dimension, self.keys),
                "run": np.arange(self.done.shape[1]),
                **layout.coords,
            },
            attrs={
                "kind": layout.kind,
                "seed": self.seed,
                "package_version": __version__,
                "format_version": FORMAT_VERSION,
                **layout.attrs,
            },
        )
