"""Right, undetermined and wrong answers on physical states: `python -m benchmarks.rounding`."""

import sys

from benchmarks.timing import print_table
from proofs_check.physical_families import VERDICTS, tally, trials

SEED = 2027
PROBLEMS = 60

if __name__ == "__main__":
    judged = list(trials(SEED, int(sys.argv[1]) if sys.argv[1:] else PROBLEMS))
    counts = tally(judged)
    rows = [[*key, *(found[name] for name in VERDICTS)] for key, found in sorted(counts.items())]
    total = ["all", "", *(sum(found[name] for found in counts.values()) for name in VERDICTS)]
    print_table("The rounding rule", ["quantity", "form", *VERDICTS], [*rows, total])
    for trial in judged:
        if trial.verdict in ("unsolved", "wrong"):
            print(f"{trial.verdict}: {trial.quantity}, {trial.form}: {trial.problem}")
