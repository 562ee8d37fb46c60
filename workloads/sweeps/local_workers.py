"""Running points in processes of this machine.

They are plain child processes. multiprocessing would import the user's script again in each, and its pool is broken by
the death of any one, such as by a point that takes too much memory.
"""

import os
import pickle
import select
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from selectors import EVENT_READ, DefaultSelector

import cloudpickle

from ssdtwin.common.environment import own_variables
from ssdtwin.device_models.shared_ageing import ORIGINAL
from ssdtwin.workloads.sweeps.tasks import Finished, Outcome, Task, run_task

_POLL_S = 0.2
_START = "import sys; sys.path[:] = sys.argv[1:]; from ssdtwin.workloads.sweeps.local_workers import serve; serve()"


def _end_with_the_parent(tasks: int) -> None:
    poll = select.poll()
    poll.register(tasks, select.POLLHUP)
    poll.poll()
    os._exit(0)


def serve() -> None:
    """A worker's whole life: tasks come in on standard input, and outcomes go out on standard output."""
    with os.fdopen(os.dup(0), "rb") as tasks, os.fdopen(os.dup(1), "wb") as outcomes, suppress(EOFError):
        threading.Thread(target=_end_with_the_parent, args=[tasks.fileno()], daemon=True).start()
        # A user's policy or program may read and print.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        while True:
            task = pickle.load(tasks)
            if not getattr(task.arguments["device"], "ageing_workers", 0):
                ORIGINAL.drop()
            pickle.dump(run_task(task), outcomes)
            outcomes.flush()


class _Worker:
    def __init__(self) -> None:
        # In a session of its own, so that Ctrl-C reaches only the parent.
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            env={**os.environ, **own_variables()},
        )
        assert self._process.stdin
        assert self._process.stdout
        self._tasks, self.outcomes = self._process.stdin, self._process.stdout
        self.group = ""

    def give(self, task: Task) -> None:
        # Its death shows when its outcome is taken.
        with suppress(BrokenPipeError):
            self._tasks.write(cloudpickle.dumps(task))
            self._tasks.flush()

    def take(self) -> Outcome:
        try:
            outcome: Outcome = pickle.load(self.outcomes)
        except (EOFError, pickle.UnpicklingError):
            status = self._process.wait()
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            return Outcome(error=f"its worker died ({cause}); if it ran out of memory, use fewer --workers")
        return outcome

    @property
    def is_alive(self) -> bool:
        return self._process.returncode is None

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self.outcomes.close()
        with suppress(BrokenPipeError):
            self._tasks.close()


def _groups(tasks: Sequence[Task]) -> dict[str, deque[Task]]:
    """The tasks that can share their ageing, and each of the others by itself."""
    groups: dict[str, deque[Task]] = {}
    for task in tasks:
        groups.setdefault(task.ageing_key or task.key, deque()).append(task)
    return groups


def _sharing(task: Task, workers: int) -> Task:
    return replace(
        task, arguments=task.arguments | {"device": replace(task.arguments["device"], ageing_workers=workers)}
    )


def run_locally(tasks: Sequence[Task], workers: int, finished: Finished, waiting: Callable[[], None]) -> None:
    pending = _groups(tasks)
    started: list[_Worker] = []

    def give(worker: _Worker | None) -> None:
        """A worker stays with its group, then begins another, and last helps with one that has been begun."""
        if worker is None or not worker.is_alive:
            started.append(worker := _Worker())
        stays = worker.group in pending
        if not stays:
            begun = {each.group for each in started if each.is_alive}
            worker.group = next((group for group in pending if group not in begun), next(iter(pending)))
        task = pending[worker.group].popleft()
        if not pending[worker.group]:
            del pending[worker.group]
        selector.register(worker.outcomes, EVENT_READ, (worker, task))
        shares = task.ageing_key and (stays or worker.group in pending)
        worker.give(_sharing(task, min(workers, len(tasks))) if shares else task)

    try:
        with DefaultSelector() as selector:
            for _ in range(min(workers, len(tasks))):
                give(None)
            while selector.get_map():
                waiting()
                for ready, _ in selector.select(_POLL_S):
                    worker, task = selector.unregister(ready.fileobj).data
                    outcome = worker.take()
                    if not worker.is_alive:
                        worker.close()
                    if pending:
                        give(worker)
                    finished(task, outcome)
    finally:
        for worker in started:
            worker.close()
