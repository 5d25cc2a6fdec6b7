"""The `quantumkinf` command: its list of subcommands, and how it ends.

`quantumkinf` is imported only inside functions, so that `--help` does not wait for NumPy to load.
"""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from cyclopts import App, CycloptsError, Parameter

COMMANDS = {
    "analyze": "Regret constants, the collapse check and a KL-UCB simulation, in one run.",
    "constants": "Regret constants, with K_inf and D_inf for each arm.",
    "verify": "Check the spectral collapse numerically for each arm.",
    "simulate": "Simulate bandit policies that measure one copy at a time.",
    "decide": "Say from the counts so far which source is best, or what to measure next.",
    "identify": "Simulate how many shots it takes to find the best arm.",
    "search": "Search many-copy measurements for an advantage over K_inf.",
    "qdn": "Simulate entanglement routing under attack in a quantum data network.",
    "check": "Test the theorems on random instances.",
    "plot": "Plot stored simulation results.",
}

#: Exit statuses. The last two are those that a shell reports for SIGINT and SIGPIPE.
FAILED, MISUSED, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return the exit status: 0, or whatever integer the command returns."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    # Left to cyclopts, a misspelt command would load every command, and need every extra.
    if arguments and arguments[0] not in COMMANDS and not arguments[0].startswith("-"):
        from quantumkinf.files.documents import suggestion

        advice = suggestion(arguments[0], COMMANDS)
        return _stop(f"error: unknown command {arguments[0]!r}; {advice}", MISUSED)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            status = _build_app(arguments[:1])(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _stop("interrupted", INTERRUPTED)
    except BrokenPipeError:
        # The reader has left (`| head`); without this, Python's last flush would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except CycloptsError as error:
        return _stop(f"error: {error}", MISUSED)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        return _stop(f"error: {cause}", FAILED)
    except MemoryError:
        return _stop("error: out of memory; use fewer or smaller states, or fewer runs", FAILED)
    except _expected_errors() as error:
        return _stop(f"error: {error}", FAILED)
    return status or 0


def _build_app(chosen: Sequence[str]) -> App:
    app = App(
        name="quantumkinf",
        help="Bracketed quantum divergences, regret constants and bandit simulations.",
        help_format="plaintext",
        version=_version,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
    )
    for place, (name, summary) in enumerate(COMMANDS.items()):
        module = f"quantumkinf_cli.commands.{name}"
        if name in chosen:
            import_module(module)  # cyclopts would hide the message about a missing extra
        app.command(f"{module}:{name}", name=name, help=summary, sort_key=place)
    return app


def _version() -> str:
    from quantumkinf.version import __version__

    return __version__


def _expected_errors() -> tuple[type[Exception], ...]:
    from quantumkinf.base.errors import ConvergenceError, InputError, MissingExtraError

    return InputError, ConvergenceError, MissingExtraError


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    _print_one_line(f"warning: {message}")


def _stop(message: str, status: int) -> int:
    _print_one_line(message)
    return status


def _print_one_line(message: str) -> None:
    from quantumkinf_cli.output import print_status

    print_status(" ".join(message.splitlines()))
