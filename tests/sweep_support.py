"""Sweeps without workers, which take longer to start than small points take to run."""

from unittest.mock import patch

from ssdtwin.workloads.sweeps.tasks import run_task


def _run_here(tasks, _workers, finished, _waiting):
    for task in tasks:
        finished(task, run_task(task))


# A decorator, or a context, for tests whose subject is not the workers.
without_workers = patch("ssdtwin.workloads.sweeps.sweep.run_locally", _run_here)
