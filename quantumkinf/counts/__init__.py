"""From a laboratory's counts to a fitted state, and to regret constants with error bars."""

from quantumkinf.counts.counts import Counts
from quantumkinf.counts.fit import StateFit, fit_state
from quantumkinf.counts.model_check import ModelCheck

__all__ = ["Counts", "ModelCheck", "StateFit", "fit_state"]
