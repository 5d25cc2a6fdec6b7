"""`quantumkinf search`: the question that its options ask, and what it prints and writes.

`quantumkinf.blocks` loads SciPy, so it is imported only once there is something to search.
"""

from functools import partial
from json import dumps, loads
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np
from cyclopts import Parameter

from quantumkinf.base.errors import InputError
from quantumkinf.base.limits import check_dimension
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.numbers import parse_number
from quantumkinf.base.observables import spectral_laws
from quantumkinf.base.results import to_jsonable
from quantumkinf.base.states import as_arms
from quantumkinf.base.writing import check_output, write_file
from quantumkinf.confusing_sets.k_inf import k_inf
from quantumkinf.files import Instance, read_observable
from quantumkinf.files.adjustments import Fitted
from quantumkinf_cli.experiment_arguments import Count
from quantumkinf_cli.instance_arguments import BUILT_IN, InstanceArguments
from quantumkinf_cli.output import (
    FigureFormat,
    JsonFlag,
    print_json,
    print_saved,
    print_table,
    print_text,
)
from quantumkinf_cli.saved_files import added_entry, is_same_data, write_figures

if TYPE_CHECKING:
    from quantumkinf.blocks import Chain

_Repeated = Annotated[
    tuple[str, ...], Parameter(show_default=False, json_list=False, allow_leading_hyphen=True)
]
#: The most copies of a qubit's envelope, unless --up-to is given.
_QUBIT_ENVELOPE = 8
_FORMAT_VERSION = 1
_RECORD_FILE = "search.json"


class _Question(NamedTuple):
    """One arm and a threshold, and perhaps a slice of the half-space or a list of alternatives."""

    arm: str
    problem: tuple[Array, Array, float]  #: rho, effect and threshold
    restriction: str | None = None  #: in words
    fixed: list[tuple[Array, complex]] | None = None
    alternatives: list[Array] | None = None


def search(
    instance: InstanceArguments = BUILT_IN,
    *,
    arm: str | None = None,
    threshold: Annotated[float | None, Parameter(allow_leading_hyphen=True)] = None,
    copies: Count = 2,
    fixed: _Repeated = (),
    alternative: _Repeated = (),
    outcomes: Count | None = None,
    up_to: Count | None = None,
    starts: Count = 8,
    seed: Count = 0,
    workers: Count = 1,
    out: Path | None = None,
    suffix: FigureFormat = "png",
    json: JsonFlag = False,
) -> None:
    """Search many-copy measurements for an advantage over K_inf.

    Parameters
    ----------
    arm
        The name of the arm to study. By default the one that costs the most regret.
    threshold
        The mean reward that bounds the half-space. By default the instance file's, or else the
        best arm's mean.
    copies
        The copies that are measured together.
    fixed
        Also search against a slice, such as "Y=0": a Pauli sum or a file, and its mean. It may be
        given several times. For a qubit, by default the plane through the arm and the reward.
    alternative
        Also search against this arm alone; given several times, against that list.
    outcomes
        Search POVMs with this many outcomes, in place of projective bases.
    up_to
        The most copies for the envelope K^(n). By default 8 for a qubit, otherwise --copies.
    starts
        The random measurements from which each search starts.
    seed
        The seed of those starts.
    workers
        The processes that share the starts; the result does not depend on it.
    out
        A folder for the result as JSON, and for plots.
    """
    from quantumkinf.blocks import block_chain

    loaded = instance.load(notes_in_report=not json)
    threshold = instance.as_reward(threshold)
    question = _read_question(loaded, arm, threshold, fixed, alternative)
    if up_to is None and len(loaded.effect) == 2:
        up_to = _QUBIT_ENVELOPE
    asked = _question_record(
        question, seed, copies=copies, outcomes=outcomes, up_to=up_to, starts=starts
    )
    if out:
        check_output(out / _RECORD_FILE, partial(_loss, asked))
    chain = block_chain(
        *question.problem,
        copies,
        seed,
        up_to=up_to,
        fixed=question.fixed,
        alternatives=question.alternatives,
        outcomes=outcomes,
        starts=starts,
        workers=workers,
    )
    record = asked | chain.to_dict() | {"adjustments": loaded.adjustments}
    files = []
    if out:
        content = dumps(to_jsonable(record), allow_nan=False)
        files.append(write_file(out / _RECORD_FILE, content, partial(_loss, asked)))
    if out and 0 < chain.k_inf < inf:
        files += _write_figures(question, chain, out, suffix)
    if json:
        print_json(record | {"files": files})
    else:
        _print_chain(question, chain)
        print_saved(files)


