"""From a laboratory's counts to a fitted state, and to regret constants with error bars."""

from quantumkinf.counts.counts import Counts

__all__ = ["Counts"]
