"""Many seeded runs of anything: on local cores or a cluster, saved as they finish."""

from bandits.experiments.results import save
from bandits.experiments.runner import run_experiment
from bandits.experiments.store import load
from bandits.experiments.summaries import confidence_band, restore_axes, write_csv
from bandits.experiments.tasks import FORMAT_VERSION, Layout, Task, labelled, log_spaced_times

__all__ = [
    "FORMAT_VERSION",
    "Layout",
    "Task",
    "confidence_band",
    "labelled",
    "load",
    "log_spaced_times",
    "restore_axes",
    "run_experiment",
    "save",
    "write_csv",
]
