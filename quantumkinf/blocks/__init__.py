"""Measurements on a block of several copies: worst cases, max-min searches and their bounds.

Values are in nats per copy. docs/many-copies.md has the definitions and the proof.
"""

from quantumkinf.blocks.chain import Chain, block_chain
from quantumkinf.blocks.envelope import BlockEnvelope, block_envelope
from quantumkinf.blocks.max_min import MaxMin, max_min_search
from quantumkinf.blocks.orbits import Orbit, orbit
from quantumkinf.blocks.worst_cases import WorstCase, worst_case

__all__ = [
    "BlockEnvelope",
    "Chain",
    "MaxMin",
    "Orbit",
    "WorstCase",
    "block_chain",
    "block_envelope",
    "max_min_search",
    "orbit",
    "worst_case",
]
