"""A folder of finished runs, from which an experiment resumes."""

import json
import os
import tempfile
import uuid
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bandits.experiments.tasks import FORMAT_VERSION, Columns
from quantumkinf.base.errors import InputError
from quantumkinf.version import __version__


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """A temporary file that becomes `path` once it is wholly on disk, and otherwise vanishes."""
    temporary = path.with_name(f".{uuid.uuid4().hex}.part")
    with _writing(path):
        try:
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def check_writable(path: Path) -> None:
    """Raise before the work, and not after it, if nothing can be written beside `path`."""
    with _writing(path), tempfile.TemporaryFile(dir=path.parent):
        pass


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


class Shelf:
    """The runs of one task, in the sub-folder named by its key; no other task can write there."""

    def __init__(self, store: Path, key: str, label: str, seed: int) -> None:
        self.folder = store / key
        about = {
            "format_version": FORMAT_VERSION,
            "package_version": __version__,
            "label": label,
            "seed": seed,
        }
        if not (self.folder / "task.json").exists():
            with atomically(self.folder / "task.json") as temporary:
                temporary.write_text(json.dumps(about, indent=2) + "\n", encoding="utf-8")

    def add(self, runs: Sequence[int], columns: Columns) -> None:
        arrays = {"run": np.asarray(runs), **columns}
        path = self.folder / f"runs-{runs[0]:07d}-{runs[-1]:07d}-{len(runs)}.npz"
        with atomically(path) as temporary, temporary.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    def finished(self, below: int) -> Iterator[tuple[list[int], Columns]]:
        """The saved runs whose index is less than `below`, a file at a time."""
        for path in sorted(self.folder.glob("runs-*.npz")):
            try:
                with path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
                    columns = dict(saved)
                runs = columns.pop("run")
            except (OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile):
                warnings.warn(f"{path} is damaged, so its runs are computed again", stacklevel=2)
                continue
            wanted = runs < below
            yield runs[wanted].tolist(), {name: rows[wanted] for name, rows in columns.items()}
