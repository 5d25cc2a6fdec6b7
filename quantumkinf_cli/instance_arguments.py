"""The arguments of every command that is about states."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from quantumkinf.files import Instance, built_in_instance, load_instance
from quantumkinf_cli.output import print_status


@Parameter(name="*")
@dataclass(frozen=True)
class InstanceArguments:
    """Where the arms and the reward observable come from.

    Parameters
    ----------
    files
        An instance file (TOML or JSON), or files of states together with --effect.
        With none, the built-in qubit instance.
    effect
        The reward observable: a file, or a Pauli sum such as "0.5*I + 0.5*Z".
    repair
        Replace each matrix that has a negative eigenvalue by the nearest state.
    """

    files: tuple[Path, ...] = ()
    _: KW_ONLY
    effect: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    repair: bool = False

    def load(self) -> Instance:
        """Read the instance, and tell the user of every change made to their states."""
        if not self.files:
            return built_in_instance(self.effect)
        instance = load_instance(*self.files, effect=self.effect, repair=self.repair)
        for adjustment in instance.adjustments:
            print_status(f"note: {adjustment}")
        return instance


BUILT_IN = InstanceArguments()
