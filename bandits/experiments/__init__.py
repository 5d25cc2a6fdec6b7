"""Many seeded runs of anything: on local cores or a cluster, saved as they finish."""

from bandits.experiments.results import confidence_band, load, save, write_csv
from bandits.experiments.runner import run_experiment
from bandits.experiments.tasks import FORMAT_VERSION, Layout, Task, log_spaced_times

__all__ = [
    "FORMAT_VERSION",
    "Layout",
    "Task",
    "confidence_band",
    "load",
    "log_spaced_times",
    "run_experiment",
    "save",
    "write_csv",
]
