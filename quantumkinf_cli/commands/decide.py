"""`quantumkinf decide`."""

import re
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from bandits import spectral
from bandits.spectral.identification.outcomes import Eigenvalues
from quantumkinf.base.errors import InputError
from quantumkinf.base.numbers import parse_number
from quantumkinf.counts import Counts
from quantumkinf.files import load_instance, read_eigenvalue_counts
from quantumkinf_cli.output import JsonFlag, print_json, print_table, print_text

_Signed = Parameter(allow_leading_hyphen=True)


def decide(
    files: Annotated[tuple[Path, ...], Parameter(json_list=False)],
    *,
    effect: Annotated[str | None, _Signed] = None,
    eigenvalues: Annotated[str | None, _Signed] = None,
    delta: float = 0.05,
    epsilon: float = 0.0,
    threshold: Annotated[float | None, _Signed] = None,
    settings: str | None = None,
    minimise: Annotated[bool, Parameter(alias="--minimize")] = False,
    reverse_bits: bool = False,
    json: JsonFlag = False,
) -> None:
    """Say which source is best, or what to measure next. Run it again whenever counts are added.

    Parameters
    ----------
    files
        Files of counts, or an instance file that names them.
    effect
        For counts in Pauli settings, the reward observable: a file, or a Pauli sum such as
        "(II + XX - YY + ZZ)/4".
    eigenvalues
        For counts by eigenvalue, every outcome that can occur, such as 0,1 for fail and pass.
    delta
        The greatest chance of a wrong answer, over all runs of this command on the growing counts.
    epsilon
        A difference in mean that does not matter. Sources that tie need one above 0.
    threshold
        Ask whether each source's mean is above this, in place of which source is best.
    settings
        The Pauli settings to use, such as XX,YY,ZZ. By default they are chosen from the effect.
    minimise
        Lower is better, as for an energy or an entanglement witness.
    reverse_bits
        Read each outcome in Pauli settings from the right. Qiskit prints qubit 0 last.
    """
    if eigenvalues is None:
        counts, reward = _in_settings(files, effect, reverse_bits)
    elif effect or settings or reverse_bits:
        raise InputError(
            "--eigenvalues is for counts by eigenvalue, and --effect, --settings and "
            "--reverse-bits are for counts in Pauli settings; give one kind"
        )
    else:
        counts, reward = read_eigenvalue_counts(*files), Eigenvalues(_numbers(eigenvalues))
    decision = spectral.decide(
        counts,
        reward,
        delta,
        epsilon,
        threshold=threshold,
        minimise=minimise,
        settings=listed_settings(settings),
    )
    if json:
        print_json(decision)
        return
    columns = decision.printed_columns()
    print_table(list(columns), zip(*columns.values(), strict=True), title=decision.heading())
    print_text("\n" + "\n".join(decision.footnotes()))


def listed_settings(text: str | None) -> str | list[str] | None:
    """The value of --settings, as the library takes it."""
    return text if text in (None, "pauli") else re.findall(r"[^\s,]+", str(text))


def _in_settings(
    files: tuple[Path, ...], effect: str | None, reverse_bits: bool
) -> tuple[Any, Any]:
    try:
        instance = load_instance(*files, effect=effect, reverse_bits=reverse_bits, fit=False)
    except InputError as error:
        if _are_by_eigenvalue(files):
            raise InputError(
                "these counts name no settings; if the outcomes are the rewards themselves, give "
                "--eigenvalues with all that can occur, such as 0,1, in place of --effect"
            ) from error
        raise
    for name in instance.arms:
        if not isinstance(instance.measured.get(name), Counts):
            raise InputError(
                f"{name} is a state or a list of means, and decide needs the counts; "
                "to simulate measurements of states, use identify"
            )
    return instance.measured, instance.checked_effect


def _are_by_eigenvalue(files: tuple[Path, ...]) -> bool:
    try:
        return bool(read_eigenvalue_counts(*files))
    except InputError:
        return False


def _numbers(text: str) -> list[float]:
    numbers = [parse_number(word) for word in re.findall(r"[^\s,\[\]]+", text)]
    if not numbers or any(number is None or number.imag for number in numbers):
        raise InputError(f"--eigenvalues must be real numbers such as 0,0.5,1, not {text!r}")
    return [number.real for number in numbers if number is not None]
