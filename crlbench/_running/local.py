"""Running jobs on this machine."""

import contextlib
import queue
import threading
from collections.abc import Callable, Sequence
from typing import Self

from crlbench._data.memory import memory_limit
from crlbench._running.jobs import Job, PlannedMethod, RunResult
from crlbench._running.machine import Machine
from crlbench._running.runner import JobRunner, Stopped

StoreRun = Callable[[Job, PlannedMethod, RunResult], None]


class Pool:
    """Runners, at most one for each core. Each is driven by a thread that does nothing but wait for its worker."""

    def __init__(self, size: int | None) -> None:
        machine = Machine(memory_limit())
        cores = int(machine.cores.total)
        self.runners = [JobRunner(machine) for _ in range(min(size or cores, cores))]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        for runner in self.runners:
            runner.stop()
        for runner in self.runners:
            runner.close()

    def run(self, jobs: Sequence[Job], store_run: StoreRun) -> None:
        """Call ``store_run`` in this thread as each run ends."""
        waiting: queue.SimpleQueue[Job] = queue.SimpleQueue()
        finished: queue.SimpleQueue[tuple[Job, PlannedMethod, RunResult] | Exception] = queue.SimpleQueue()
        for job in jobs:
            waiting.put(job)

        def drive(runner: JobRunner) -> None:
            try:
                with contextlib.suppress(queue.Empty, Stopped):
                    while job := waiting.get_nowait():
                        for method, result in runner.results(job):
                            finished.put((job, method, result))
            except Exception as error:
                finished.put(error)
            finally:
                runner.stop()

        for runner in self.runners[: len(jobs)]:
            threading.Thread(target=drive, args=(runner,), daemon=True).start()
        remaining = sum(len(job.methods) for job in jobs)
        while remaining:
            with contextlib.suppress(queue.Empty):
                item = finished.get(timeout=0.5)  # On Windows, Ctrl-C cannot break an endless wait.
                if isinstance(item, Exception):
                    raise item
                store_run(*item)
                remaining -= 1
