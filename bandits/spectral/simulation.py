"""`simulate`: many runs of several policies on one instance."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from bandits.experiments import Task, log_spaced_times, run_experiment
from bandits.experiments.runner import as_runs, check_tasks
from bandits.spectral.bandit import Bandit, as_bandit, as_horizon
from bandits.spectral.loop import run_built_in
from bandits.spectral.policies.catalogue import POLICIES
from bandits.spectral.policies.kernel import as_losses
from bandits.spectral.policies.measurement_baselines import (
    BASELINES,
    MAX_DESIGN_DIMENSION,
    FixedMeasurement,
    adaptive_basis,
)
from bandits.spectral.python_loop import run_python_policy
from bandits.spectral.results import Contender, costliest_arms, layout, with_contenders
from bandits.spectral.sampling import as_source
from quantumkinf.base.errors import InputError
from quantumkinf.base.limits import check_dimension
from quantumkinf.base.linear_algebra import Array


def simulate(
    arms: Any,
    effect: Any,
    policies: Contender | Iterable[Contender] | Mapping[str, Contender] = ("kl-ucb",),
    horizon: int = 10_000,
    runs: int = 100,
    seed: int = 0,
    workers: int = 1,
    *,
    store: str | os.PathLike[str] | None = None,
    save_to: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
    progress: bool | None = None,
) -> xr.Dataset:
    """Simulate policies that measure one copy of a state in each round.

    Args:
        arms: a sequence of states, or a mapping from names to states.
        effect: the reward observable, any Hermitian matrix.
        policies: names from `POLICIES` and `BASELINES`, and your own classes or functions
            `(problem, rng) -> policy`. A mapping gives them labels.
        horizon: the rounds in a run.

    The other arguments are those of `bandits.experiments.run_experiment`.

    Returns:
        The pseudo-regret `regret(policy, run, time)` at log-spaced times that end at the horizon,
        `pulls(policy, run, arm)`, `tracked_pulls(policy, run, time, tracked)`, and the instance.
    """
    times, runs = log_spaced_times(as_horizon(horizon)), as_runs(runs)
    contenders = _labelled(policies)
    bandit = as_bandit(arms, effect)
    tracked = costliest_arms(bandit)
    tasks = [_task(label, policy, bandit, times, tracked) for label, policy in contenders]
    shape = layout(bandit, times, tracked)
    check_tasks(tasks, shape, runs)
    return run_experiment(
        tasks,
        with_contenders(shape, bandit, contenders),
        runs=runs,
        seed=seed,
        workers=workers,
        store=store,
        save_to=save_to,
        scheduler=scheduler,
        progress=progress,
    )


def _labelled(policies: Any) -> list[tuple[str, Contender]]:
    if isinstance(policies, Mapping):
        return [(str(label), _resolved(policy)) for label, policy in policies.items()]
    if isinstance(policies, str) or not np.iterable(policies):
        policies = [policies]
    return [(_label(policy), _resolved(policy)) for policy in policies]


def _label(policy: Any) -> str:
    named = policy.func if isinstance(policy, partial) else policy
    return policy if isinstance(policy, str) else getattr(named, "__name__", type(named).__name__)


def _resolved(policy: Any) -> Contender:
    if callable(policy):
        return policy
    if not isinstance(policy, str):
        raise InputError(
            "a policy is a name, or a class or function that makes a fresh policy for each run "
            f"from (problem, rng); found {policy!r}"
        )
    if policy not in (names := (*POLICIES, *BASELINES)):
        raise InputError(f"policy {policy!r} is unknown; choose from {', '.join(names)}")
    return BASELINES.get(policy, policy)


def _task(label: str, policy: Contender, bandit: Bandit, times: Array, tracked: Array) -> Task:
    spectrum, effect = bandit.spectrum, bandit.observable.matrix
    if isinstance(policy, str):
        losses = as_losses(spectrum.values)
        run = partial(run_built_in, policy, as_source(spectrum.laws, losses), losses)
        one_round = partial(run, times[:1], spectrum.gaps, tracked, np.random.default_rng(0))
        return Task(label, partial(run, times, spectrum.gaps, tracked), prepare=one_round)
    if isinstance(policy, FixedMeasurement) or policy is adaptive_basis:
        check_dimension(len(effect), f"for the baseline {label!r}, effect", MAX_DESIGN_DIMENSION)
    world = bandit.states, effect, spectrum
    return Task(label, partial(run_python_policy, policy, *world, times, tracked))
