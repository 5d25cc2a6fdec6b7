"""The one way to write a file, and the one guard against overwriting what would be lost."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from quantumkinf.base.errors import InputError

PathLike = str | os.PathLike[str]
#: Reads an existing file and names what replacing it would lose, such as "another search".
#: It returns None if nothing would be lost.
Loss = Callable[[Path], str | None]


def check_output(path: PathLike, loss: Loss | None = None) -> None:
    """Raise now if `write_file` would refuse `path`, so that no work is done in vain.

    It makes the file's folder, and changes nothing else.
    """
    import tempfile  # slow to import, and every solver imports this module

    path = Path(path).expanduser()
    with _reporting_failure(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        _guard(path, loss)
        tempfile.TemporaryFile(dir=path.parent).close()


def write_file(path: PathLike, content: bytes | str, loss: Loss | None = None) -> Path:
    """Write `content` to `path` wholly or not at all, and return the path. Text becomes UTF-8.

    The content goes to a temporary name and is then renamed, so a crash or a full disk leaves the
    old file as it was. `loss` is asked under a lock: of two processes that finish together, the
    second sees the file of the first.

    Raises
    ------
    InputError
        If the file cannot be written, or `loss` names something.
    """
    path = Path(path).expanduser()
    if isinstance(content, str):
        # A name that was taken from a file's name may hold bytes that are not UTF-8.
        content = content.encode(errors="backslashreplace")
    with _reporting_failure(path):
        if path.is_char_device() or path.is_fifo():  # A rename would replace /dev/stdout itself.
            path.write_bytes(content)
            return path
        target = Path(os.path.realpath(path))  # A symbolic link stays one.
        target.parent.mkdir(parents=True, exist_ok=True)
        with _locked(target) if loss else nullcontext():
            _guard(path, loss)
            _replace(target, content)
    return path


def _guard(path: Path, loss: Loss | None) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if not path.exists():
        return
    if loss and (lost := loss(path)):
        raise InputError(
            f"{path} holds {lost}, which would be lost: choose another place, or delete it"
        )
    if not os.access(path, os.W_OK):
        raise InputError(f"cannot write {path}: it is read-only")


def _replace(path: Path, content: bytes) -> None:
    temporary = path.with_name(f".{os.urandom(8).hex()}.part")
    try:
        with temporary.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        with suppress(OSError):  # There is no old file, or the file system has no permissions.
            temporary.chmod(stat.S_IMODE(path.stat().st_mode))
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    from filelock import FileLock

    lock_file = path.with_name(".quantumkinf.lock")
    with FileLock(lock_file):
        try:
            yield
        finally:
            # filelock starts again if the file that it has locked turns out to be deleted.
            with suppress(OSError):
                lock_file.unlink()


@contextmanager
def _reporting_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
