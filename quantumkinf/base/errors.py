"""What the package raises, and what it warns of."""

from importlib.util import find_spec


class InputError(ValueError):
    """An argument or a file is not what it must be; the message names it and what was found."""


class LimitError(InputError):
    """A request is past a stated limit of size."""


class CollapseError(InputError):
    """The least measured Rényi divergence is not the classical one, as can happen below order ½.

    Attributes
    ----------
    classical : float
        The classical value, in nats. The measured one is strictly larger.
    """

    def __init__(self, message: str, classical: float = float("nan")) -> None:
        super().__init__(message)
        self.classical = classical


class ConvergenceError(RuntimeError):
    """A solver could not bracket its answer, so there is none to return."""


class UndeterminedWarning(UserWarning):
    """The digits of the input do not determine the answer, or determine few digits of it."""


class MissingExtraError(ImportError):
    """A feature needs an optional group of packages that is not installed."""


def require_extra(extra: str, *modules: str) -> None:
    """Raise, saying how to install `extra`, unless all of `modules` can be imported."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise MissingExtraError(
            f"this needs {', '.join(missing)}: in a clone of quantumkinf, "
            f'run  pip install ".[{extra}]"'
        )
