"""The built-in policies by name. A name is turned into a `Policy` here and nowhere else."""

import ast
from dataclasses import fields
from typing import Any

from bandits.spectral.policies.imed import IMED
from bandits.spectral.policies.interface import BuiltInPolicy, Policy
from bandits.spectral.policies.thompson import Thompson
from bandits.spectral.policies.ucb import KLUCB, UCB1, KLUCBBinary, KLUCBLog, KLUCBPlus
from quantumkinf.base.errors import InputError

_CLASSES: dict[str, type[BuiltInPolicy]] = {
    policy.base_name: policy
    for policy in (KLUCB, KLUCBLog, KLUCBPlus, KLUCBBinary, UCB1, IMED, Thompson)
}
#: The names of the built-in policies that measure the reward observable.
POLICIES = tuple(_CLASSES)


def as_policy(
    given: str | Policy | type[Policy],
    other_names: tuple[str, ...] = (),
    more: tuple[type[BuiltInPolicy], ...] = (),
) -> Policy:
    """`given` itself, or the policy with a name such as "imed" or "ucb1(alpha=1)".

    `other_names` are further choices that the caller accepts, to be listed in an error.
    `more` are further policies to look up by name.
    """
    if isinstance(given, Policy):
        return given
    if isinstance(given, type) and issubclass(given, BuiltInPolicy):
        return given()
    name, bracket, rest = given.partition("(") if isinstance(given, str) else ("", "", "")
    classes = _CLASSES | {each.base_name: each for each in more}
    policy = classes.get(name.strip())
    if policy is None:
        names = ", ".join([*classes, *other_names])
        raise InputError(f"policy {given!r} is unknown; choose from {names}")
    try:
        return policy(**_keywords(bracket + rest)) if bracket else policy()
    except InputError:
        raise
    except SyntaxError, TypeError, ValueError:
        known = [field.name for field in fields(policy)]
        raise InputError(
            f"cannot read the policy {given!r}: write it as {policy.base_name}({known[0]}=1.5), "
            f"with parameters among {', '.join(known)}"
        ) from None


def _keywords(text: str) -> dict[str, Any]:
    """The literal values in text such as "(alpha=1)". Nothing is evaluated."""
    call = ast.parse(f"policy{text}", mode="eval").body
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name) or call.args:
        raise ValueError(text)
    return {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
