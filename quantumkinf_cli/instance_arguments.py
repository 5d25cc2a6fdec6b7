"""The arguments of every command that is about states."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from quantumkinf.base.errors import InputError
from quantumkinf.files import Adjustment, Instance, built_in_instance, load_instance
from quantumkinf_cli.output import print_status, print_text

#: More renormalisations than this are summed up in one note.
_MOST_LISTED = 10
_PRIOR_LEFT_OUT = (
    "the file's prior knowledge (fixed, at_least, at_most) is left out here; only verify and "
    "constants use it, for exact states and without --certify or --menu"
)
_FIT_CAVEAT = "a figure without an interval takes the fitted states as exact"


@Parameter(name="*")
@dataclass(frozen=True)
class InstanceArguments:
    """Where the arms and the reward observable come from.

    Parameters
    ----------
    files
        An instance file (TOML or JSON), or files of states or counts together with --effect.
        With none, the built-in qubit instance (for check, random instances).
    effect
        The reward observable: a file, a Pauli sum such as "0.5*I + 0.5*Z", or "[[1,0],[0,0]]".
    repair
        Replace each matrix that is not quite a state by the nearest state with the same mean
        reward, and say how far it moved.
    minimise
        Lower is better, as for an energy or an entanglement witness. The reward is minus the
        effect; a threshold is still given as a mean of the effect.
    reverse_bits
        Read each outcome in files of counts from the right. Qiskit prints qubit 0 last.
    """

    files: Annotated[tuple[Path, ...], Parameter(show_default=False, json_list=False)] = ()
    _: KW_ONLY
    effect: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    repair: bool = False
    minimise: Annotated[bool, Parameter(alias="--minimize")] = False
    reverse_bits: bool = False

    def load(
        self,
        *,
        notes_in_report: bool = False,
        partial_allowed: bool = False,
        fit: bool = True,
        uses_prior: bool = False,
    ) -> Instance:
        """Read the instance, and tell the user of the changes made to their states.

        The notes go to standard error, unless they are to open a report in text. Arms of which
        only the spectral law is known are refused unless `partial_allowed`. Without `fit`, counts
        stay counts; see `load_instance`. Unless the command `uses_prior` knowledge, and every arm
        is given exactly, that is left out with a note.
        """
        if self.files:
            instance = load_instance(
                *self.files,
                effect=self.effect,
                repair=self.repair,
                reverse_bits=self.reverse_bits,
                fit=fit,
            )
        else:
            instance = built_in_instance(self.effect)
        if instance.partial_arms and not partial_allowed:
            raise InputError(
                f"the measurements of {instance.partial_arms[0]} fix only its spectral law, "
                "and this needs the whole state; give all of its means or settings"
            )
        notes = _notes(instance.adjustments)
        if instance.prior and (instance.measured or not uses_prior):
            instance.prior.clear()
            notes.append(_PRIOR_LEFT_OUT)
        if self.minimise:
            notes.append("lower is better, so the reward is minus the effect")
        for note in notes:
            (print_text if notes_in_report else print_status)(f"note: {note}")
        if notes and notes_in_report:
            print_text()
        return instance.negated() if self.minimise else instance

    def as_reward(self, threshold: float | None) -> float | None:
        """A threshold on the mean of the effect, as one on the mean reward."""
        return -threshold if threshold and self.minimise else threshold


BUILT_IN = InstanceArguments()


def _notes(adjustments: Sequence[Adjustment]) -> list[str]:
    """Every repair, and every renormalisation unless they are many."""
    scaled = [change for change in adjustments if change.kind == "renormalised"]
    caveat = [_FIT_CAVEAT] * any(change.kind == "fitted" for change in adjustments)
    if len(scaled) <= _MOST_LISTED:
        return [*map(str, adjustments), *caveat]
    farthest = max(scaled, key=lambda change: change.distance)
    return [
        f"{len(scaled):,} states were renormalised; the largest change was to {farthest}",
        *(str(change) for change in adjustments if change.kind != "renormalised"),
        *caveat,
    ]
