"""Fixtures that the tests share with the examples in the docstrings."""

import shutil

import pytest


@pytest.fixture
def beside_examples(request, tmp_path, monkeypatch):
    """Work in an empty folder that has a copy of examples/."""
    shutil.copytree(request.config.rootpath / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def doctests_work_beside_examples(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("beside_examples")
