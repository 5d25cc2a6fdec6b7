"""Write the simulated counts in this folder: three sources of the Bell state |00⟩ + |11⟩.

Run it as  python examples/counts/simulate.py FOLDER
"""

import json
import sys
from functools import reduce
from itertools import product
from pathlib import Path

import numpy as np

KETS = {"H": [1, 0], "V": [0, 1], "D": [1, 1], "A": [1, -1], "R": [1, 1j], "L": [1, -1j]}
AXES = {"X": "DA", "Y": "RL", "Z": "HV"}
OUTCOMES = ["00", "01", "10", "11"]


def probability(ket, noise, polarisations):
    """The probability of a pair of polarisations, for a ket mixed with white noise."""
    seen = reduce(np.kron, (np.array(KETS[letter]) for letter in polarisations))
    overlap = abs(np.vdot(seen, ket)) ** 2 / np.vdot(seen, seen).real / np.vdot(ket, ket).real
    return (1 - noise) * overlap + noise / 4


def pauli_counts(ket, noise, rng):
    """1000 shots in each of the nine Pauli settings."""
    for first, second in product("XYZ", repeat=2):
        law = [probability(ket, noise, pair) for pair in product(AXES[first], AXES[second])]
        yield first + second, dict(zip(OUTCOMES, rng.multinomial(1000, law).tolist(), strict=True))


def main(folder):
    rng = np.random.default_rng(1)
    # Alice's fidelity is 0.97. Bob's source has a phase error, and Carol's an imbalance.
    lines = [f'  "{s}": {json.dumps(n)}' for s, n in pauli_counts([1, 0, 0, 1], 0.04, rng)]
    (folder / "alice.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")

    bob = pauli_counts([1, 0, 0, np.exp(0.5j)], 0.03, rng)
    lines = [f"{s},{outcome},{n}\n" for s, counts in bob for outcome, n in counts.items()]
    (folder / "bob.csv").write_text("setting,outcome,count\n" + "".join(lines))

    pairs = map("".join, product(KETS, repeat=2))
    lines = [f"{p},{rng.poisson(1000 * probability([1, 0, 0, 0.5], 0.06, p))},10\n" for p in pairs]
    (folder / "carol.csv").write_text("setting,coincidences,time\n" + "".join(lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
