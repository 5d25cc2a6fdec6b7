"""report.html, as `analyze --out` writes it."""

import html
import json
import re
import shlex
from base64 import b64decode
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
QUICK = "--horizon=50", "--runs=2"
NAME = "<b>$x^$ & {{ 7*7 }}"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("quantumkinf_cli.constants_files._PLOTTED_ARMS", 0)


def test_the_page_stands_alone_and_its_command_reproduces_it(run):
    arms = {NAME: [[0.5, 0.45], [0.45, 0.5]], "best": [[0.95, 0], [0, 0.05]]}
    Path("my arms.json").write_text(json.dumps({"arms": arms}))
    command = "analyze", "my arms.json", "--effect=(I + Z)/2", *QUICK, "--seed=3", "--format=pdf"
    assert run(*command, "--out=out").status == 0
    assert b"/Type3" not in Path("out/regret.pdf").read_bytes()
    page = Path("out/report.html").read_text("utf-8")
    # 0.45 / kl(0.5, 0.95), to 12 digits.
    for text in "0.541929962117", "The collapse holds", "&lt;b&gt;$x^$ &amp; {{ 7*7 }}":
        assert text in page
    assert NAME not in page
    links = re.findall(r'(?:src|href)="(.*?)"', page)
    pictures = [b64decode(link.removeprefix("data:image/svg+xml;base64,")) for link in links]
    assert len(pictures) == 2 and b"floor for any policy" in pictures[0]

    program, *words = shlex.split(html.unescape(re.findall("<pre>(.*)</pre>", page)[-1]))
    assert (program, run(*words).status) == ("quantumkinf", 0)
    assert Path("reproduced/regret.csv").read_text() == Path("out/regret.csv").read_text()

    Path("out/report.html").write_text(page.replace("</h1>", "</h1>My remark"), "utf-8")
    assert "your edits" in run(*command, "--out=out").err


@pytest.mark.slow
def test_counts_have_intervals_and_the_page_is_replaced(run):
    files = EXAMPLES / "counts/alice.json", EXAMPLES / "counts/bob.csv"
    command = "analyze", *files, "--effect=XX", *QUICK, "--out=out", "--format=svg"
    assert run(*command).status == 0
    printed = re.search(r"single copy +\S+ +(\[.*\])", run(*command).out)[1]
    page = Path("out/report.html").read_text("utf-8")
    assert "95% confidence interval" in page and f"<td>{printed}</td>" in page
