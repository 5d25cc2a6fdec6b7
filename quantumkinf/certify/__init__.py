"""Divergences and regret constants with proved digits, from exact and ball arithmetic.

Each function takes the arguments of its namesake in `quantumkinf`, and returns an `Enclosure`: an
interval that is proved to contain the value. docs/certificates.md has the proofs.
"""

from quantumkinf.certify.confusing_sets import d_inf, k_inf
from quantumkinf.certify.constants import CertifiedArm, CertifiedConstants, regret_constants
from quantumkinf.certify.divergences import measured_relative_entropy, relative_entropy
from quantumkinf.certify.enclosure import Enclosure
from quantumkinf.certify.inputs import MAX_DIMENSION, MAX_ENTRIES

__all__ = [
    "MAX_DIMENSION",
    "MAX_ENTRIES",
    "CertifiedArm",
    "CertifiedConstants",
    "Enclosure",
    "d_inf",
    "k_inf",
    "measured_relative_entropy",
    "regret_constants",
    "relative_entropy",
]
