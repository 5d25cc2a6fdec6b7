"""Limits of size, each refused before any work is done."""

MAX_HORIZON = 1_000_000
MAX_PATHS = 100
#: Links on one path, and different links on all the paths together.
MAX_HOPS = 64
MAX_LINKS = 1000
MAX_STATES = 100
#: Qubits at a node, and channels on a link.
MAX_CAPACITY = 1000
#: Allocations that may be listed: for one path in one state, and for a whole network.
MAX_ARMS = 100_000
MAX_LISTED = 2_000_000
#: Numbers in the design matrices of one neural agent: a gigabyte.
MAX_DESIGN_ENTRIES = 2**27
