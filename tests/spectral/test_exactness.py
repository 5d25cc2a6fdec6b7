"""The shortcuts change no decision and no law."""

import numpy as np
import pytest
from scipy import stats

from bandits.experiments import log_spaced_times
from bandits.spectral import KLUCB, POLICIES, Thompson, loop, sampling
from bandits.spectral.policies import imed
from bandits.spectral.policies.catalogue import as_policy
from bandits.spectral.policies.interface import Setting, Streak, single_pull, stop
from quantumkinf.base.errors import InputError
from tests.spectral import plain
from tests.spectral.instances import AWKWARD, REFERENCE, assert_same_law, bernoulli, classical

INSTANCES = REFERENCE | AWKWARD


def one_run(policy, instance, horizon, seed, batch=1, delay=0):
    arms, times = len(instance.laws), log_spaced_times(horizon)
    log = loop.new_log(times, np.ones(arms), np.arange(arms))
    source, schedule = sampling.as_source(instance.laws, instance.values), (times, batch, delay)
    rng = np.random.default_rng(seed)
    loop.run_policy(as_policy(policy), source, loop.Schedule(*schedule), log, rng)
    return log._asdict()


class Recorded:
    """An arm's counts, which lists the outcomes that are added to it."""

    def __init__(self, counts):
        self.counts, self.outcomes = counts, []

    def __getitem__(self, level):
        return self.counts[level]

    def __setitem__(self, level, count):
        self.outcomes += [int(level)] * int(count - self.counts[level])
        self.counts[level] = count


@pytest.fixture
def history(monkeypatch):
    """Runs the loop uncompiled, and lists each (arm, level). A jump's worst outcomes go first."""
    pulls, draw_many = [], sampling._draw_many

    def play(source, counts, streak, *rest):
        recorded = Recorded(counts)
        result = sampling.play(source, recorded, streak, *rest)
        pulls.extend((streak.arm, level) for level in recorded.outcomes)
        return result

    def jump(ranked, tails, losses, recorded, size, rng):
        loss = draw_many(ranked, tails, losses, recorded, size, rng)
        recorded.outcomes[-size:] = sorted(recorded.outcomes[-size:])
        return loss

    monkeypatch.setattr(loop, "compiled_loop", loop.build_loop)
    monkeypatch.setattr(loop, "play", play)
    monkeypatch.setattr(sampling, "_draw_many", jump)
    monkeypatch.setattr(sampling, "_BINOMIAL_COST", 2)
    return pulls


@pytest.mark.parametrize("name", INSTANCES)
@pytest.mark.parametrize("policy", [name for name in POLICIES if name != "thompson"])
def test_lazy_policies_take_the_plain_rules_decisions(policy, name, history):
    instance = INSTANCES[name]
    horizon = min(3000, 60_000 // instance.laws.size)
    one_run(policy, instance, horizon, seed=1)
    assert len(history) == horizon
    plain.assert_follows_rule(policy, history, instance)


@pytest.mark.parametrize("policy", plain.WITH_PARAMETERS)
@pytest.mark.parametrize("name", ["C", "tied", "rare"])
def test_policies_with_parameters_take_the_plain_rules_decisions(policy, name, history):
    one_run(policy, INSTANCES[name], 2000, seed=1)
    plain.assert_follows_rule(policy, history, INSTANCES[name])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "instance", [bernoulli(0.5, 0.5), classical([0, 1, 3], [(0.4, 0, 0.6), (0.01, 0.59, 0.4)])]
)
def test_imed_challengers_keep_their_turn_only_as_the_plain_rule_would(
    instance, seed, history, monkeypatch
):
    monkeypatch.setattr(imed, "_LEAST_CHALLENGE", 1e-9)
    one_run("imed", instance, 3000, seed)
    plain.assert_follows_rule("imed", history, instance)


