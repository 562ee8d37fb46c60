"""Running points on the workers of a Dask scheduler."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ssdtwin.common.errors import SsdtwinError, option_error
from ssdtwin.simulator.seam.backends import SCHEDULERS
from ssdtwin.workloads.sweeps.fingerprints import source_version
from ssdtwin.workloads.sweeps.tasks import Finished, Outcome, Task, run_task

_CONNECT_S = 10
_POLL_S = 0.05
# Enough to keep any cluster busy, without giving the scheduler a whole large study at once.
_MOST_SUBMITTED = 4096


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """`scheduler` is an address, or a cluster or a client, which stays open."""
    if scheduler in SCHEDULERS:
        raise option_error(
            "--scheduler", "is the query's, and the sweep's is Dask's; put it after the --", value=scheduler
        )
    try:
        from distributed import Client
    except ImportError:
        raise option_error("--scheduler", "needs Dask; install it with `pip install 'ssdtwin[dask]'`") from None
    if isinstance(scheduler, Client):
        yield scheduler
        return
    try:
        client = Client(scheduler, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise option_error(
            "--scheduler", f"cannot reach it ({error}); write it like tcp://HOST:8786", value=scheduler
        ) from None
    with client:
        yield client


def _problem_here(version: str, shared: Collection[Path]) -> str | None:
    if source_version() != version:
        return f"has ssdtwin {source_version()}, and the sweep has {version}; install the same on every machine"
    missing = next((path for path in shared if not path.exists()), None)
    return f"cannot see {missing}; put the inputs and --out on a shared file system" if missing else None


def _run_checked(task: Task, version: str) -> Outcome:
    """A worker may join after the others were checked."""
    problem = _problem_here(version, ())
    return Outcome(error=f"its worker {problem}") if problem else run_task(task)


def check_workers(client: Any, shared: Collection[Path]) -> None:
    try:
        problems = client.run(_problem_here, source_version(), shared)
    except ImportError as error:
        raise option_error(
            "--scheduler", f"a worker cannot load ssdtwin ({error}); install it on every machine"
        ) from None
    for address, problem in problems.items():
        if problem:
            raise option_error("--scheduler", f"the worker {address} {problem}")


def _outcome_of(future: Any) -> Outcome:
    from distributed import KilledWorker

    try:
        outcome: Outcome = future.result()
    except KilledWorker:
        return Outcome(error="several workers died while they had it; it may need more memory than they have")
    except Exception as error:
        return Outcome(error=f"{type(error).__name__}: {error}")
    return outcome


def run_on_dask(client: Any, tasks: Sequence[Task], finished: Finished, waiting: Callable[[], None]) -> None:
    """The scheduler gives the tasks of a worker that dies to the others."""
    from distributed import as_completed

    pending = list(reversed(tasks))
    running: dict[Any, Task] = {}
    ended = as_completed(loop=client.loop)
    try:
        while pending or running:
            while pending and len(running) < _MOST_SUBMITTED:
                future = client.submit(_run_checked, pending[-1], source_version(), pure=False)
                running[future] = pending.pop()
                ended.add(future)
            waiting()
            batch = ended.next_batch(block=False)
            if client.status != "running" or any(future.status == "cancelled" for future in batch):
                raise SsdtwinError("the scheduler was lost; the finished points are kept, so run the sweep again")
            for future in batch:
                finished(running.pop(future), _outcome_of(future))
                future.release()
            time.sleep(0 if batch else _POLL_S)
    finally:
        for future in running:
            future.release()
