"""`simulate` and `sweep`: many runs of several policies, on one instance or on a grid of them."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from bandits.experiments import Layout, Task, labelled, log_spaced_times, run_experiment
from bandits.experiments.runner import as_runs, check_tasks
from bandits.experiments.tasks import run_generator
from bandits.spectral.bandit import MAX_HORIZON, Bandit, as_bandit, as_horizon
from bandits.spectral.loop import Schedule
from bandits.spectral.measurements import BlindMeasurementWarning, constants_of
from bandits.spectral.policies.catalogue import as_policy
from bandits.spectral.policies.interface import NO_ARM, BuiltInPolicy, Policy, Setting
from bandits.spectral.policies.measurement_baselines import (
    BASELINES,
    MAX_DESIGN_DIMENSION,
    FixedMeasurement,
    adaptive_basis,
)
from bandits.spectral.python_loop import PolicyFactory
from bandits.spectral.results import (
    DESCRIBED,
    KIND,
    MEASURED,
    TRACKED_ARMS,
    Description,
    describe,
    stacked,
)
from bandits.spectral.runs import RandomInstance, Run
from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import InputError, LimitError
from quantumkinf.base.limits import check_dimension
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.states import require_whole_states
from quantumkinf.base.types import ArmsLike, EffectLike

#: A name, a `Policy`, or a class or function that makes a plain Python policy for each run.
type PolicyLike = str | Policy | PolicyFactory
type PoliciesLike = PolicyLike | Iterable[PolicyLike] | Mapping[str, PolicyLike]
type RandomArms = Callable[[np.random.Generator], ArmsLike]

MAX_POINTS = 100_000
#: Each job whose outcomes are on their way takes a place in a queue.
MAX_WAITING_JOBS = 10**7
#: The arguments that may change from one point of a sweep to the next.
_VARYING = ("arms", "effect", "policies", "batch", "delay")
_TAKEN_NAMES = {*MEASURED, *DESCRIBED, "policy", "run", "time", "tracked", "fingerprint"}.union(
    *DESCRIBED.values()
)


class _Point(NamedTuple):
    """One point of a sweep, checked."""

    policies: list[tuple[str, Policy | PolicyFactory]]
    instance: Bandit | RandomInstance
    schedule: Schedule


def simulate(
    arms: ArmsLike | RandomArms,
    effect: EffectLike,
    policies: PoliciesLike = ("kl-ucb",),
    horizon: int = 10_000,
    runs: int = 100,
    seed: int = 0,
    workers: int = 1,
    *,
    batch: int = 1,
    delay: int = 0,
    store: str | os.PathLike[str] | None = None,
    save_to: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
    progress: bool | None = None,
) -> xr.Dataset:
    """Simulate policies that measure one copy of a state in each round.

    The pseudo-regret after T rounds is Σₖ gapₖ · (pulls of arm k), in the units of the reward.

    Parameters
    ----------
    arms
        States of dimension d, in a sequence or by name. If `effect` is a list of rewards, each arm
        is its list of probabilities or, for two rewards, its probability of the second. A function
        `rng -> arms` draws a new instance for each run, which all the policies then face.
    effect
        The reward observable `(d, d)`, or the list of rewards of classical arms.
    policies
        One policy, several, or a mapping from labels to policies. A policy is a name from
        `POLICIES` or `BASELINES`, an object such as `UCB1(alpha=1)` or `IndexPolicy(f)`, or your
        own class or function `(problem, rng) -> policy`.
    horizon
        The rounds in a run, at most 1e12.
    runs
        The runs of each policy. Run i depends only on `seed` and i.
    seed
        The seed of all the runs.
    workers
        Local processes, or -1 for one per core.
    batch
        The shots in a job. A policy chooses one arm for a whole job.
    delay
        The rounds that pass between the end of a job and the arrival of its outcomes.
    store
        A folder where runs are saved as they finish. Runs found there are not made again.
    save_to
        A netCDF file for the result. If it holds other results, nothing is started.
    scheduler
        The address of a Dask scheduler, to use in place of local processes.
    progress
        Whether to show a progress bar; by default, only on a terminal.

    Returns
    -------
    xarray.Dataset
        `regret(policy, run, time)` at log-spaced times that end at the horizon,
        `pulls(policy, run, arm)`, `tracked_pulls(policy, run, time, tracked)`, and the instance
        with its constant `single_copy`.

    Raises
    ------
    InputError
        If an argument is not valid; `LimitError` if it is too large.

    Examples
    --------
    >>> import numpy as np
    >>> from bandits import spectral
    >>> arms = {"coherent": [[0.5, 0.45], [0.45, 0.5]], "best": np.diag([0.95, 0.05])}
    >>> results = spectral.simulate(arms, np.diag([1, 0]), ["kl-ucb", spectral.UCB1(alpha=1)])
    >>> results.policy.values.tolist(), round(results.single_copy.item(), 5)
    (['kl-ucb', 'ucb1(alpha=1)'], 0.54193)
    """
    point = _as_point(log_spaced_times(as_horizon(horizon)), arms, effect, policies, batch, delay)
    tasks, layout = _experiment([point], {}, runs, seed)
    return run_experiment(
        tasks,
        layout,
        runs=runs,
        seed=seed,
        workers=workers,
        store=store,
        save_to=save_to,
        scheduler=scheduler,
        progress=progress,
    )


def sweep(
    over: Mapping[str, Iterable[Any]],
    vary: Callable[..., Mapping[str, Any]] | None = None,
    *,
    horizon: int = 10_000,
    runs: int = 100,
    seed: int = 0,
    **arguments: Any,
) -> xr.Dataset:
    """`simulate` at every point of a grid, as one experiment with one Dataset.

    Each point gives the runs that `simulate` would give there with the same seed.

    Parameters
    ----------
    over
        The name of each new dimension, and its values: numbers or strings. Dimensions named
        `batch` and `delay` set those arguments.
    vary
        A function that is called with a point's values as keywords, apart from `batch` and `delay`.
        It returns a mapping with any of `arms`, `effect`, `policies`, `batch` and `delay`. The
        policies must have the same labels at every point. Instances may differ in their arms,
        their dimension and their eigenvalues.
    horizon, runs, seed
        As in `simulate`.
    **arguments
        Any other argument of `simulate` that is the same at every point, such as `effect`,
        `workers` or `store`.

    Returns
    -------
    xarray.Dataset
        The variables of `simulate`, each with the new dimensions in front.

    Raises
    ------
    InputError
        If a dimension has the name of a variable, a value is repeated, or a point is not valid.

    Examples
    --------
    >>> from bandits import spectral
    >>> results = spectral.sweep(
    ...     {"delta": [0.1, 0.2], "batch": [1, 100]},
    ...     lambda delta: {"arms": [0.5, 0.5 - delta]},
    ...     effect=[0, 1],
    ...     runs=5,
    ... )
    >>> results.regret.dims
    ('delta', 'batch', 'policy', 'run', 'time')
    >>> results.single_copy.sel(batch=1).values.round(3).tolist()
    [4.966, 2.431]
    """
    grid, times = _as_grid(over), log_spaced_times(as_horizon(horizon))
    shared = {name: arguments.pop(name) for name in _VARYING if name in arguments}
    if vary is None and (unused := set(grid) - {"batch", "delay"}):
        raise InputError(
            f"give a function vary({', '.join(sorted(unused))}) that says what changes"
        )
    points = []
    for values in product(*grid.values()):
        place = dict(zip(grid, values, strict=True))
        timing = {name: place.pop(name) for name in ("batch", "delay") if name in place}
        varied = vary(**place) if vary else {}
        if not isinstance(varied, Mapping) or not set(varied) <= set(_VARYING):
            raise InputError(f"vary must return a mapping with keys among {', '.join(_VARYING)}")
        given = [*shared, *varied, *timing]
        for name in _VARYING:
            if given.count(name) > 1 or (name in ("arms", "effect") and name not in given):
                raise InputError(f"give {name} once: as an argument of sweep, or through vary")
        points.append(_as_point(times, **shared, **varied, **timing))
    tasks, layout = _experiment(points, grid, runs, seed)
    return run_experiment(tasks, layout, runs=runs, seed=seed, **arguments)


def _as_grid(over: Any) -> dict[str, list[Any]]:
    if not isinstance(over, Mapping) or not all(map(np.iterable, over.values())):
        raise InputError('over must map names to lists of values, as {"delta": [0.1, 0.2]} does')
    grid = {str(name): list(values) for name, values in over.items()}
    for name, values in grid.items():
        if name in _TAKEN_NAMES or not name.isidentifier():
            raise InputError(f"{name!r} cannot name a dimension of the result; try 'delta' or 'x'")
        texts = all(isinstance(value, str) for value in values)
        numbers = all(isinstance(value, int | float | np.integer | np.floating) for value in values)
        if not values or not (texts or numbers) or len(set(values)) < len(values):
            raise InputError(f"the values of {name} must be distinct numbers or distinct strings")
    as_count(prod(map(len, grid.values())), "the number of points", 1, MAX_POINTS)
    return grid


def _as_point(
    times: Array,
    arms: ArmsLike | RandomArms,
    effect: EffectLike,
    policies: PoliciesLike = "kl-ucb",
    batch: int = 1,
    delay: int = 0,
) -> _Point:
    batch, delay = as_count(batch, "batch", 1, MAX_HORIZON), as_count(delay, "delay", 0)
    schedule = Schedule(times, batch, delay)
    if schedule.waiting_jobs > MAX_WAITING_JOBS:
        raise LimitError(f"delay / batch is too large; the limit is {MAX_WAITING_JOBS:,} jobs")
    resolved = labelled(policies, _resolved)
    # A QuTiP object is callable too, but has a shape.
    is_random = callable(arms) and not hasattr(arms, "shape")
    instance = RandomInstance(arms, effect) if is_random else as_bandit(arms, effect)  # type: ignore[arg-type]
    return _Point(resolved, instance, schedule)


def _resolved(policy: Any) -> Policy | PolicyFactory:
    if isinstance(policy, str) and policy in BASELINES:
        return BASELINES[policy]
    if isinstance(policy, str | Policy) or (
        isinstance(policy, type) and issubclass(policy, Policy)
    ):
        # A copy, so that code compiled for an earlier call is checked against today's globals.
        return copy(as_policy(policy, tuple(BASELINES)))
    if not callable(policy):
        raise InputError(
            "a policy is a name, an object such as IndexPolicy(index), or a class or function that "
            f"makes a fresh policy for each run from (problem, rng); found {policy!r}"
        )
    return policy


def _experiment(
    points: Sequence[_Point], grid: Mapping[str, list[Any]], runs: int, seed: int
) -> tuple[list[Task], Layout]:
    runs, seed, times = as_runs(runs), as_count(seed, "seed", 0), points[0].schedule.times
    labels = [label for label, _ in points[0].policies]
    if any([label for label, _ in point.policies] != labels for point in points):
        raise InputError(
            "the policies must have the same labels at every point; give the labels in a mapping, "
            'such as {"ucb": UCB1(alpha)}'
        )
    # The size is checked before instances are drawn and the constants of POVMs are searched for.
    arms = max(
        len(point.instance.names) if isinstance(point.instance, Bandit) else 1 for point in points
    )
    coords: dict[str, Any] = {
        "time": times,
        "arm": range(arms),
        "tracked": range(arms)[:TRACKED_ARMS],
    }
    smallest = Layout(KIND, "policy", MEASURED, coords, grid=grid)
    check_tasks([Task(label, lambda rng: {}) for _ in points for label in labels], smallest, runs)

    sizes = {name: len(values) for name, values in grid.items()}
    drawn = any(isinstance(point.instance, RandomInstance) for point in points)
    descriptions = []
    for point in points:
        descriptions += _describe_runs(point, runs, seed) if drawn else [_describe_point(point)]
    axes, variables = stacked(descriptions, sizes | ({"run": runs} if drawn else {}))
    if len({type(name) for name in axes["arm"]}) > 1:
        raise InputError("the arms must have names at every point, or at none")
    # The choice must not depend on drawn instances, or more runs would track other arms.
    tracked = axes["arm"][:TRACKED_ARMS]
    if not drawn:
        tracked = _costliest_arms(axes["arm"], variables["gap"][1], variables["k_inf"][1])
    variables |= stacked([_describe_rules(point) for point in points], sizes)[1]

    tasks = []
    for point, description in zip(points, descriptions[:: runs if drawn else 1], strict=True):
        own = {name: place for place, name in enumerate(description["arm"])}
        places = [
            np.array([own.get(arm, NO_ARM) for arm in each]) for each in (axes["arm"], tracked)
        ]
        instance = point.instance
        if isinstance(instance, Bandit):  # The names do not affect a run, nor its key in a store.
            instance = replace(instance, names=[])
        for label, policy in point.policies:
            run = Run(policy, instance, point.schedule, *places)
            tasks.append(Task(label, run, prepare=run.prepare))
    coords = {"time": times, **axes, "tracked": tracked, "part": ["re", "im"]}
    return tasks, Layout(KIND, "policy", MEASURED, coords, variables, grid=grid)


def _describe_rules(point: _Point) -> Description:
    rules = [each.name if isinstance(each, BuiltInPolicy) else "" for _, each in point.policies]
    timing = {"batch_size": point.schedule.batch, "feedback_delay": point.schedule.delay}
    return {"arm": [], "eigenvalue": [], "rule": rules, **timing}


def _describe_point(point: _Point) -> Description:
    bandit = point.instance
    assert isinstance(bandit, Bandit)
    _check_policies(point, bandit)
    information = [_information(bandit, label, policy) for label, policy in point.policies]
    return describe(bandit) | {"information": information}


def _describe_runs(point: _Point, runs: int, seed: int) -> list[Description]:
    """The instance of each run. The states are left out, as they would fill the memory."""
    descriptions: list[Description] = []
    for run in range(runs):
        bandit = point.instance
        if isinstance(bandit, RandomInstance):
            bandit = bandit.draw(run_generator(seed, run))
        if run == 0:
            _check_policies(point, bandit)
        elif bandit.names != descriptions[0]["arm"]:
            raise InputError(
                "arms must draw the same number of arms, with the same names, each time"
            )
        unknown = np.full(len(bandit.names), np.nan)
        rows = [bandit.k_inf if isinstance(each, Policy) else unknown for _, each in point.policies]
        description = describe(bandit) | {"information": rows}
        descriptions.append({name: description[name] for name in description if name != "state"})
    return descriptions


def _check_policies(point: _Point, bandit: Bandit) -> None:
    """Refuse a policy that does not fit the instance now, and not after other policies have run."""
    for label, policy in point.policies:
        if isinstance(policy, Policy):
            setting = Setting(len(bandit.names), bandit.spectrum.values, point.schedule.horizon)
            policy.kernels_to_compile(policy.start(setting))
        elif isinstance(policy, FixedMeasurement) or policy is adaptive_basis:
            name = f"for the baseline {label!r}, effect"
            check_dimension(bandit.states.dimension, name, MAX_DESIGN_DIMENSION)
            require_whole_states(bandit.states, "arms")


def _information(bandit: Bandit, label: str, policy: Policy | PolicyFactory) -> Array:
    """What one pull of each arm can reveal under the policy's measurement, if that is fixed."""
    if isinstance(policy, Policy):
        return bandit.k_inf
    if not isinstance(policy, FixedMeasurement):
        return np.full(len(bandit.names), np.nan)
    constants = constants_of(bandit, policy.effects(bandit.observable))
    if constants.blind.any():
        names = ", ".join(repr(bandit.names[arm]) for arm in np.flatnonzero(constants.blind))
        warnings.warn(
            f"the measurement of {label} cannot tell the arm {names} from a state as good as the "
            "best arm, so no policy that keeps to it has logarithmic regret on every instance",
            BlindMeasurementWarning,
            stacklevel=6,
        )
    return constants.information


def _costliest_arms(names: list[Any], gaps: Array, k_inf: Array) -> list[Any]:
    """The arms of largest gap / K_inf in any of the instances, in their own order."""
    costs = np.nan_to_num(gaps / np.maximum(k_inf, 1e-200)).reshape(-1, len(names)).max(axis=0)
    return [names[arm] for arm in np.sort(np.argsort(-costs, kind="stable")[:TRACKED_ARMS])]