@pytest.mark.parametrize("policy", ["kl-ucb", "kl-ucb-plus", "imed"])
def test_tied_arms_need_few_decisions(policy, monkeypatch):
    kernels, decisions = as_policy(policy).kernels(), []

    def select(*arguments):
        decisions.append(kernels.select(*arguments))
        return decisions[-1]

    counting = loop.build_loop(kernels._replace(select=select))
    monkeypatch.setattr(loop, "compiled_loop", lambda kernels: counting)
    one_run(policy, bernoulli(0.5, 0.5), 200_000, seed=0)
    assert len(decisions) < 10_000


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("name", ["C", "rare", "many arms"])
def test_compiled_loop_makes_the_same_run_as_plain_python(policy, name, monkeypatch):
    compiled = one_run(policy, INSTANCES[name], 2000, seed=2)
    monkeypatch.setattr(loop, "compiled_loop", loop.build_loop)
    np.testing.assert_equal(one_run(policy, INSTANCES[name], 2000, seed=2), compiled)


@pytest.mark.parametrize("policy", ["kl-ucb", "imed", "thompson"])
def test_pausing_for_ctrl_c_does_not_change_a_run(policy, monkeypatch):
    monkeypatch.setattr(loop, "compiled_loop", loop.build_loop)
    whole = one_run(policy, REFERENCE["A"], 3000, seed=3)
    monkeypatch.setattr(loop, "_SLICE_WORK", 0)
    np.testing.assert_equal(one_run(policy, REFERENCE["A"], 3000, seed=3), whole)


@pytest.mark.parametrize("law", [(0.3, 0.003, 0.697), (0.01, 0.97, 0.02), (0.25, 0.5, 0.25)])
@pytest.mark.parametrize("length", [50, 5000])
def test_every_way_of_drawing_has_the_arms_law(law, length):
    values, counts, rng = np.array([0, 0.5, 1]), np.zeros(3), np.random.default_rng(0)
    source = sampling.as_source(np.array([law]), values)
    for _ in range(2000):
        assert (
            sampling.play(source, counts, Streak(0, 1e9, 0.0, length), 1, 10**9, rng)[0] == length
        )
    assert stats.chisquare(counts, 2000 * length * np.array(law)).pvalue > 1e-3


def test_a_byte_settles_an_outcome_only_if_all_its_numbers_give_it():
    laws = AWKWARD["many levels"].laws
    source = sampling.as_source(laws, np.linspace(0, 1, 12))
    for law, by_byte in zip(laws, source.by_byte, strict=True):
        shares = np.bincount(by_byte[by_byte >= 0], minlength=12) / 256
        assert (shares <= law).all()
        assert (shares >= law - 2 / 256).all()


@pytest.mark.parametrize(
    "instance", [REFERENCE["A"], AWKWARD["rare"], bernoulli(0.9, 0.6, 0.3, 0.1, 0.1)]
)
@pytest.mark.slow
def test_thompson_with_skipped_rounds_has_the_plain_law(instance):
    expected = plain.pulls_of("thompson", instance, 600, 3000, np.random.default_rng(0))
    found = instance.simulate("thompson", 600, 6000).pulls.values[0]
    assert_same_law(found, expected)


@pytest.mark.parametrize(
    "instance",
    [
        classical([0, 1, 2], [(0, 1, 0), (0.65, 0, 0.35)]),
        bernoulli(1.0, 0.9),
        bernoulli(*np.repeat([0.9, 0.6, 0.2], [2, 8, 40])),
    ],
    ids=["certain", "certain at the top", "many arms"],
)
@pytest.mark.slow
def test_thompson_in_its_hard_cases_has_the_plain_law(instance):
    runs, kinds = 6000 // len(instance.laws) + 300, np.unique(instance.laws, axis=0)
    members = (instance.laws[:, None] == kinds).all(-1)
    expected = plain.pulls_of("thompson", instance, 400, runs, np.random.default_rng(0))
    found = instance.simulate("thompson", 400, 2 * runs).pulls.values[0]
    assert_same_law(found @ members, expected @ members)


@pytest.mark.parametrize("policy", ["kl-ucb", "kl-ucb-plus", "imed"])
def test_many_arms_in_groups_take_the_plain_rules_decisions(policy, history):
    instance = bernoulli(*np.random.default_rng(0).uniform(0.3, 0.95, 50))
    one_run(policy, instance, 1500, seed=0)
    plain.assert_follows_rule(policy, history, instance)


