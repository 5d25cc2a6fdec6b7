"""The Dataset of a simulation: how it is laid out, and what can be read back from it."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from bandits.experiments import Layout
from bandits.spectral.bandit import Bandit
from bandits.spectral.designs import FixedMeasurement
from bandits.spectral.information import BlindMeasurementWarning, constants_of, regret_constant
from bandits.spectral.python_loop import PolicyFactory
from quantumkinf.arrays import Array
from quantumkinf.errors import InputError
from quantumkinf.spectrum import SpectralLaws

KIND = "spectral"
#: The pulls of this many arms, those that cost the most regret, are kept at every time.
TRACKED_ARMS = 10
_VARIABLES_ALONG = {
    "policy": ["regret", "pulls", "tracked_pulls", "rule", "information"],
    "run": ["regret", "pulls", "tracked_pulls"],
    "time": ["regret", "tracked_pulls"],
}

Contender = str | PolicyFactory


def costliest_arms(bandit: Bandit) -> Array:
    costs = bandit.spectrum.gaps / np.maximum(bandit.k_inf, 1e-200)
    return np.sort(np.argsort(-costs, kind="stable")[:TRACKED_ARMS])


def layout(bandit: Bandit, times: Array, tracked: Array) -> Layout:
    spectrum = bandit.spectrum
    return Layout(
        kind=KIND,
        dimension="policy",
        variables={"regret": ("time",), "pulls": ("arm",), "tracked_pulls": ("time", "tracked")},
        coords={
            "time": times,
            "arm": bandit.names,
            "tracked": [bandit.names[arm] for arm in tracked],
            "eigenvalue": spectrum.values,
            "part": ["re", "im"],
        },
        instance={
            "state": (("arm", "row", "column", "part"), _parts(bandit.states.matrices)),
            "effect": (("row", "column", "part"), _parts(bandit.observable.matrix)),
            "law": (("arm", "eigenvalue"), spectrum.laws),
            "mean_reward": ("arm", spectrum.means),
            "gap": ("arm", spectrum.gaps),
            "k_inf": ("arm", bandit.k_inf),
        },
        attrs={
            "best_mean": spectrum.best_mean,
            "single_copy": regret_constant(spectrum.gaps, bandit.k_inf),
        },
    )


def with_contenders(
    shape: Layout, bandit: Bandit, contenders: Sequence[tuple[str, Contender]]
) -> Layout:
    """Add what is known of each policy, which for a fixed POVM takes a search for each arm."""
    known = {
        "rule": ("policy", [rule if isinstance(rule, str) else "" for _, rule in contenders]),
        "information": (("policy", "arm"), [_information(bandit, *each) for each in contenders]),
    }
    return replace(shape, instance={**shape.instance, **known})


def stored_laws(results: xr.Dataset) -> SpectralLaws:
    """The classical bandit that `results` come from."""
    if not isinstance(results, xr.Dataset) or results.attrs.get("kind") != KIND:
        raise InputError("results must be a Dataset from spectral.simulate")
    if "arm" not in results.dims or not np.isin(results["tracked"], results["arm"]).all():
        raise InputError("results must keep all their arms, on which the theory depends")
    names = "eigenvalue", "law", "mean_reward", "gap"
    values, laws, means, gaps = (results[name].values for name in names)
    return SpectralLaws(values, laws, means, gaps, float(results.attrs["best_mean"]))


def with_all_axes(results: xr.Dataset) -> xr.Dataset:
    """Give back, with length 1, an axis that `.sel(policy=name)` or the like has dropped."""
    for axis, names in _VARIABLES_ALONG.items():
        if axis not in results.coords:
            raise InputError(f"results have no {axis}; select some, but do not average over them")
        if axis not in results.dims:
            results = results.drop_vars(axis).assign(results[names].expand_dims(axis))
    return results.transpose("policy", "run", "time", ...)


def _information(bandit: Bandit, label: str, policy: Contender) -> Array:
    """What one pull of each arm can reveal under the policy's measurement, if that is fixed."""
    if isinstance(policy, str):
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
            stacklevel=5,
        )
    return constants.information


def _parts(matrices: Array) -> Array:
    """netCDF has no complex numbers."""
    return np.stack([matrices.real, matrices.imag], axis=-1)
