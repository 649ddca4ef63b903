"""Carrying out a request: plan it, have the jobs run, store each record as its run ends, and write the pages."""

import contextlib
import sys
from dataclasses import dataclass

from tqdm import tqdm

from crlbench._data.memory import check_fits, memory_limit
from crlbench._errors import InputError, logger
from crlbench._processes.children import may_fork
from crlbench._processes.remote import Lost, RemoteError
from crlbench._registry.hooks import PROJECT
from crlbench._results.record import Record
from crlbench._results.store import Store
from crlbench._running.jobs import Job, PlannedMethod, RunResult
from crlbench._running.local import Pool
from crlbench._running.plan import Plan, make_plan
from crlbench._running.recording import Recorder
from crlbench._running.request import Request
from crlbench._running.runner import JobRunner
from crlbench._running.score import Scorer
from crlbench._text.escaping import one_line

_MOST_WARNINGS = 10  # The boards list every failure.


@dataclass(frozen=True)
class Executed:
    asked: list[Record]  # The runs of the request, fresh or reused.
    on_boards: list[Record]  # All that is stored for their boards.
    reused: int
    left_out: list[str]


def execute(request: Request) -> Executed:
    may_fork(), memory_limit()  # Each refuses a bad value of its environment variable.
    store = Store(request.out)
    with Pool(1 if request.scheduler else request.jobs) as pool:
        pool.runners[0].worker()  # Its imports overlap with the planning.
        plan = make_plan(request, store)
        store.check_writable()
        if plan.jobs:
            _start_workers(request, plan, pool)
        from crlbench._reports import publish  # Only now, so that the workers need not wait for it.

        publish.check_replaceable(request.out, plan.boards)
        _check_tasks(plan, pool.runners[0], here=not request.scheduler)
        assert plan.reuse
        if any(
            r in plan.reuse.journal and r.plugin and r.plugin.distribution != PROJECT
            for _, r in plan.reuse.found.values()
        ):
            logger.warning(
                "this goes on with an interrupted command, and keeps the fits of your code that had finished. If "
                "something that they depend on has changed unseen, add --force."
            )
        recorder = Recorder(plan, store, is_shard=request.shard is not None)
        with store.lock():
            recorder.restate()
        if plan.jobs:
            try:
                _run_jobs(request, plan, pool, recorder)
            finally:
                pool.close()
                recorder.unseal()
    on_boards = publish.update_pages(request.out, plan.boards)
    plan.reuse.journal.close()
    return Executed(
        [recorder.records[key] for key in plan.keys], on_boards, len(recorder.reused), plan.left_out
    )


def _start_workers(request: Request, plan: Plan, pool: Pool) -> None:
    if request.jobs and request.jobs > (cores := len(pool.runners)) and not request.scheduler:
        logger.warning("--jobs %d is more than the %d cores, so %d run at once.", request.jobs, cores, cores)
    for runner, job in zip(() if request.scheduler else pool.runners, plan.jobs, strict=False):
        runner.worker().tell(Scorer.start_importing, job)


def _run_jobs(request: Request, plan: Plan, pool: Pool, recorder: Recorder) -> None:
    warned: set[tuple[str, object]] = set()
    hidden = None if request.progress else True  # None hides it unless standard error is a terminal.
    done = len(plan.keys) - sum(len(job.methods) for job in plan.jobs)
    with tqdm(total=len(plan.keys), initial=done, unit="run", leave=False, disable=hidden) as bar:

        def store_run(job: Job, method: PlannedMethod, result: RunResult) -> None:
            record = recorder.add(job, method, result)
            for warning in filter(None, (result.warning, record.status != "skipped" and record.message)):
                if (method.name, warning) not in warned and len(warned) < _MOST_WARNINGS:
                    warned.add((method.name, warning))
                    with tqdm.external_write_mode(sys.stderr):
                        logger.warning(
                            one_line(f"{method.name} on {job.board}, seed {job.seed_name}: {warning}")
                        )
            bar.set_description_str(job.board, refresh=False)
            bar.update()

        if request.scheduler:
            from crlbench._running.cluster import run_on_cluster

            pool.runners[0].close()
            run_on_cluster(request.scheduler, plan.jobs, store_run)
        else:
            pool.run(plan.jobs, store_run)


def _check_tasks(plan: Plan, runner: JobRunner, *, here: bool) -> None:
    """Refuse a task that cannot be made, before any run. Any other failure comes back in the runs, as records."""
    for job in {(job.board, str(job.point.values)): job for job in reversed(plan.jobs)}.values():
        # A recorded dataset may be missing on this machine alone. In a suite the other tasks then go on.
        if job.point.task.dataset and (job.board in plan.from_suites or not here):
            continue
        try:
            with contextlib.suppress(RemoteError, Lost):
                needed = runner.worker().call(Scorer.measure, job.point, job.seed)
                if here:
                    check_fits(needed)
        except InputError as error:
            raise InputError(f"task {job.board}: {error}") from None