def test_members_of_a_group_are_chosen_alike():
    pulls = bernoulli(*[0.5] * 50).simulate("kl-ucb", 60, 2000).pulls[0].sum("run").values
    assert pulls.min() >= 2000
    assert stats.kruskal(*np.split(pulls, 5)).pvalue > 1e-3


@pytest.mark.parametrize("policy", ["kl-ucb", "kl-ucb-plus", "ucb1", "imed"])
def test_a_leap_ends_where_single_pulls_of_the_lowest_outcome_lead(policy):
    values, rng = np.array([0, 0.5, 1]), np.random.default_rng(0)
    counts = np.array([[70.0, 1, 1], [50, 0, 1], [40, 1, 0]])
    rule = as_policy(policy)
    kernels, state = rule.kernels(), rule.start(Setting(3, values, 10**6))
    state.counts[:] = counts
    for arm in range(3):
        kernels.update(state, arm, rng)
    taken, room = np.zeros(3, dtype=int), np.array([200, 90, 300])
    made = kernels.leap(state, int(counts.sum()) + 1, room, 1000, taken, rng)
    assert made == taken.sum() > 10
    assert (taken <= room).all()
    for _ in range(made):
        counts[plain.scores(policy, counts, values).argmax(), 0] += 1
    np.testing.assert_array_equal(state.counts, counts)


@pytest.mark.slow
def test_leaps_over_rare_rewards_keep_the_law():
    def results(seed):
        return bernoulli(2e-4, 6e-4, 1e-3).simulate("kl-ucb-plus", 20_000, 200, seed)

    leaping = results(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sampling, "_RARE_REWARD", 0)
        assert_same_law(leaping.pulls[0], results(1).pulls[0])
    assert (leaping.tracked_pulls.sum("tracked") == leaping.time).all()


def test_thompson_with_a_prior_has_the_plain_law():
    instance, prior = REFERENCE["C"], np.array([3, 0.5, 0.1])
    expected = plain.pulls_of(
        "thompson", instance, 200, 1000, np.random.default_rng(0), prior=prior
    )
    assert_same_law(instance.simulate(Thompson(prior), 200, 3000).pulls[0], expected)


@pytest.mark.parametrize("policy", ["kl-ucb-plus", "ucb1", "imed", "thompson"])
@pytest.mark.parametrize(("batch", "delay"), [(20, 0), (8, 20)])
def test_jobs_and_delay_have_the_plain_law(policy, batch, delay):
    instance, timing = bernoulli(0.8, 0.6, 0.3), {"batch": batch, "delay": delay}
    expected = plain.pulls_of(policy, instance, 50 * batch, 400, np.random.default_rng(0), **timing)
    assert_same_law(instance.simulate(policy, 50 * batch, 2000, **timing).pulls[0], expected)


def test_a_policy_that_stops_keeps_its_answer_to_the_horizon(monkeypatch):
    class StopsAtRoundFour(KLUCB):
        def kernels(self):
            def select(state, time, completed, rng):
                return stop(1) if time == 4 else single_pull(0)

            return super().kernels()._replace(select=select)

    monkeypatch.setattr(loop, "compiled_loop", loop.build_loop)
    results = REFERENCE["A"].simulate(StopsAtRoundFour(), 100, 1)
    np.testing.assert_allclose(results.regret[0, 0], 0.45 * (results.time - 3).clip(0))


@pytest.mark.parametrize("name", [*POLICIES, *plain.WITH_PARAMETERS, "thompson(prior=(1.0, 0.5))"])
def test_a_name_states_all_the_parameters(name):
    assert as_policy(name).name == name


@pytest.mark.parametrize(
    "name",
    [
        "ucb1(alpha=0)",
        "ucb1(1)",
        "ucb1(alpha=x)",
        "imed(",
        "kl-ucb(log_pulls=-2)",
        "thompson(prior=0)",
    ],
)
def test_bad_parameters_are_refused(name):
    with pytest.raises(InputError):
        as_policy(name)
