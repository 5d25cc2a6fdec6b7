from quantumkinf.closest_state import d_inf
from quantumkinf.divergences import measured_relative_entropy, relative_entropy
from quantumkinf.witness import k_inf
from quantumkinf.repair import nearest_state
from quantumkinf.version import __version__