def _read_question(
    instance: Instance,
    arm: str | None,
    threshold: float | None,
    fixed: tuple[str, ...],
    alternatives: tuple[str, ...],
) -> _Question:
    """Read the options, and fill in what they leave open."""
    from quantumkinf.blocks.regions import qubit_frame
    from quantumkinf.blocks.setting import MAX_STATE_DIMENSION, as_setting

    check_dimension(len(instance.effect), "for a search, each arm", MAX_STATE_DIMENSION)
    if fixed and alternatives:
        raise InputError("give either --fixed or --alternative, not both")
    if threshold is None:
        threshold = instance.threshold
    if threshold is None:
        threshold = spectral_laws(instance.arms, instance.effect).best_mean
    arm = _costliest_arm(instance, threshold) if arm is None else arm
    problem = instance.arm(arm), instance.effect, threshold
    if alternatives:
        states = [instance.arm(name) for name in alternatives]
        return _Question(arm, problem, f"the list {', '.join(alternatives)}", alternatives=states)
    if fixed:
        return _Question(
            arm, problem, f"the slice {', '.join(fixed)}", list(map(_read_constraint, fixed))
        )
    if len(instance.effect) == 2 and (setting := as_setting(*problem)).solvable:
        normal = qubit_frame(setting)[1]
        return _Question(arm, problem, "the plane of the arm and the reward", [(normal, 0)])
    return _Question(arm, problem)


def _costliest_arm(instance: Instance, threshold: float) -> str:
    """The arm with the greatest gap / K_inf, or the first that is below the threshold."""
    arms = as_arms(instance.arms)
    gaps = threshold - np.einsum("aij,ji->a", arms.matrices, instance.effect).real
    values = k_inf(arms, instance.effect, threshold).value
    costs = np.divide(gaps, values, out=np.full(len(gaps), -1.0), where=values > 0)
    return list(instance.arms)[costs.argmax()]


def _read_constraint(text: str) -> tuple[Array, complex]:
    observable, _, number = text.rpartition("=")
    value = parse_number(number.strip())
    if not observable.strip() or value is None:
        raise InputError(f'--fixed must be an observable and its mean, such as "Y=0", not {text!r}')
    return read_observable(observable.strip()), value


def _question_record(question: _Question, seed: int, **options: int | None) -> dict[str, Any]:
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


def _loss(question: dict[str, Any], path: Path) -> str | None:
    """What would be lost if the answer to `question` replaced the file."""
    from quantumkinf.blocks import Chain

    try:
        saved = loads(path.read_bytes())
        is_same = is_same_data({name: saved.pop(name) for name in question}, to_jsonable(question))
    except ValueError, KeyError, TypeError, AttributeError:
        is_same = False
    if not is_same:
        return "another search"
    added = added_entry(saved.pop("adjustments", None), tuple[Fitted, ...])
    added = added or added_entry(saved, Chain)
    return added and f"the entry {added!r}"


def _write_figures(question: _Question, chain: "Chain", folder: Path, suffix: str) -> list[Path]:
    from quantumkinf.plots.search import plot_envelope, plot_measurement

    name = question.arm
    figures = {
        "measurement": plot_measurement(chain, *question.problem, fixed=question.fixed, name=name),
        "envelope": plot_envelope(chain.envelopes, name=name),
    }
    return write_figures(figures, folder, suffix)


def _print_chain(question: _Question, chain: "Chain") -> None:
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
