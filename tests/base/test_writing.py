"""A file is written wholly or not at all, and never over what would be lost."""

import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor

import pytest

from quantumkinf.base.errors import InputError
from quantumkinf.base.writing import check_output, write_file

resource = pytest.importorskip("resource")


def test_a_full_disk_leaves_the_old_file_and_no_other(tmp_path):
    path = write_file(tmp_path / "new" / "table.csv", "old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        with pytest.raises(InputError, match=r"cannot write .*table.csv: File too large"):
            write_file(path, b"x" * 1000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_text() == "old"


def test_a_link_stays_a_link_and_permissions_are_kept(tmp_path):
    real = write_file(tmp_path / "real", "old")
    real.chmod(0o600)
    (tmp_path / "link").symlink_to(real)
    write_file(tmp_path / "link", "new")
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("new", 0o600)


def test_text_from_a_file_name_that_is_not_utf_8_is_spelt_out(tmp_path):
    assert write_file(tmp_path / "a", "ρ " + os.fsdecode(b"\xe9")).read_text("utf-8") == "ρ \\udce9"


def test_the_guard_refuses_before_the_work_and_after_it(tmp_path):
    path = write_file(tmp_path / "answer", "old")
    message = "answer holds another answer, which would be lost"
    with pytest.raises(InputError, match=message):
        check_output(path, lambda _: "another answer")
    with pytest.raises(InputError, match=message):
        write_file(path, "new", lambda _: "another answer")
    with pytest.raises(InputError, match="is a folder"):
        check_output(tmp_path)
    with pytest.raises(InputError, match="cannot write"):
        check_output(path / "below-a-file")
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def count_up(path):
    """Add 1 to the number in a file, unless another process does so first."""
    seen = path.read_text()

    def loss(path):
        now = path.read_text()
        time.sleep(0.002)  # Without the lock, another process would write in this interval.
        return None if now == seen else "a later count"

    try:
        write_file(path, str(int(seen) + 1), loss)
    except InputError:
        return 0
    return 1


def test_of_writers_that_finish_together_none_is_lost_without_a_refusal(tmp_path):
    path = write_file(tmp_path / "count", "0")
    with ProcessPoolExecutor(3, multiprocessing.get_context("spawn")) as pool:
        successes = sum(pool.map(count_up, [path] * 150))
    assert 0 < successes == int(path.read_text())
