"""`identify`: many simulated runs of rules that find the best arm, and their summary."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import xarray as xr

from bandits.experiments import Layout, Task, run_experiment
from bandits.experiments.tasks import run_generator
from bandits.spectral.bandit import MAX_HORIZON, Bandit, as_bandit
from bandits.spectral.identification.baselines import (
    BASELINE_KERNELS,
    BASELINE_RULES,
    start_baseline,
)
from bandits.spectral.identification.lower_bound import time_of
from bandits.spectral.identification.outcomes import (
    Observations,
    Part,
    as_tally,
    pauli_split,
    require_distinct_rewards,
)
from bandits.spectral.identification.rule import BestArm, Tally, as_error_rate
from bandits.spectral.loop import Ending, Schedule, new_log, run_policy
from bandits.spectral.policies.interface import Kernels, Policy, Setting, State
from bandits.spectral.sampling import Source, as_source
from quantumkinf.base.conversion import as_count, as_real
from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.results import Result
from quantumkinf.base.settings import PauliSettings
from quantumkinf.base.states import require_whole_states
from quantumkinf.base.types import ArmsLike, EffectLike

KIND = "identification"
#: The rule of `decide`, and the rules to compare it with.
RULES = (BestArm.base_name, *BASELINE_RULES)
MEASURED = {"shots": (), "chosen": (), "wrong": (), "pulls": ("arm",)}


@dataclass(frozen=True)
class Run(Policy):
    """One rule on one instance: a function from a run's generator to its shots and its answer."""

    rule: str
    laws: Tally  #: with the probabilities of the outcomes in place of counts
    is_right: Array  #: (arms,) whether each arm is a right answer
    delta: float
    epsilon: float
    batch: int
    max_shots: int
    every_job: bool = False

    @property
    def name(self) -> str:
        return self.rule

    def kernels(self) -> Kernels:
        return BASELINE_KERNELS if self.rule in BASELINE_RULES else self._best_arm.kernels()

    def start(self, setting: Setting) -> State:
        tally = self.laws._replace(counts=np.zeros_like(self.laws.counts))
        if self.rule in BASELINE_RULES:
            return start_baseline(self.rule, tally, self.delta, self.epsilon, self.batch)
        return self._best_arm.start_on(tally, self.every_job)

    def __call__(self, rng: np.random.Generator) -> dict[str, Any]:
        ending = self.until(self.max_shots, rng)
        shots = ending.state.counts.sum(axis=1)
        return {
            "shots": ending.rounds,
            "chosen": ending.answer,
            "wrong": int(ending.stopped and not self.is_right[ending.answer]),
            "pulls": np.add.reduceat(shots, self.laws.starts[:-1]).astype(np.int64),
        }

    def until(self, shots: int, rng: np.random.Generator) -> Ending:
        """Run until the rule stops or has made `shots`."""
        schedule = Schedule(np.array([shots]), self.batch)
        log = new_log(schedule.times, np.zeros(len(self.laws.widths)), np.zeros(0, np.int64))
        return run_policy(self, self._source, schedule, log, rng)

    def prepare(self) -> None:
        """Fill the cache of compiled code."""
        self.until(1, np.random.default_rng(0))

    @cached_property
    def _best_arm(self) -> BestArm:
        return BestArm(self.delta, self.epsilon)

    @cached_property
    def _source(self) -> Source:
        return as_source(self.laws.counts, np.arange(float(self.laws.counts.shape[1])))


