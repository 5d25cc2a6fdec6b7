"""The manual's examples run and print what it shows, and its links lead somewhere."""

import re
import runpy
from pathlib import Path

import pytest

import quantumkinf
from tests.printed_output import agree, refresh, run_page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def name(path):
    return path.name


@pytest.mark.usefixtures("beside_examples")
@pytest.mark.parametrize("page", PAGES, ids=name)
def test_the_examples_of_a_page_print_what_it_shows(page):
    for output in run_page(page.read_text("utf-8")):
        if not agree(output.shown, output.printed):
            advice = f"python -m tests.printed_output {page.relative_to(ROOT)}"
            assert output.printed == output.shown, f"if the change is meant, run {advice}"


@pytest.mark.parametrize(
    ("shown", "printed", "expected"),
    [
        ("K_inf  0.8303656034", "K_inf 0.83036560341", True),
        ("0.830366", "0.830365", True),
        ("0.830367", "0.830365", False),
        ("0.5", "0.6", False),
        ("0.5", "-0.5", False),
        ("1000000 pulls", "1000001 pulls", False),
        ("width 1e-16\n-----", "width 0\n--", True),
        ("width 1e-16", "width 1e-6", False),
        ("took 1.2 s", "took 340 ms", True),
        ("holds yes", "holds no", False),
        ("inf", "34.6", False),
        ("a 1", "a 1 b 2", False),
        ("", "a", False),
        ("a 1\n...\nc 3", "a 1\nb 2\nc 3", True),
        ("a 1\n...\nc 3", "a 1\nb 2\nc 4", False),
    ],
)
def test_what_counts_as_the_same_output(shown, printed, expected):
    assert agree(shown, printed) == expected


def test_refreshing_rewrites_only_stale_output(tmp_path):
    example = "```python\nprint({})\n```\n\n```text\n{}```\n\n"
    current, page = example.format("1 / 3", "0.333333\n"), tmp_path / "page.md"
    page.write_text(example.format("1 + 1", "") + current + example.format("2 + 2", "5\n"))
    assert refresh(page) == 2
    expected = example.format("1 + 1", "2\n") + current + example.format("2 + 2", "4\n")
    assert page.read_text() == expected


@pytest.mark.usefixtures("beside_examples")
@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=name)
def test_an_example_script_runs(script, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [script.name])
    runpy.run_path(f"examples/{script.name}", run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_every_page_is_listed_in_the_readme():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_every_public_name_is_in_the_reference():
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in quantumkinf.__all__ if name not in reference] == []
