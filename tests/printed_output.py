"""Run the examples of a page, and compare or refresh the output that the page shows.

    python -m tests.printed_output README.md docs/constants.md

rewrites the blocks of output that no longer agree. docs/contributing.md has the convention.
"""

import io
import os
import re
import shlex
import shutil
import sys
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import NamedTuple

from quantumkinf_cli.app import main

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.S | re.M)
TIMING = re.compile(r"\b\d[\d.]*(e[-+]?\d+)? ?(ns|µs|ms|s|min|seconds)\b")
NUMBER = r"-?\d+(?:\.\d+|\.(?!\.))?(?:e[-+]?\d+)?"
TOKEN = re.compile(rf"\.\.\.|-{{2,}}|{NUMBER}|\w+|\S")
SKIP = "..."
#: A command says this only while the cache of compiled code is cold.
COMPILING = re.compile(r"^compiling, .*\n", re.M)

#: Numbers closer than this agree. It is the widest bracket that the solver returns.
ROUND_OFF = Decimal("1e-9")
#: A number with this many digits may be rounded the other way on another machine.
DIGITS_THAT_MAY_FLIP = 6


class Output(NamedTuple):
    """A block of output: where it stands in the page, what it shows and what was printed."""

    start: int
    end: int
    shown: str
    printed: str


def run_page(text):
    """Run a page's Python blocks and commands in order, and return its blocks of output."""
    outputs, namespace, printed, python_end = [], {"__name__": "__main__"}, "", None
    for block in BLOCK.finditer(text):
        language, body = block.groups()
        if language == "python":
            # Leading newlines make a traceback give the line in the page.
            source = "\n" * text.count("\n", 0, block.start(2)) + body
            with redirect_stdout(io.StringIO()) as stream:
                exec(compile(source, "page", "exec"), namespace)
            printed, python_end = stream.getvalue(), block.end()
        elif language == "text" and body.startswith("$ quantumkinf"):
            command, _, shown = body.partition("\n")
            with redirect_stdout(io.StringIO()) as stream, redirect_stderr(stream):
                main(shlex.split(command)[2:])
            start = block.end(2) - len(shown)
            said = COMPILING.sub("", stream.getvalue())
            outputs.append(Output(start, block.end(2), shown, said))
        elif language == "text" and python_end and not text[python_end : block.start()].strip():
            outputs.append(Output(*block.span(2), body, printed))
    return outputs


def agree(shown, printed):
    """Whether two texts differ only in spacing, round-off, timings and what `...` skips."""
    expected, found = tokens(shown), tokens(printed)

    @cache
    def agree_from(left, right):
        while left < len(expected) and expected[left] != SKIP:
            if right == len(found) or not same_token(expected[left], found[right]):
                return False
            left, right = left + 1, right + 1
        if left == len(expected):
            return right == len(found)
        return any(agree_from(left + 1, later) for later in range(right, len(found) + 1))

    return agree_from(0, 0)


def tokens(text):
    """Words, numbers and signs, without the rules of tables, whose length follows the digits."""
    found = TOKEN.findall(TIMING.sub("TIMING", text))
    return [token for token in found if not token.startswith("--")]


def same_token(shown, printed):
    if not (re.fullmatch(NUMBER, shown) and re.fullmatch(NUMBER, printed)):
        return shown == printed
    _, digits, exponent = Decimal(shown).as_tuple()
    may_flip = exponent < 0 and len(digits) >= DIGITS_THAT_MAY_FLIP
    last_digit = Decimal(10) ** exponent if may_flip else 0
    return abs(Decimal(shown) - Decimal(printed)) <= max(ROUND_OFF, last_digit)


def refresh(page):
    """Rewrite the blocks of output of a page that do not agree, and return how many."""
    text = page.read_text("utf-8")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(ROOT / "examples", "examples")
        stale = [output for output in run_page(text) if not agree(output.shown, output.printed)]
    for output in reversed(stale):
        lines = "".join(f"{line.rstrip()}\n" for line in output.printed.splitlines())
        text = text[: output.start] + lines + text[output.end :]
    page.write_text(text, "utf-8")
    return len(stale)


if __name__ == "__main__":
    os.environ.setdefault("MPLBACKEND", "Agg")
    for path in sys.argv[1:]:
        print(f"{path}: {refresh(Path(path))} blocks rewritten")