def identify(
    arms: ArmsLike,
    effect: EffectLike,
    delta: float | Iterable[float] = 0.05,
    epsilon: float = 0,
    batch: int = 100,
    runs: int = 100,
    seed: int = 0,
    max_shots: int = 10**9,
    *,
    rules: str | Iterable[str] = BestArm.base_name,
    settings: str | Iterable[str] | None = None,
    every_job: bool = False,
    workers: int = 1,
    store: str | os.PathLike[str] | None = None,
    save_to: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
    progress: bool | None = None,
) -> xr.Dataset:
    """Simulate rules that measure the arms until they can name the best one.

    Parameters
    ----------
    arms
        States of dimension d, in a sequence or by name. If `effect` is a list of rewards, each arm
        is its list of probabilities or, for two rewards, its probability of the second.
    effect
        The reward observable `(d, d)`, or the list of rewards of classical arms.
    delta
        The greatest chance of a wrong answer. Several values add the dimension `delta`.
    epsilon
        An arm whose mean is less than this below the best is a right answer too.
    batch
        The shots in a job. A rule chooses one arm and one setting for a whole job.
    runs
        The runs of each rule. Run i depends only on `seed` and i.
    seed
        The seed of all the runs.
    max_shots
        The budget of a run, at most 1e12. A run that reaches it is undecided.
    rules
        Names from `RULES`, or "all". "best-arm" is the rule of `decide`.
    settings
        By default the effect itself is measured. With "pauli" or a list of Pauli settings, each
        qubit is measured on its own, as in `decide`. The baselines then draw a setting at random
        for each shot.
    every_job
        Make "best-arm" look after every job. By default it repeats a choice for up to 3% more shots
        while it is far from stopping, so that a run takes a time logarithmic in its shots.
    workers
        Local processes, or -1 for one per core.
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
        `shots(rule, run)`; `chosen(rule, run)`, the place of the arm that was named, or −1 if
        undecided; `wrong(rule, run)`, 1 if that answer is wrong; `pulls(rule, run, arm)`; and the
        instance, with `mean(arm)`, `characteristic_time` and, for ε = 0, the bound `least_shots`.

    Raises
    ------
    InputError
        If an argument is not valid; `LimitError` if it is too large.

    Examples
    --------
    >>> from bandits import spectral
    >>> results = spectral.identify([0.9, 0.99, 0.8], [0, 1], runs=5)
    >>> results.chosen.sel(rule="best-arm").values.tolist()
    [1, 1, 1, 1, 1]
    """
    is_sweep = not isinstance(delta, str) and np.iterable(delta)
    deltas = [as_error_rate(each) for each in (delta if is_sweep else [delta])]  # type: ignore[union-attr, arg-type]
    as_count(len(deltas), "the number of values of delta")
    epsilon, batch = as_real(epsilon, "epsilon", 0), as_count(batch, "batch", 1, MAX_HORIZON)
    max_shots, names = as_count(max_shots, "max_shots", 1, MAX_HORIZON), _as_rules(rules)
    bandit = as_bandit(arms, effect)
    require_distinct_rewards(len(bandit.spectrum.values))
    laws, offset, measured = _laws(bandit, settings)
    gaps = bandit.spectrum.gaps
    is_right = gaps < epsilon if epsilon else (gaps == 0) & ((gaps == 0).sum() == 1)

    tasks = []
    for error in deltas:
        for name in names:
            seen = _with_random_settings(laws) if name in BASELINE_RULES else laws
            run = Run(name, seen, is_right, error, epsilon, batch, max_shots, bool(every_job))
            tasks.append(Task(name, run, prepare=run.prepare))
    time = time_of(bandit.spectrum, bandit.names)
    least = [np.nan if epsilon else time.least_shots(error) for error in deltas]
    instance = {
        "mean": ("arm", bandit.spectrum.means),
        "characteristic_time": time.value,
        "optimal_share": ("arm", time.weights),
        "least_shots": ("delta", least) if is_sweep else least[0],
        **({} if is_sweep else {"delta": deltas[0]}),
        "epsilon": epsilon,
        "batch_size": batch,
        "max_shots": max_shots,
        "every_job": int(bool(every_job)),
        # What `replay` needs. Every arm has the same parts.
        "probability": (("arm", "setting", "outcome"), _by_arm(laws.counts, laws)),
        "level": (("setting", "outcome"), _by_arm(laws.levels, laws)[0]),
        "width": ("setting", _by_arm(laws.widths, laws)[0]),
        "floor": laws.floors[0],
        "offset": offset,
        "spectrum": ("end", bandit.spectrum.values[[0, -1]]),
    }
    coords = {"arm": bandit.names, "setting": measured}
    grid = {"delta": deltas} if is_sweep else {}
    return run_experiment(
        tasks,
        Layout(KIND, "rule", MEASURED, coords, instance, grid=grid),
        runs=runs,
        seed=seed,
        workers=workers,
        store=store,
        save_to=save_to,
        scheduler=scheduler,
        progress=progress,
    )


