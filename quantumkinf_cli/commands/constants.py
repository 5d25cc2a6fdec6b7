"""`quantumkinf constants`."""

from dataclasses import replace
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any

import quantumkinf as qk
from quantumkinf.base.results import cell_text, supported_digits
from quantumkinf.base.rounding import DOUBLE
from quantumkinf.counts import EstimatedConstants, Interval, estimate_constants
from quantumkinf.files import Instance
from quantumkinf.files.array_files import Location, read_arrays
from quantumkinf.regret.constants import RegretConstants
from quantumkinf_cli.constants_files import (
    Constants,
    check_constants_output,
    constants_figures,
    write_constants,
)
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
from quantumkinf_cli.saved_files import write_figures

if TYPE_CHECKING:
    from quantumkinf.certify import CertifiedConstants
    from quantumkinf.confusing_sets.menus import MenuConstants, MenuLike

MEANING = (
    "KL-UCB attains the single-copy constant. No policy does better, even with quantum memory.\n"
    "The memory floor is a weaker bound, reached only if the worse arms commute with the effect."
)
_TABLE_DIGITS = 10
#: A row of the menu's table names this many settings.
_LISTED_SETTINGS = 6
_CONSTANTS = {"single_copy": "single copy", "memory_floor": "memory floor"}


def constants(
    instance: InstanceArguments = BUILT_IN,
    *,
    certify: bool = False,
    menu: str | None = None,
    confidence: float = 0.95,
    seed: Count = 0,
    out: Path | None = None,
    suffix: FigureFormat = "png",
    json: JsonFlag = False,
) -> None:
    """Regret constants, with K_inf and D_inf for each arm.

    From counts, and from Pauli means with standard errors, every figure has a confidence interval.

    Parameters
    ----------
    certify
        Also prove the digits, in exact and ball arithmetic.
    menu
        Also give the constant for restricted measurements: "pauli" for all local Pauli settings,
        a list such as "XX,YY,ZZ", or a file of POVMs.
    confidence
        The level of the intervals.
    seed
        The seed of the draws from which the intervals are found.
    out
        A folder for the table as CSV, and for plots of the arms that cost the most regret.
    """
    needs_states = certify or menu is not None
    loaded = instance.load(
        notes_in_report=not json,
        partial_allowed=not needs_states,
        fit=needs_states,
        uses_prior=not needs_states,
    )
    if out:
        check_constants_output(loaded, instance.minimise, out)
    # The proof has the lower limit of size, so it comes first and a refusal wastes no work.
    proved = qk.certify.regret_constants(loaded.arms, loaded.effect) if certify else None
    restricted = None
    if menu is not None:
        restricted = qk.menu_constants(loaded.checked_arms, loaded.checked_effect, _menu(menu))
    found = constants_of(loaded, instance.minimise, confidence, seed)
    files = []
    if out:
        files.append(write_constants(found, loaded, out))
        files += write_figures(constants_figures(found, loaded, instance.minimise), out, suffix)
    if json:
        extras: dict[str, Any] = {"certified": proved} if proved else {}
        extras |= {"menu": restricted} if restricted else {}
        print_json(found.to_dict() | extras | {"adjustments": loaded.adjustments, "files": files})
        return
    print_constants(found, bool(loaded.prior))
    if restricted:
        _print_menu(restricted)
    if proved:
        _print_proved(proved)
    print_saved(files)


def constants_of(
    instance: Instance, minimise: bool, confidence: float = 0.95, seed: int = 0
) -> Constants:
    """The constants, with intervals if any arm was measured.

    With `minimise`, the instance's reward is −F, and the means are given as those of F.
    """
    found: Any
    if instance.measured:
        found = estimate_constants(instance.sources, instance.checked_effect, confidence, seed)
    else:
        found = qk.regret_constants(
            instance.checked_arms, instance.checked_effect, **instance.prior
        )
    if not minimise:
        return found
    arms = [arm._replace(mean=0 - arm.mean) for arm in found.arms]
    if instance.measured:
        ends = (Interval(0 - arm.mean_interval.high, 0 - arm.mean_interval.low) for arm in arms)
        arms = [arm._replace(mean_interval=pair) for arm, pair in zip(arms, ends, strict=True)]
    return replace(found, best_mean=0 - found.best_mean, arms=tuple(arms))


