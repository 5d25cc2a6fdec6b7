"""The one Newton solver, behind both D_M and D_inf. See docs/methods.md.

It maximises Tr ρ ln X over X ≻ 0 with Tr XW = 1, and for D_inf also with Tr X = 1. Inputs are
flat stacks in the eigenbasis of W. Nothing is checked or rounded here.
"""

from quantumkinf.newton.driver import Solution, solve, without_barrier
from quantumkinf.newton.iterate import Problem

__all__ = ["Problem", "Solution", "solve", "without_barrier"]