def replay(results: xr.Dataset, run: int, looks: int) -> Iterator[Observations]:
    """The counts of one run of "best-arm" at about `looks` log-spaced times, up to its end.

    `results` are those of `identify` at one value of delta.
    """
    arms, parts = results.sizes["arm"], results.sizes["setting"]
    laws = Tally(
        np.array(results["probability"].values.reshape(arms * parts, -1)),
        np.tile(results["level"].values, (arms, 1)),
        np.tile(results["width"].values, arms),
        np.full(arms, results["floor"].item()),
        np.arange(arms + 1) * parts,
    )
    delta, epsilon, batch, max_shots, every_job = (
        results[name].item()
        for name in ("delta", "epsilon", "batch_size", "max_shots", "every_job")
    )
    task = Run(RULES[0], laws, np.ones(arms), delta, epsilon, batch, max_shots, bool(every_job))
    seed, names = int(results.attrs["seed"]), results["arm"].values.tolist()
    last = task.until(max_shots, run_generator(seed, run)).rounds
    jobs = np.geomspace(arms * parts, max(last // batch, arms * parts), looks).round()
    for shots in np.unique(np.append(np.minimum(jobs * batch, last), last)):
        # A stretch that a look cuts short is drawn afresh, with the same law.
        counts = task.until(int(shots), run_generator(seed, run)).state.counts
        low, high = results["spectrum"].values
        tally = laws._replace(counts=counts)
        yield Observations(names, tally, [], results["offset"].item(), (low, high))


class RuleSummary(NamedTuple):
    """The runs of one rule at one value of delta."""

    rule: str
    delta: float
    runs: int
    shots: float
    standard_error: float
    median: float
    wrong: int
    undecided: int
    least_shots: float


@dataclass(frozen=True, repr=False, eq=False)
class IdentificationSummary(Result):
    """The shots, errors and undecided runs of each rule in a result of `identify`.

    Attributes
    ----------
    rules : list of RuleSummary
        A row for each rule and each delta. An undecided run counts with its whole budget, so the
        mean `shots` is then only a lower bound, and prints as one.
    characteristic_time : float
        T* of the instance.
    epsilon : float
        As in `identify`.

    Examples
    --------
    >>> from bandits import spectral
    >>> results = spectral.identify([0.5, 0.5], [0, 1], runs=3, max_shots=1000)
    >>> spectral.summarise_identification(results).rules[0].undecided
    3
    """

    rules: list[RuleSummary]
    characteristic_time: float
    epsilon: float

    columns: ClassVar[tuple[str, ...]] = RuleSummary._fields

    def heading(self) -> str:
        return "Shots to find the best arm" + f", to within {self.epsilon:g}" * (self.epsilon > 0)

    def table_columns(self) -> dict[str, Any]:
        return dict(zip(self.columns, map(list, zip(*self.rules, strict=True)), strict=True))

    def printed_columns(self) -> dict[str, Any]:
        def whole(number: float) -> str:
            return f"{number:,.0f}" if np.isfinite(number) else "inf" if number > 0 else "-"

        rows = self.rules
        return {
            "rule": [row.rule for row in rows],
            "delta": [row.delta for row in rows],
            "runs": [row.runs for row in rows],
            "mean shots": ["over " * (row.undecided > 0) + whole(row.shots) for row in rows],
            "standard error": [whole(row.standard_error) for row in rows],
            "lower bound": [whole(row.least_shots) for row in rows],
            "wrong": [row.wrong for row in rows],
            "undecided": [row.undecided for row in rows],
        }

    def footnotes(self) -> Sequence[str]:
        if self.characteristic_time == np.inf:
            return [] if self.epsilon else ["The best arms tie; give an epsilon above 0."]
        return [f"Characteristic time T* = {self.characteristic_time:.6g}"]


def summarise_identification(results: xr.Dataset) -> IdentificationSummary:
    """Tabulate the shots, errors and undecided runs of each rule.

    Parameters
    ----------
    results : xarray.Dataset
        What `identify` returned, or a selection from it.

    Returns
    -------
    IdentificationSummary

    Raises
    ------
    InputError
        If the results do not come from `identify`.

    Examples
    --------
    >>> from bandits import spectral
    >>> results = spectral.identify([0.99, 0.9], [0, 1], runs=20)
    >>> spectral.summarise_identification(results).rules[0].wrong
    0
    """
    results = with_all_axes(results)
    rows = []
    for delta in results["delta"].values:
        for rule in results["rule"].values:
            point = results.sel(delta=delta, rule=rule)
            shots = point["shots"].dropna("run").values
            if count := len(shots):
                error = shots.std(ddof=1) / np.sqrt(count) if count > 1 else np.nan
                figures = map(float, (shots.mean(), error, np.median(shots)))
                failures = int(point["wrong"].sum()), int((point["chosen"] < 0).sum())
                least = point["least_shots"].item()
                rows.append(RuleSummary(str(rule), float(delta), count, *figures, *failures, least))  # type: ignore[call-arg, arg-type]
    time, epsilon = (results[name].item() for name in ("characteristic_time", "epsilon"))
    return IdentificationSummary(rows, time, epsilon)


def with_all_axes(results: xr.Dataset) -> xr.Dataset:
    """Check results of `identify`, and give them the dimensions delta, rule and run."""
    if getattr(results, "attrs", {}).get("kind") != KIND:
        raise InputError("results must come from spectral.identify")
    results = results.set_coords("delta")
    missing = [name for name in ("delta", "rule", "run") if name not in results.dims]
    measured = results[list(MEASURED)].expand_dims(missing)
    return results.drop_vars([*MEASURED, *missing]).assign(measured.data_vars)


def _as_rules(rules: Any) -> list[str]:
    given = [rules] if isinstance(rules, str) or not np.iterable(rules) else list(rules)
    names = [each for name in given for each in (RULES if name == "all" else [name])]
    for name in names:
        if name not in RULES:
            raise InputError(f"rule {name!r} is unknown; choose from {', '.join(RULES)} or all")
    return names


def _laws(bandit: Bandit, settings: Any) -> tuple[Tally, float, list[str]]:
    """The laws of every part, what their means leave out, and the names of an arm's settings."""
    if settings is None:
        values = bandit.spectrum.values
        parts = [[Part(None, values - values[0], law)] for law in bandit.spectrum.laws]
        return as_tally(parts), float(values[0]), ["spectral"]
    require_whole_states(bandit.states, "arms")
    split = pauli_split(bandit.observable, settings)
    names = [word.replace("I", "Z") for word in split.words]
    measurement = PauliSettings(tuple(names))
    parts = []
    for state in bandit.states.matrices:
        laws = measurement.probabilities(state).clip(0)
        parts.append(
            list(map(Part, names, split.rewards, laws / laws.sum(-1, keepdims=True), strict=True))
        )
    return as_tally(parts), float(bandit.observable.offset), names


def _with_random_settings(laws: Tally) -> Tally:
    """One part for each arm, whose every shot draws a setting in proportion to its width."""
    widths, levels = _by_arm(laws.widths, laws)[0], _by_arm(laws.levels, laws)[0]
    rewards = laws.floors[0] + widths.sum() * levels.ravel()
    chances = _by_arm(laws.counts, laws) * (widths / widths.sum())[:, None]
    return as_tally([[Part(None, rewards, law.ravel())] for law in chances])


def _by_arm(values: Array, laws: Tally) -> Array:
    """An array over the parts, with one axis for the arm and one for its setting."""
    return values.reshape(len(laws.floors), -1, *values.shape[1:])