def _menu(text: str) -> "MenuLike":
    """Pauli settings as they are, or the POVMs in a file: one an array, or a stack of them."""
    location = Location.parse(text)
    if not (location.path.suffix or location.key):
        return text
    arrays = read_arrays(location)
    if len(arrays) == 1 or all(array.ndim == 2 for array in arrays.values()):
        return next(iter(arrays.values())) if len(arrays) == 1 else list(arrays.values())
    return arrays


def print_constants(found: Constants, has_prior: bool = False) -> None:
    if isinstance(found, EstimatedConstants):
        _print_estimates(found)
    else:
        _print_exact(found)
    print_text("" if has_prior else f"\n{MEANING}")
    for note in found.notes:
        print_text(f"note: {note}")


def _print_estimates(found: EstimatedConstants) -> None:
    level = f"{100 * found.confidence:g}%"
    print_table(
        ["arm", "mean", "gap", "K_inf", "D_inf"],
        zip(*found.printed_columns().values(), strict=True),
        title=f"Arms, against the best mean, with {level} intervals (divergences in nats)",
    )
    if checks := {arm.name: arm.check for arm in found.arms if arm.check}:
        print_text()
        print_table(
            ["arm", "deviance", "expected", "shot noise explains it"],
            (
                [name, f"{c.deviance:.1f}", f"{c.expected:.0f}", c.passed]
                for name, c in checks.items()
            ),
            title="Check of the model: one steady state, measured as stated",
        )
    print_text()
    print_table(
        ["constant", "value", f"{level} interval"],
        ([label, *found.printed(key)] for key, label in _CONSTANTS.items()),
        title="Least regret, per ln T, as T grows",
    )


def _print_menu(found: "MenuConstants") -> None:
    rows = []
    for name, rate in found.rates.items():
        if found.gaps[name]:
            order = (-rate.weights.round(3)).argsort(kind="stable")
            used = [
                f"{rate.settings[i]} {rate.weights[i]:.3f}"
                for i in order
                if rate.weights[i] >= 5e-4
            ]
            if len(used) > _LISTED_SETTINGS:
                used[_LISTED_SETTINGS - 1 :] = [f"{len(used) - _LISTED_SETTINGS + 1} more"]
            value = supported_digits(rate.value, rate.lower, rate.upper, 7) if rate.value else "0"
            rows.append(
                [
                    name,
                    value,
                    cell_text(rate.price, 5),
                    ", ".join(used) if rate.value else "none helps",
                ]
            )
    print_text()
    print_table(
        ["arm", "rate G", "K_inf/G", "share of the shots"],
        rows,
        title="With the menu alone (rates in nats a shot)",
    )
    constant = (
        "inf"
        if found.constant == inf
        else supported_digits(found.constant, found.lower, found.upper, 7)
    )
    print_text(f"\nNo policy that keeps to this menu has less regret than {constant} per ln T.")


def _print_exact(found: RegretConstants) -> None:
    print_table(
        ["arm", "mean", "gap", "K_inf", "D_inf", "K_inf/D_inf", "commutes"],
        (list(arm.printed(_TABLE_DIGITS).values()) for arm in found.arms),
        title=f"Arms, against the best mean {found.best_mean:.12g} (divergences in nats)",
    )
    print_text()
    rows = []
    for key, label in _CONSTANTS.items():
        width = None
        if bounds := getattr(found, f"{key}_bounds"):
            # Bounds that round to one float do not make the value exact.
            width = f"{max(bounds.upper - bounds.lower, DOUBLE * getattr(found, key)):.1g}"
        rows.append([label, found.printed(key), width])
    print_table(
        ["constant", "value", "bracket width"], rows, title="Least regret, per ln T, as T grows"
    )


def _print_proved(proved: "CertifiedConstants") -> None:
    print_text()
    print_table(
        ["arm", "mean", "gap", "K_inf", "D_inf"],
        zip(*proved.table_columns().values(), strict=True),
        title="Proved digits",
    )
    print_text()
    enclosures = {label: getattr(proved, key) for key, label in _CONSTANTS.items()}
    print_table(
        ["constant", "proved digits", "enclosure"],
        ([label, enclosure.digits, enclosure.interval] for label, enclosure in enclosures.items()),
    )
    for note in proved.notes:
        print_text(f"note: {note}")
