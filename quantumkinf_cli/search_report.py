"""What `search` prints and writes."""

import json
from pathlib import Path
from typing import Any

from quantumkinf.base.errors import InputError
from quantumkinf.base.results import to_jsonable
from quantumkinf.blocks import Chain
from quantumkinf_cli.output import print_table, print_text
from quantumkinf_cli.search_question import Question

_FORMAT_VERSION = 1
_RECORD_FILE = "search.json"


def asked(question: Question, seed: int, **options: int | None) -> dict[str, Any]:
    """The question, as plain data."""
    rho, effect, threshold = question.problem
    inputs = {"fixed": question.fixed, "alternatives": question.alternatives}
    return {
        "format_version": _FORMAT_VERSION,
        "arm": question.arm,
        "threshold": threshold,
        "restriction": question.restriction,
        "seed": seed,
        "inputs": to_jsonable({"rho": rho, "effect": effect, **inputs, **options}),
    }


def check_replaceable(question: dict[str, Any], folder: Path) -> None:
    """Raise if the folder holds the answer to another question."""
    path = folder / _RECORD_FILE
    if path.exists() and not path.read_bytes().startswith(_encoded(question).removesuffix(b"}")):
        raise InputError(
            f"{path} holds another search, and it would be lost: choose another place, or delete it"
        )


def write_record(content: dict[str, Any], folder: Path) -> Path:
    """`content` starts with the question."""
    path = folder / _RECORD_FILE
    path.write_bytes(_encoded(content))
    return path


def _encoded(content: dict[str, Any]) -> bytes:
    return json.dumps(to_jsonable(content), allow_nan=False).encode()


def write_figures(question: Question, chain: Chain, folder: Path, suffix: str) -> list[Path]:
    from quantumkinf.plots.search import plot_envelope, plot_measurement
    from quantumkinf.plots.style import save_figure

    name = question.arm
    figures = {
        "measurement": plot_measurement(chain, *question.problem, fixed=question.fixed, name=name),
        "envelope": plot_envelope(chain.envelopes, name=name),
    }
    return [save_figure(figure, folder / f"{stem}.{suffix}") for stem, figure in figures.items()]


def print_chain(question: Question, chain: Chain) -> None:
    print_text(f"Arm {question.arm}, against mean rewards of {question.problem[2]:.12g} or more\n")
    columns = chain.table_columns()
    print_table(list(columns), zip(*columns.values(), strict=True), title=chain.heading())
    if chain.restricted and (whole := chain.restricted.half_space):
        rows: list[list[object]] = [
            [question.restriction, chain.restricted.value, chain.restricted.standing],
            ["the orbit, on average", chain.orbit_average, "at most K_inf (proved)"],
            ["the whole half-space", whole.value, whole.status],
        ]
        print_text()
        title = f"The best {chain.copies}-copy measurement against {chain.restricted.against}"
        print_table(["against", "value", "status"], rows, title=title)
    if len(chain.envelopes) > 1:
        rows = [[one.copies, one.value, one.standing] for one in chain.envelopes]
        print_text()
        print_table(["n", "K^(n)", "status"], rows, title="The envelope")
    print_text(
        "\nV_n = K_inf is proved for every n: on the whole half-space, no fixed measurement of\n"
        "several copies gains anything. That alone does not settle what adaptive policies can do."
    )
